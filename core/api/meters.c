/* SPDX-License-Identifier: MIT */
#include "api/meters.h"

#include "base/each.h"
#include "base/text.h"
#include "exec/job.h"

enum { CALL_LIMIT_MS = 10000, UNUSED_SECONDS = 600 };

struct Meter {
    Task task;
    Meters *meters;
    Spec *subject;
    char *target; /* where the driver may mount */
    Reading reading;
    int64_t used_at, started, ended;
    bool running;
    bool again;    /* somebody has asked since this reading began */
    bool was_slow; /* the last reading ran out of time */

    /* The worker's, while it is running. */
    Spec *asked;
    char *node;
    Job job;
    Call call;
};

struct Meters {
    Engine *engine;
    GHashTable *all; /* from a key to its Meter */
    GPtrArray *waits;
    unsigned made;
};

static void meter_free(gpointer data)
{
    Meter *meter = data;

    spec_unref(meter->subject);
    g_free(meter->target);
    g_free(meter->reading.name);
    g_free(meter->reading.id);
    g_free(meter->reading.error);
    g_free(meter);
}

Meters *meters_new(Engine *engine)
{
    Meters *meters = g_new(Meters, 1);

    *meters = (Meters){.engine = engine,
                       .all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, meter_free),
                       .waits = g_ptr_array_new()};
    return meters;
}

void meters_stop(Meters *meters)
{
    FOR_EACH_VALUE(Meter, meter, meters->all)
        meter->job.watch.cancelled = true;
}

void meters_free(Meters *meters)
{
    g_hash_table_unref(meters->all);
    g_ptr_array_unref(meters->waits);
    g_free(meters);
}

static gboolean is_unused(gpointer key G_GNUC_UNUSED, gpointer value, gpointer data G_GNUC_UNUSED)
{
    const Meter *meter = value;

    return !meter->running && clock_now() - meter->used_at > UNUSED_SECONDS * G_TIME_SPAN_SECOND;
}

Meter *meter_for(Meters *meters, const Spec *subject, const char *key)
{
    Meter *meter = g_hash_table_lookup(meters->all, key);

    if (meter == NULL) {
        g_hash_table_foreach_remove(meters->all, is_unused, NULL);
        meter = g_new0(Meter, 1);
        meter->meters = meters;
        meter->target = g_strdup_printf("%s/volumes/.pool-%u",
                                        engine_setup(meters->engine)->run_dir, ++meters->made);
        g_hash_table_insert(meters->all, g_strdup(key), meter);
    }
    spec_replace(&meter->subject, subject);
    meter->used_at = clock_now();
    return meter;
}

const Reading *meter_reading(const Meter *meter)
{
    return &meter->reading;
}

static bool has_run_for(const Meter *meter, uint64_t milliseconds)
{
    return meter->running && clock_now() - meter->started >= (int64_t)milliseconds * 1000;
}

static bool is_drained(const Meter *meter)
{
    return spec_has(meter->subject, TRAIT_NETWORK) && engine_world(meter->meters->engine)->draining;
}

const char *meter_trouble(const Meter *meter)
{
    if (is_drained(meter))
        return "the node is drained";
    if (meter->reading.error != NULL)
        return meter->reading.error;
    if (meter->reading.name == NULL || has_run_for(meter, CALL_LIMIT_MS))
        return "it has not answered";
    return NULL;
}

static void ask_driver(Task *task)
{
    Meter *meter = (Meter *)task;

    job_start_clock(&meter->job, MIN(job_usual_limit(meter->job.config), CALL_LIMIT_MS));
    (void)job_run_call(&meter->job, &meter->call); /* take_answer looks at the call's error */
}

static void end_wait(MeterWait *wait)
{
    g_ptr_array_remove(wait->meters->waits, wait);
    g_ptr_array_unref(wait->awaited);
    timer_cancel(&wait->timer);
    wait->done(wait);
}

static void start_reading(Meter *meter);

static void take_answer(Task *task)
{
    Meter *meter = (Meter *)task;
    Meters *meters = meter->meters;
    Reading *reading = &meter->reading;
    const Call *call = &meter->call;
    g_autoptr(GPtrArray) ended = g_ptr_array_new();

    text_set(&reading->error, call->error != NULL ? call->error->message : NULL);
    reading->no_pool = error_reason(call->error) == REASON_UNSUPPORTED;
    reading->figures = call->pool;
    if (call->error == NULL) {
        text_set(&reading->name, get_text(call->results, BERTH_KEY_POOL));
        text_set(&reading->id, get_text(call->results, BERTH_KEY_ID));
    }
    meter->was_slow = watch_is_over(&meter->job.watch);
    meter->running = false;
    meter->ended = clock_now();
    call_clear(&meter->call);
    spec_replace(&meter->asked, NULL);
    spec_replace(&meter->job.config, NULL);
    g_clear_pointer(&meter->node, g_free);

    FOR_EACH(MeterWait, wait, meters->waits) {
        if (g_ptr_array_remove(wait->awaited, meter) && wait->awaited->len == 0)
            g_ptr_array_add(ended, wait);
    }
    if (engine_status(meters->engine)->stopping)
        engine_wake(meters->engine);
    else if (meter->again)
        start_reading(meter);
    FOR_EACH(MeterWait, wait, ended)
        end_wait(wait);
}

static void start_reading(Meter *meter)
{
    const EngineSetup *setup = engine_setup(meter->meters->engine);
    const World *world = engine_world(meter->meters->engine);
    const char *driver = meter->subject->served_by;

    meter->running = true;
    meter->again = false;
    meter->started = clock_now();
    meter->asked = spec_ref(meter->subject);
    meter->node = g_strdup(world_node_name(world));
    meter->job = (Job){.driver = registry_find(setup->registry, driver),
                       .config = spec_ref(catalog_find(world->catalog, KIND_DRIVER, driver)),
                       .state_dir = setup->state_dir,
                       .run_dir = setup->run_dir};
    meter->call = (Call){.operation = OP_POOL_USAGE,
                         .spec = meter->asked,
                         .node = meter->node,
                         .target = meter->target};
    meter->task = (Task){.work = ask_driver, .finish = take_answer};
    pool_submit(setup->pool, &meter->task, true);
}

static void on_time_up(Timer *timer)
{
    end_wait(CONTAINER_OF(timer, MeterWait, timer));
}

/* Has the meter read, and returns for how many readings to wait. */
static unsigned request_reading(Meter *meter, Freshness freshness)
{
    bool recent = spec_has(meter->subject, TRAIT_NETWORK) && meter->ended != 0 &&
                  clock_now() - meter->ended < (int64_t)freshness.network_age_ms * 1000;

    if (recent || is_drained(meter) || has_run_for(meter, freshness.wait_ms))
        return 0;
    if (meter->running) {
        meter->again = true; /* the reading under way may be from before what the client did */
        return meter->was_slow ? 0 : 2;
    }
    start_reading(meter);
    /* After a time-out it is waited for only by those who accept no old reading. */
    return meter->was_slow && freshness.network_age_ms != 0 ? 0 : 1;
}

void meters_await(Meters *meters, const GPtrArray *list, Freshness freshness, MeterWait *wait)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    wait->meters = meters;
    wait->awaited = g_ptr_array_new();
    wait->timer = (Timer){.fire = on_time_up};
    FOR_EACH(Meter, meter, engine_status(meters->engine)->stopping ? NULL : list) {
        unsigned count = g_hash_table_add(seen, meter) ? request_reading(meter, freshness) : 0;

        while (count-- > 0)
            g_ptr_array_add(wait->awaited, meter);
    }
    if (wait->awaited->len == 0) {
        end_wait(wait);
        return;
    }
    g_ptr_array_add(meters->waits, wait);
    timer_set(&wait->timer, clock_now() + (int64_t)freshness.wait_ms * 1000);
}
