/* SPDX-License-Identifier: MIT */
#include "daemon/engine.h"

#include "base/each.h"
#include "base/units.h"
#include "cluster/cluster.h"
#include "daemon/attempts.h"
#include "daemon/memory.h"
#include "daemon/recover.h"
#include "daemon/waiters.h"
#include "exec/job.h"
#include "exec/lanes.h"
#include "exec/reservation.h"
#include "front/metrics/timings.h"
#include "plan/condition.h"
#include "plan/desired.h"
#include "plan/transitions.h"

/*
 * A turn is limited so that workers do not sit idle during a long commit. While more than
 * BUSY_BACKLOG tasks are queued, the next turn waits GATHER_US to batch more results.
 */
enum { STEPS_PER_TURN = 256, BUSY_BACKLOG = 64, GATHER_US = 3000 };

enum { PROGRESS_SECONDS = 5 };

/* A step on its way through the pool. */
typedef struct Run {
    Task task;
    Job job;
    Daemon *daemon;
    uint64_t limit_ms;
    int64_t took;
    atomic_bool begun;
    bool overdue;
    Timer timer;
} Run;

/* Marks a volume dirty when its back-off ends. */
typedef struct Alarm {
    Timer timer;
    Daemon *daemon;
    char *volume;
} Alarm;

static void alarm_free(gpointer data)
{
    Alarm *alarm = data;

    timer_cancel(&alarm->timer);
    g_free(alarm->volume);
    g_free(alarm);
}

static void on_alarm(Timer *timer)
{
    Alarm *alarm = CONTAINER_OF(timer, Alarm, timer);
    Daemon *daemon = alarm->daemon;
    Volume *volume = world_find_volume(daemon->world, alarm->volume);

    if (volume != NULL)
        volume_changed(daemon->world, volume);
    g_hash_table_remove(daemon->alarms, alarm->volume);
    engine_wake(daemon);
}

static void set_alarm(Daemon *daemon, const Volume *volume, int64_t due)
{
    g_hash_table_remove(daemon->alarms, volume->name);
    if (due == 0 || daemon->once)
        return;

    Alarm *alarm = g_new(Alarm, 1);
    *alarm = (Alarm){{.fire = on_alarm}, daemon, g_strdup(volume->name)};
    g_hash_table_insert(daemon->alarms, alarm->volume, alarm);
    timer_set(daemon->timers, &alarm->timer, due);
}

static void run_work(Task *task)
{
    Run *run = (Run *)task;

    run->job.watch.started = g_get_monotonic_time();
    run->job.watch.deadline = run->job.watch.started + (int64_t)run->limit_ms * 1000;
    run->begun = true;
    job_run(&run->job);
    run->took = g_get_monotonic_time() - run->job.watch.started;
}

static void run_finish(Task *task)
{
    Run *run = (Run *)task;
    Daemon *daemon = run->daemon;

    memory_note_work(daemon, 1);
    timer_cancel(&run->timer);
    daemon->overdue -= run->overdue ? 1 : 0;
    daemon->verifying -= run->job.step->kind == STEP_VERIFY && !run->overdue ? 1 : 0;
    g_hash_table_remove(daemon->runs, run->job.step->volume);
    timings_record(daemon->timings, run->job.step, run->took);
    transition_finish(daemon->world, run->job.step, g_get_monotonic_time());
    spec_unref(run->job.config);
    g_free(run);
    /* While the workers have plenty to do, more results can share the next commit. */
    if (daemon->pump.place == NULL && pool_backlog(daemon->pool) > BUSY_BACKLOG)
        timer_set(daemon->timers, &daemon->pump, g_get_monotonic_time() + GATHER_US);
    engine_wake(daemon);
}

static void watch_run(Run *run, int64_t now)
{
    int64_t due = now + MIN((int64_t)run->limit_ms * 1000, PROGRESS_SECONDS * G_TIME_SPAN_SECOND);

    timer_set(run->daemon->timers, &run->timer,
              run->begun ? MIN(due, run->job.watch.deadline) : due);
}

/*
 * Logs a step's progress, or reports it overdue. An overdue step keeps its volume locked until it
 * returns; the pool adds workers for the other volumes.
 */
static void run_check(Timer *timer)
{
    Run *run = CONTAINER_OF(timer, Run, timer);
    Daemon *daemon = run->daemon;
    const Step *step = run->job.step;
    int64_t now = g_get_monotonic_time();

    if (!run->begun || now < run->job.watch.deadline) {
        if (run->job.watch.done > 0 && step->kind != STEP_MEASURE)
            event_log_add(daemon->events, "volume", step->volume->name, "progress", false,
                          "%s is still at work: %" G_GUINT64_FORMAT " done", step_names[step->kind],
                          (guint64)run->job.watch.done);
        watch_run(run, now);
    } else {
        g_autofree char *limit = duration_format(run->limit_ms);
        g_autofree char *message = g_strdup_printf(
            "%s timed out after %s and has not returned; the volume waits until it does",
            step_names[step->kind], limit);

        run->overdue = true;
        daemon->overdue++;
        daemon->verifying -= step->kind == STEP_VERIFY ? 1 : 0;
        transition_overdue(daemon->world, step, message);
    }
    engine_wake(daemon);
}

void engine_launch(Daemon *daemon, Step *step, const GError *refusal)
{
    /* A step has no spec if all that remains of its volume is folders left by a reboot. */
    const char *driver = step->spec != NULL ? step->spec->served_by : NULL;

    if (refusal != NULL && step_is_journalled(step->kind)) {
        step->result.outcome = OUTCOME_TRY_AGAIN;
        step->result.error = g_error_copy(refusal);
        transition_finish(daemon->world, step, g_get_monotonic_time());
        engine_wake(daemon);
        return;
    }

    Run *run = g_new0(Run, 1);
    run->task = (Task){.work = run_work,
                       .finish = run_finish,
                       .lane = lane_of_step(step),
                       .progress = &run->job.watch.done};
    run->job.watch.queued = step->started;
    run->job.step = step;
    run->job.driver = registry_find(daemon->registry, driver);
    run->job.config = spec_ref(catalog_find(daemon->world->catalog, KIND_DRIVER, driver));
    run->job.state_dir = daemon->state_dir;
    run->job.run_dir = daemon->run_dir;
    run->job.needed_folders = (const char *const *)daemon->needed_folders;
    run->daemon = daemon;
    run->limit_ms = job_time_limit(&run->job);
    run->timer.fire = run_check;
    daemon->verifying += step->kind == STEP_VERIFY ? 1 : 0;
    g_hash_table_insert(daemon->runs, step->volume, run);
    watch_run(run, step->started);
    reservations_prepare(daemon->world, step);
    pool_submit(daemon->pool, &run->task, false);
}

static void plan_volume(Daemon *daemon, Volume *volume, GPtrArray *steps, int64_t now)
{
    Run *run = g_hash_table_lookup(daemon->runs, volume);
    Plan plan = plan_next(volume, now);

    /*
     * Cancel a usage walk when there is real work. A health check is short, and teardown may need
     * its result, so it is left to finish.
     */
    if (run != NULL && run->job.step->walk && !volume_is_settled(volume))
        run->job.watch.cancelled = true;
    set_alarm(daemon, volume, plan.kind == STEP_NONE ? plan.wake_at : 0);

    Step *step = plan.kind != STEP_NONE ? transition_begin(daemon->world, volume, plan, now) : NULL;
    if (step != NULL) {
        recover_adopt(daemon->world, step);
        g_ptr_array_add(steps, step);
    }
}

/*
 * Whether the change needs spare room in the journal. Holders and bindings are exempt, so that
 * containers can still use existing volumes on a nearly full disk.
 */
static bool adds_objects(const Change *change)
{
    FOR_EACH(const Edit, edit, change != NULL ? change->edits : NULL) {
        if (edit->before == NULL && edit->after->kind != KIND_BINDING &&
            edit->after->origin == ORIGIN_DECLARED)
            return true;
    }
    return false;
}

bool engine_commit(Daemon *daemon, const Change *change, GError **error)
{
    g_autoptr(Batch) batch = rows_collect(daemon->world, change);
    g_autoptr(GError) failure = NULL;

    /*
     * Refusing a change does not set journal_error: the change is undone, and the journal is fine.
     */
    if (change != NULL && (!rows_check(batch, error) ||
                           (adds_objects(change) && !journal_check_room(daemon->journal, error))))
        return false;
    if ((change == NULL && !rows_check(batch, &failure)) ||
        !journal_write(daemon->journal, batch, &failure)) {
        if (daemon->journal_error == NULL)
            event_log_add(daemon->events, "journal", "", "failed", true,
                          "%s; nothing changes until it can be written", failure->message);
        g_free(daemon->journal_error);
        daemon->journal_error = g_strdup(failure->message);
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    rows_saved(daemon->world);
    if (batch->rows->len > 0)
        g_clear_pointer(&daemon->journal_error, g_free);
    return true;
}

static void publish_events(Daemon *daemon)
{
    FOR_EACH(const Event, event, daemon->world->events)
        event_log_put(daemon->events, kind_names[event->kind], event->name, event->type,
                      event->warning, event->message);
    g_ptr_array_set_size(daemon->world->events, 0);
    event_log_fit(daemon->events, g_hash_table_size(daemon->world->mounts));
    event_log_flush(daemon->events, daemon->subscribers);
}

/* All the steps of one turn share one commit. */
static void take_turn(Timer *timer)
{
    Daemon *daemon = CONTAINER_OF(timer, Daemon, pump);
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autoptr(GError) unsaved = NULL;
    int64_t now = g_get_monotonic_time();
    bool active = daemon->loaded && !daemon->stopping && !recover_holds(daemon);

    if (active) {
        cluster_review(daemon);
        desired_bind(daemon->world);
        for (Volume *volume = NULL;
             steps->len < STEPS_PER_TURN && (volume = world_next_dirty(daemon->world)) != NULL;)
            plan_volume(daemon, volume, steps, now);
        if (daemon->world->dirty.length > 0)
            engine_wake(daemon);
    }
    (void)engine_commit(daemon, NULL, &unsaved); /* engine_launch gets the error */
    FOR_EACH(Step, step, steps) {
        if (unsaved != NULL || !cluster_takes_step(daemon, step))
            engine_launch(daemon, step, unsaved);
    }
    if (active)
        cluster_act(daemon);
    publish_events(daemon);
    if (!daemon->stopping) {
        attempts_check(daemon);
        waiters_check(daemon);
    }
    if (daemon->pump.place == NULL)
        daemon_on_idle(daemon);
}

void engine_wake(Daemon *daemon)
{
    if (daemon->pump.place == NULL)
        timer_set(daemon->timers, &daemon->pump, g_get_monotonic_time());
}

json_t *engine_progress(const Daemon *daemon, const Volume *volume)
{
    const Run *run = g_hash_table_lookup(daemon->runs, volume);

    if (run == NULL || run->job.watch.done == 0)
        return NULL;

    json_t *progress = json_object();
    uint64_t total = run->job.watch.total;
    put_number(progress, "done", run->job.watch.done);
    put_json(progress, "total", total != 0 ? json_integer((json_int_t)total) : NULL);
    return progress;
}

void engine_init(Daemon *daemon)
{
    daemon->pump.fire = take_turn;
    daemon->timings = timings_new();
    daemon->runs = g_hash_table_new(NULL, NULL);
    daemon->alarms = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, alarm_free);
}

void engine_clear(Daemon *daemon)
{
    g_hash_table_unref(daemon->runs);
    g_hash_table_unref(daemon->alarms);
    timings_free(daemon->timings);
    g_free(daemon->journal_error);
}
