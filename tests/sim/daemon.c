/* SPDX-License-Identifier: MIT */
#include "sim.h"

#include "model/validate.h"
#include "plan/desired.h"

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

static void stored_row_free(gpointer data)
{
    Row *row = data;

    g_free(row->key);
    g_free(row->value);
    g_free(row);
}

/* Returns the value that was there. */
static char *store(Sim *sim, const Row *row)
{
    char *key = g_strconcat(row->table, "/", row->key, NULL);
    Row *old = g_hash_table_lookup(sim->journal, key);
    char *before = old != NULL ? g_steal_pointer(&old->value) : NULL;

    if (row->value == NULL) {
        g_hash_table_remove(sim->journal, key);
        g_free(key);
        return before;
    }

    Row *copy = g_new(Row, 1);
    *copy = (Row){row->table, g_strdup(row->key), g_strdup(row->value)};
    g_hash_table_insert(sim->journal, key, copy);
    return before;
}

static void commit(Sim *sim, const Change *change)
{
    g_autoptr(Batch) batch = rows_collect(sim->world, change);

    if (batch->rows->len == 0)
        return;

    Batch *undo = batch_new();
    FOR_EACH(const Row, row, batch->rows) {
        g_autofree char *before = store(sim, row);

        batch_add(undo, row->table, row->key, before);
    }
    g_ptr_array_add(sim->unsynced, undo);
    if (batch->durable)
        g_ptr_array_set_size(sim->unsynced, 0);
    rows_saved(sim->world);
}

static void lose_unsynced_commits(Sim *sim)
{
    guint kept = sim_pick(sim, sim->unsynced->len + 1);

    for (guint i = sim->unsynced->len; i > kept; i--) {
        FOR_EACH(const Row, row, ((const Batch *)sim->unsynced->pdata[i - 1])->rows)
            g_free(store(sim, row));
    }
    g_ptr_array_set_size(sim->unsynced, 0);
}

static void start(Sim *sim)
{
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *boot = g_strdup_printf("boot-%u", sim->boot);

    sim->world = world_new(RUN_DIR, "node", g_rand_new_with_seed(g_rand_int(sim->random)));
    FOR_EACH_VALUE(const Row, row, sim->journal)
        batch_add(batch, row->table, row->key, row->value);
    if (!rows_load(sim->world, batch, boot, &error))
        sim_fail(sim, "the journal does not load: %s", error->message);
}

static void call_free(gpointer data)
{
    Call *call = data;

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
        .timers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .journal = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stored_row_free),
        .unsynced = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free),
        .files = json_pack("{s{}s{}s{}s{}}", "classes", "volumes", "claims", "workloads"),
    };
    machine_start(sim);
    start(sim);
    return sim;
}

void sim_free(Sim *sim)
{
    if (sim == NULL)
        return;
    g_ptr_array_unref(sim->calls);
    world_free(sim->world);
    g_hash_table_unref(sim->timers);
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

    validate_change(change, &around, problems);
    if (problems_fatal(problems) > 0) {
        sim_log(sim, "  refused: %s", ((const Problem *)problems->all->pdata[0])->message);
        change_undo(change);
        return false;
    }
    commit(sim, change);
    desired_adopt(sim->world, change);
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

bool daemon_delete(Sim *sim, Kind kind, const char *name, Problems *problems)
{
    Catalog *catalog = sim->world->catalog;
    g_autoptr(Change) change = change_new(catalog);
    const Spec *binding = kind == KIND_CLAIM ? catalog_binding_of(catalog, name) : NULL;
    const char *target = binding != NULL ? binding->name : kind == KIND_VOLUME ? name : NULL;
    const Spec *volume = catalog_find(catalog, KIND_VOLUME, target);
    Disk *disk = volume != NULL ? machine_disk(sim, volume) : NULL;

    sim_log(sim, "delete %s %s", kind_names[kind], name);
    change_delete(change, OWNER_API, kind, name, problems);
    if (!daemon_accept(sim, change, true, problems))
        return false;
    if (disk != NULL)
        disk->condemned = true;
    return true;
}

static void plan_volume(Sim *sim, Volume *volume)
{
    Plan plan = plan_next(volume, sim->now);

    g_hash_table_remove(sim->timers, volume->name);
    if (plan.kind == STEP_NONE) {
        if (plan.wake_at != 0)
            g_hash_table_insert(sim->timers, g_strdup(volume->name),
                                g_memdup(&plan.wake_at, sizeof plan.wake_at));
        return;
    }
    sim_log(sim, "  begin %s %s", step_names[plan.kind],
            plan.mount != NULL ? plan.mount->key : volume->name);

    Step *step = transition_begin(sim->world, volume, plan, sim->now);
    if (step == NULL)
        return;
    if (sim->trace != NULL)
        g_string_append_printf(sim->trace, "%s:%s ", step_names[step->kind], volume->name);
    rules_check_step(sim, step);
    g_ptr_array_add(sim->calls, g_memdup(&(Call){step, false}, sizeof(Call)));
    sim->steps++;
}

void daemon_turn(Sim *sim)
{
    unsigned rounds = 0;

    desired_bind(sim->world);
    for (Volume *volume; (volume = world_next_dirty(sim->world)) != NULL;) {
        REQUIRE(sim, ++rounds < ROUND_LIMIT, "%s is planned without end", volume->name);
        plan_volume(sim, volume);
    }
    commit(sim, NULL);
    g_ptr_array_set_size(sim->world->events, 0);
    rules_check_nothing_is_due(sim);
    rules_check_state(sim);
}

void daemon_advance(Sim *sim, guint index, Fault fault)
{
    Call *call = sim->calls->pdata[index];
    Step *step = call->step;
    const char *subject = step->mount != NULL ? step->mount->key : step->volume->name;

    if (!call->performed) {
        sim_log(sim, "  perform %s %s, fault %u", step_names[step->kind], subject, fault);
        drivers_perform(sim, step, fault);
        call->performed = true;
        return;
    }
    sim_log(sim, "  answer %s %s: %s", step_names[step->kind], subject,
            step->result.error != NULL ? step->result.error->message : "ok");
    call->step = NULL;
    g_ptr_array_remove_index(sim->calls, index);
    transition_finish(sim->world, step, sim->now);
}

void daemon_drain(Sim *sim)
{
    daemon_turn(sim);
    for (unsigned rounds = 0; sim->calls->len > 0; rounds++) {
        guint index = sim->trace != NULL ? 0 : sim_pick(sim, sim->calls->len);

        REQUIRE(sim, rounds < ROUND_LIMIT, "steps follow each other without end");
        if (!((const Call *)sim->calls->pdata[index])->performed)
            daemon_advance(sim, index, FAULT_NONE);
        daemon_advance(sim, index, FAULT_NONE);
        daemon_turn(sim);
    }
}

void daemon_pass_time(Sim *sim, int64_t microseconds)
{
    sim->now += microseconds;
    sim_log(sim, "time passes: %" G_GINT64_FORMAT " ms", microseconds / 1000);
    FOR_EACH_VALUE(Volume, volume, sim->world->volumes) {
        const int64_t *wake_at = g_hash_table_lookup(sim->timers, volume->name);

        if (wake_at != NULL && *wake_at <= sim->now)
            volume_changed(sim->world, volume);
    }
}

void daemon_crash(Sim *sim, bool reboot)
{
    sim_log(sim, reboot ? "reboot" : "crash");
    FOR_EACH(const Call, call, sim->calls) {
        if (!call->performed)
            drivers_perform(sim, call->step, FAULT_NOT_STARTED + sim_pick(sim, 3));
    }
    g_ptr_array_set_size(sim->calls, 0);
    g_hash_table_remove_all(sim->timers);
    world_free(sim->world);
    if (reboot) {
        lose_unsynced_commits(sim);
        machine_reboot(sim);
    }
    start(sim);
}
