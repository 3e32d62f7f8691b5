/* SPDX-License-Identifier: MIT */
#include "engine/engine.h"

#include "base/each.h"
#include "base/text.h"
#include "engine/private.h"
#include "engine/recover.h"
#include "engine/shared.h"
#include "engine/timings.h"
#include "exec/reservation.h"
#include "plan/desired.h"
#include "plan/procedure.h"
#include "plan/transitions.h"

/* A turn is limited, so that workers do not sit idle during a long commit. */
enum { STEPS_PER_TURN = 256 };

/* No more is planned while this many tasks wait for a worker: it would only take memory. */
enum { LONG_QUEUE = 2 * STEPS_PER_TURN, LONG_QUEUE_PAUSE_US = 2000 };

/* Marks a volume dirty when its back-off ends. */
typedef struct Alarm {
    Timer timer;
    Engine *engine;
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
    Engine *engine = alarm->engine;
    Volume *volume = world_find_volume(engine->world, alarm->volume);

    if (volume != NULL)
        volume_changed(engine->world, volume);
    g_hash_table_remove(engine->alarms, alarm->volume);
    engine_wake(engine);
}

static void set_alarm(Engine *engine, const Volume *volume, int64_t due)
{
    if (g_hash_table_size(engine->alarms) > 0)
        g_hash_table_remove(engine->alarms, volume->name);
    if (due == 0 || engine->setup->once)
        return;

    Alarm *alarm = g_new(Alarm, 1);
    *alarm = (Alarm){{.fire = on_alarm}, engine, g_strdup(volume->name)};
    g_hash_table_insert(engine->alarms, alarm->volume, alarm);
    timer_set(&alarm->timer, due);
}

static void plan_volume(Engine *engine, Volume *volume, GPtrArray *steps, int64_t now)
{
    Run *run = g_hash_table_lookup(engine->runs, volume);
    Plan plan = plan_next(volume, now);

    /*
     * Cancel a usage walk when there is real work. A health check is short, and teardown may need
     * its result, so it is left to finish.
     */
    if (run != NULL &&
        (run->job.step->cancelled || (run->job.step->walk && !volume_is_settled(volume))))
        run->job.watch.cancelled = true;
    set_alarm(engine, volume, plan.kind == STEP_NONE ? plan.wake_at : 0);

    Step *step = plan.kind != STEP_NONE ? transition_begin(engine->world, volume, plan, now) : NULL;
    if (step != NULL) {
        recover_adopt(engine->world, step);
        g_ptr_array_add(steps, step);
    } else if (plan.kind != STEP_NONE) {
        engine_wake(engine); /* the step needed no worker, and a procedure may be waiting for it */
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

bool engine_save(Engine *engine, const Change *change, GError **error)
{
    g_autoptr(Batch) batch = rows_collect(engine->world, change);
    g_autoptr(GError) failure = NULL;

    /*
     * Refusing a change does not set journal_error: the change is undone, and the journal is fine.
     */
    if (change != NULL && (!rows_check(batch, error) ||
                           (adds_objects(change) && !journal_check_room(engine->journal, error))))
        return false;
    if ((change == NULL && !rows_check(batch, &failure)) ||
        !journal_write(engine->journal, batch, &failure)) {
        if (engine->status.journal_error == NULL)
            engine_log(engine, "journal", "", "failed", true,
                       "%s; nothing changes until it can be written", failure->message);
        text_set(&engine->status.journal_error, failure->message);
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    rows_saved(engine->world);
    if (batch->rows->len > 0)
        g_clear_pointer(&engine->status.journal_error, g_free);
    return true;
}

static void log_events(Engine *engine)
{
    FOR_EACH(const Event, event, engine->world->events)
        event_log_put(engine->events, kind_name(event->kind), event->name, event->type,
                      event->warning, event->message);
    world_clear_events(engine->world);
    event_log_fit(engine->events, g_hash_table_size(engine->world->mounts));
}

/* All the steps of one turn share one commit. */
static void take_turn(Timer *timer)
{
    Engine *engine = CONTAINER_OF(timer, Engine, turn);
    EngineHooks *hooks = engine->hooks;
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autoptr(GError) unsaved = NULL;
    int64_t now = clock_now();
    bool active = engine->status.started && !engine->status.stopping && !engine_is_damaged(engine);
    guint most = pool_backlog(engine->setup->pool) < LONG_QUEUE ? STEPS_PER_TURN : 0;

    if (active) {
        hooks->before_plan(hooks);
        desired_bind(engine->world);
        procedures_advance(engine->world, now);
        for (Volume *volume = NULL;
             steps->len < most && (volume = world_next_dirty(engine->world)) != NULL;)
            plan_volume(engine, volume, steps, now);
    }
    (void)engine_save(engine, NULL, &unsaved); /* engine_launch gets the error */
    FOR_EACH(Step, step, steps) {
        if (unsaved != NULL || !hooks->defers_step(hooks, step))
            engine_launch(engine, step, unsaved);
    }
    if (active)
        hooks->after_launch(hooks);
    /* A claim may have waited for one that was bound after it in this turn. */
    if (active && (engine->world->dirty.length > 0 || engine->world->rebind) &&
        engine->turn.place == NULL)
        timer_set(&engine->turn, clock_now() + (most == 0 ? LONG_QUEUE_PAUSE_US : 0));
    log_events(engine);
    hooks->after_turn(hooks);
    if (engine->turn.place == NULL)
        hooks->idle(hooks);
}

void engine_wake(Engine *engine)
{
    if (engine->turn.place == NULL)
        timer_set(&engine->turn, clock_now());
}

Change *engine_begin_change(Engine *engine)
{
    return change_new(engine->world->catalog);
}

bool engine_commit(Engine *engine, const Change *change, GError **error)
{
    engine_wake(engine);
    if (!engine_save(engine, change, error))
        return false;
    desired_adopt(engine->world, change);
    return true;
}

void engine_set_meta(Engine *engine, const char *key, const char *text)
{
    world_set_meta(engine->world, key, text);
}

void engine_log(Engine *engine, const char *kind, const char *name, const char *type, bool warning,
                const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);

    event_log_put(engine->events, kind, name, type, warning, message);
    engine_wake(engine);
}

Engine *engine_new(const EngineSetup *setup, EngineHooks *hooks)
{
    Engine *engine = g_new(Engine, 1);

    *engine = (Engine){
        .setup = setup,
        .hooks = hooks,
        .events = event_log_new(),
        .timings = timings_new(),
        .turn.fire = take_turn,
        .runs = g_hash_table_new_full(NULL, NULL, NULL, run_free),
        .alarms = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, alarm_free),
    };
    return engine;
}

void engine_start(Engine *engine)
{
    reservations_load(engine->world);
    engine->status.started = true;
    engine_wake(engine);
}

void engine_stop(Engine *engine)
{
    engine->status.stopping = true;
    engine_wake(engine);
}

void engine_free(Engine *engine)
{
    timer_cancel(&engine->turn);
    timer_cancel(&engine->trim);
    g_hash_table_unref(engine->runs);
    g_hash_table_unref(engine->alarms);
    timings_free(engine->timings);
    event_log_free(engine->events);
    world_free(engine->world);
    g_free(engine->status.journal_error);
    g_free(engine);
}

const EngineSetup *engine_setup(const Engine *engine)
{
    return engine->setup;
}

const EngineStatus *engine_status(const Engine *engine)
{
    return &engine->status;
}

const World *engine_world(const Engine *engine)
{
    return engine->world;
}

const Timings *engine_timings(const Engine *engine)
{
    return engine->timings;
}

EventLog *engine_events(const Engine *engine)
{
    return engine->events;
}
