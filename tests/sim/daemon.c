/* SPDX-License-Identifier: MIT */
#include "sim.h"

#include "model/validate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Far more than a handful of volumes can need; past it the planner is going round in circles. */
enum { ROUND_LIMIT = 2000 };

unsigned sim_pick(Sim *sim, unsigned count)
{
    return g_rand_int(sim->random) % count;
}

bool sim_chance(Sim *sim, unsigned percent)
{
    return sim_pick(sim, 100) < percent;
}

void sim_log(const Sim *sim, const char *format, ...)
{
    va_list arguments;

    if (!sim->verbose)
        return;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("%s\n", line);
}

void sim_fail(const Sim *sim, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("seed %u: %s\n", sim->seed, line);
    abort();
}

static void do_nothing(EngineHooks *hooks G_GNUC_UNUSED)
{
}

/* Sees each step between its commit and its worker. */
static bool watch_step(EngineHooks *hooks, Step *step)
{
    Sim *sim = CONTAINER_OF(hooks, Sim, hooks);

    sim_log(sim, "  begin %s %s", step_type(step->kind)->name,
            step->mount != NULL ? step->mount->key : step->volume->name);
    if (sim->trace != NULL)
        g_string_append_printf(sim->trace, "%s:%s ", step_type(step->kind)->name,
                               step->volume->name);
    rules_check_step(sim, step);
    sim->steps++;
    return false;
}

static void start(Sim *sim)
{
    static const EngineSetup setup = {.run_dir = RUN_DIR};
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *boot = g_strdup_printf("boot-%u", sim->boot);

    sim->world = world_new(RUN_DIR, "node", g_rand_new_with_seed(g_rand_int(sim->random)));
    FOR_EACH_VALUE(const Row, row, sim->journal)
        batch_add(batch, row->table, row->key, row->value);
    if (!rows_load(sim->world, batch, boot, &error))
        sim_fail(sim, "the journal does not load: %s", error->message);
    sim->engine = engine_new(&setup, &sim->hooks);
    sim->engine->world = sim->world;
    engine_start(sim->engine);
}

static void call_free(gpointer data)
{
    SimCall *call = data;

    step_free(call->step);
    g_free(call);
}

Sim *sim_new(guint32 seed)
{
    Sim *sim = g_new(Sim, 1);

    *sim = (Sim){
        .seed = seed,
        .random = g_rand_new_with_seed(seed),
        .now = G_USEC_PER_SEC,
        .calls = g_ptr_array_new_with_free_func(call_free),
        .orders = g_ptr_array_new(),
        .hooks = {do_nothing, watch_step, do_nothing, do_nothing, do_nothing},
        .journal = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, journal_row_free),
        .unsynced = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free),
        .files = json_pack("{s{}s{}s{}s{}}", "classes", "volumes", "claims", "workloads"),
    };
    current_sim = sim;
    machine_start(sim);
    start(sim);
    return sim;
}

void sim_free(Sim *sim)
{
    if (sim == NULL)
        return;
    g_ptr_array_unref(sim->calls);
    orders_drop_all(sim);
    engine_free(sim->engine);
    g_ptr_array_unref(sim->orders);
    g_hash_table_unref(sim->snapshots);
    g_hash_table_unref(sim->journal);
    g_ptr_array_unref(sim->unsynced);
    g_ptr_array_unref(sim->mounts);
    g_hash_table_unref(sim->disks);
    g_hash_table_unref(sim->folders);
    json_decref(sim->files);
    g_rand_free(sim->random);
    if (sim->trace != NULL)
        g_string_free(sim->trace, true);
    g_free(sim);
}

bool daemon_accept(Sim *sim, Change *change, bool deleting, Problems *problems)
{
    static const char *const own[] = {RUN_DIR, "/var/lib/berth", NULL};
    Surroundings around = {.own_folders = own, .dangling = SEVERITY_ERROR, .deleting = deleting};
    g_autoptr(GError) error = NULL;

    validate_change(change, &around, problems);
    if (problems_fatal(problems) > 0) {
        sim_log(sim, "  refused: %s", ((const Problem *)problems->all->pdata[0])->message);
        change_undo(change);
        return false;
    }
    REQUIRE(sim, engine_commit(sim->engine, change, &error), "a change is not saved: %s",
            error->message);
    sim->changes++;
    return true;
}

bool daemon_submit(Sim *sim, Manifest *manifest, Problems *problems)
{
    g_autoptr(Change) change = change_new(sim->world->catalog);

    FOR_EACH(const Draft, draft, manifest->drafts)
        drivers_describe(draft->spec);
    if (manifest->owner == OWNER_CONFIG)
        change_replace(change, manifest, problems);
    else
        change_merge(change, manifest, problems);
    return daemon_accept(sim, change, false, problems);
}

static bool is_condemned(const Edit *edit)
{
    return edit->after != NULL && as_snapshot(edit->after)->state == SNAPSHOT_DELETING;
}

bool daemon_delete(Sim *sim, Kind kind, const char *name, Problems *problems)
{
    Catalog *catalog = sim->world->catalog;
    g_autoptr(Change) change = change_new(catalog);
    const Spec *binding = kind == KIND_CLAIM ? catalog_binding_of(catalog, name) : NULL;
    const char *target = binding != NULL ? binding->name : name;
    const Spec *volume = catalog_find(catalog, KIND_VOLUME, target);
    Disk *disk = volume != NULL ? machine_disk(sim, volume) : NULL;

    sim_log(sim, "delete %s %s", kind_name(kind), name);
    change->with_snapshots = sim->copies && sim_chance(sim, 30);
    change_delete(change, OWNER_API, kind, name, problems);
    FOR_EACH(const Edit, edit, change->edits) {
        g_autofree char *reader =
            is_condemned(edit) ? procedures_reading(sim->world, edit->after) : NULL;

        if (reader != NULL)
            problems_add(problems, SEVERITY_REFUSAL, (Place){0}, "%s", reader);
    }
    if (!daemon_accept(sim, change, true, problems))
        return false;
    FOR_EACH(const Edit, edit, change->edits) {
        SimSnapshot *snapshot =
            is_condemned(edit) ? g_hash_table_lookup(sim->snapshots, as_snapshot(edit->after)->id)
                               : NULL;

        if (snapshot != NULL)
            snapshot->condemned = true;
    }
    if (disk != NULL)
        disk->condemned = true;
    return true;
}

static void fire(Timer *timer)
{
    timer_cancel(timer);
    timer->fire(timer);
}

void daemon_turn(Sim *sim)
{
    /* The unit tests change the state behind the engine's back. A seed must not need this. */
    if (sim->trace != NULL)
        engine_wake(sim->engine);
    for (unsigned turns = 0; sim->engine->turn.place != NULL; turns++) {
        REQUIRE(sim, turns < ROUND_LIMIT, "turns follow each other without end");
        fire(&sim->engine->turn);
    }
    REQUIRE(sim, sim->engine->status.journal_error == NULL, "%s",
            sim->engine->status.journal_error);
    rules_check_nothing_is_due(sim);
    rules_check_state(sim);
    copies_check_state(sim);
    orders_review(sim);
}

void daemon_advance(Sim *sim, guint index, Fault fault)
{
    SimCall *call = sim->calls->pdata[index];
    Step *step = call->step;
    const char *subject = step->mount != NULL ? step->mount->key : step->volume->name;

    if (!call->performed) {
        sim_log(sim, "  perform %s %s, fault %u", step_type(step->kind)->name, subject, fault);
        sim->fault = fault;
        call->task->work(call->task);
        call->performed = true;
        return;
    }
    sim_log(sim, "  answer %s %s: %s", step_type(step->kind)->name, subject,
            step->result.error != NULL ? step->result.error->message : "ok");
    Task *task = call->task;
    call->step = NULL;
    g_ptr_array_remove_index(sim->calls, index);
    task->finish(task);
}

void daemon_drain(Sim *sim)
{
    daemon_turn(sim);
    for (unsigned rounds = 0; sim->calls->len > 0; rounds++) {
        guint index = sim->trace != NULL ? 0 : sim_pick(sim, sim->calls->len);

        REQUIRE(sim, rounds < ROUND_LIMIT, "steps follow each other without end");
        if (!((const SimCall *)sim->calls->pdata[index])->performed)
            daemon_advance(sim, index, FAULT_NONE);
        daemon_advance(sim, index, FAULT_NONE);
        daemon_turn(sim);
    }
}

void daemon_pass_time(Sim *sim, int64_t microseconds)
{
    sim->now += microseconds;
    sim_log(sim, "time passes: %" G_GINT64_FORMAT " ms", microseconds / 1000);

    for (Timer *timer; (timer = g_queue_peek_head(&sim->timers)) != NULL && timer->due <= sim->now;)
        fire(timer);
}

void daemon_crash(Sim *sim, bool reboot)
{
    sim_log(sim, reboot ? "reboot" : "crash");
    FOR_EACH(const SimCall, call, sim->calls) {
        if (!call->performed)
            drivers_perform(sim, call->step, FAULT_NOT_STARTED + sim_pick(sim, 3));
    }
    g_ptr_array_set_size(sim->calls, 0);
    orders_drop_all(sim);
    engine_free(sim->engine);
    if (reboot) {
        journal_lose_unsynced_commits(sim);
        machine_reboot(sim);
    }
    start(sim);
}
