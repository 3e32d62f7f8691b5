/* SPDX-License-Identifier: MIT */
/* Hands a step to the workers, watches its deadline, and takes its result back. */
#include "engine/private.h"

#include "base/each.h"
#include "base/units.h"
#include "engine/shared.h"
#include "engine/timings.h"
#include "exec/lanes.h"
#include "plan/transitions.h"

enum { PROGRESS_SECONDS = 5 };

void run_free(gpointer data)
{
    Run *run = data;

    timer_cancel(&run->timer);
    spec_unref(run->job.config);
    g_clear_pointer(&run->job.source_drivers, g_ptr_array_unref);
    g_free(run);
}

static void run_work(Task *task)
{
    Run *run = (Run *)task;

    int64_t started = clock_now();

    job_start_clock(&run->job, run->limit_ms);
    run->begun = true;
    job_run(&run->job);
    run->took = clock_now() - started;
}

static void run_finish(Task *task)
{
    Run *run = (Run *)task;
    Engine *engine = run->engine;
    Step *step = run->job.step;

    engine_note_work(engine, 1);
    engine->status.running--;
    engine->status.overdue -= run->overdue ? 1 : 0;
    engine->status.verifying -= step->kind == STEP_VERIFY && !run->overdue ? 1 : 0;
    timings_record(engine->timings, step, run->took);
    g_hash_table_remove(engine->runs, step->volume);
    transition_finish(engine->world, step, clock_now());
    engine_wake(engine);
}

static void watch_run(Run *run, int64_t now)
{
    int64_t due = now + MIN((int64_t)run->limit_ms * 1000, PROGRESS_SECONDS * G_TIME_SPAN_SECOND);

    timer_set(&run->timer, run->begun ? MIN(due, run->job.watch.deadline) : due);
}

/*
 * Logs a step's progress, or reports it overdue. An overdue step keeps its volume locked until it
 * returns; the pool adds workers for the other volumes.
 */
static void run_check(Timer *timer)
{
    Run *run = CONTAINER_OF(timer, Run, timer);
    Engine *engine = run->engine;
    const Step *step = run->job.step;
    int64_t now = clock_now();

    if (!run->begun || now < run->job.watch.deadline) {
        if (run->job.watch.done > 0 && step->kind != STEP_MEASURE)
            engine_log(engine, "volume", step->volume->name, "progress", false,
                       "%s is still at work: %" G_GUINT64_FORMAT " done",
                       step_type(step->kind)->name, (guint64)run->job.watch.done);
        watch_run(run, now);
    } else {
        g_autofree char *limit = duration_format(run->limit_ms);
        g_autofree char *message = g_strdup_printf(
            "%s timed out after %s and has not returned; the volume waits until it does",
            step_type(step->kind)->name, limit);

        run->overdue = true;
        engine->status.overdue++;
        engine->status.verifying -= step->kind == STEP_VERIFY ? 1 : 0;
        transition_overdue(engine->world, step, message);
        engine_wake(engine);
    }
}

void engine_launch(Engine *engine, Step *step, const GError *refusal)
{
    /* A step has no spec if all that remains of its volume is folders left by a reboot. */
    const char *driver = step->spec != NULL ? step->spec->served_by : NULL;

    if (refusal != NULL && !step_type(step->kind)->observes) {
        step->result.outcome = OUTCOME_TRY_AGAIN;
        step->result.error = g_error_copy(refusal);
        transition_finish(engine->world, step, clock_now());
        engine_wake(engine);
        return;
    }

    Run *run = g_new0(Run, 1);
    run->task = (Task){.work = run_work,
                       .finish = run_finish,
                       .sleeps = step_type(step->kind)->sleeps,
                       .lane = lane_of_step(step),
                       .progress = &run->job.watch.done};
    run->job.watch.queued = step->started;
    run->job.step = step;
    run->job.driver = registry_find(engine->setup->registry, driver);
    run->job.config = spec_ref(catalog_find(engine->world->catalog, KIND_DRIVER, driver));
    run->job.source_drivers = step->sources != NULL ? g_ptr_array_new() : NULL;
    FOR_EACH(const StepSource, source, step->sources)
        g_ptr_array_add(run->job.source_drivers,
                        registry_find(engine->setup->registry, source->spec->served_by));
    run->job.state_dir = engine->setup->state_dir;
    run->job.run_dir = engine->setup->run_dir;
    run->job.needed_folders = (const char *const *)engine->setup->needed_folders;
    run->engine = engine;
    run->limit_ms = job_time_limit(&run->job);
    run->timer.fire = run_check;
    engine->status.running++;
    engine->status.verifying += step->kind == STEP_VERIFY ? 1 : 0;
    g_hash_table_insert(engine->runs, step->volume, run);
    watch_run(run, step->started);
    pool_submit(engine->setup->pool, &run->task, false);
}

json_t *engine_progress(const Engine *engine, const Volume *volume)
{
    /* A step that copies is the step of both its volumes. */
    const Run *run =
        volume->running != NULL ? g_hash_table_lookup(engine->runs, volume->running->volume) : NULL;

    if (run == NULL || run->job.watch.done == 0)
        return NULL;

    json_t *progress = json_object();
    uint64_t total = run->job.watch.total;
    put_number(progress, "done", run->job.watch.done);
    put_json(progress, "total", total != 0 ? json_integer((json_int_t)total) : NULL);
    return progress;
}
