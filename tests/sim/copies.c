/* SPDX-License-Identifier: MIT */
/* What workers and drivers do with the steps that copy data, and the rules that those must keep. */
#include "sim.h"

#include "model/snapshot.h"

static SimSnapshot *find_snapshot(const Sim *sim, const Spec *snapshot)
{
    return g_hash_table_lookup(sim->snapshots, as_snapshot(snapshot)->id);
}

static const Disk *read_snapshot(const Action *action)
{
    const SimSnapshot *snapshot = find_snapshot(action->sim, action->step->snapshot);

    REQUIRE(action->sim, snapshot != NULL && snapshot->was_ready, "%s is read, but is not whole",
            action->step->snapshot->name);
    return &snapshot->copy;
}

static void take_snapshots(const Action *action)
{
    FOR_EACH(StepSource, source, action->step->sources) {
        const Disk *disk = machine_disk(action->sim, source->spec);

        if (!disk->exists) {
            action_refuse(action, REASON_NOT_FOUND, "the storage is gone");
            return;
        }
        SimSnapshot snapshot = {.copy = *disk, .source = disk};
        /* An edit may have given the source encryption that its disk lacks, or the reverse. */
        if ((source->spec->encryption != NULL) != (disk->header.uuid[0] != '\0'))
            snapshot.copy.spoiled = true;
        snapshot.copy.cloned = action->half; /* here it stands for a snapshot that is cut short */
        g_hash_table_insert(action->sim->snapshots, g_strdup(as_snapshot(source->snapshot)->id),
                            g_memdup(&snapshot, sizeof snapshot));
        source->size = disk->contents.size;
        source->consistency = CONSISTENCY_FROZEN;
    }
}

static void delete_snapshot(const Action *action)
{
    const SnapshotSpec *record = as_snapshot(action->step->snapshot);
    const SimSnapshot *snapshot = find_snapshot(action->sim, action->step->snapshot);

    REQUIRE(action->sim,
            snapshot == NULL || snapshot->condemned || !snapshot->was_ready || record->temporary,
            "rule 1: nobody asked to delete %s", action->step->snapshot->name);
    if (!action->half)
        g_hash_table_remove(action->sim->snapshots, record->id);
}

static void copy_device(Disk *disk, const Disk *from)
{
    disk->header = from->header;
    disk->contents = from->contents;
    disk->fitted = from->fitted;
    disk->has_data = from->has_data;
    disk->data = from->data;
    disk->partial = false;
    /* What Berth knew of the source's unfinished format does not pass to a copy. */
    disk->spoiled = from->spoiled || from->contents.type[0] == '\0';
}

void copies_clone(const Action *action)
{
    copy_device(action->disk, read_snapshot(action));
    action->disk->cloned = true;
}

/* Whether the files can go: there are none, they are a part of a copy, or a snapshot has them. */
static bool is_expendable(const Action *action)
{
    const Disk *disk = action->disk;

    FOR_EACH_VALUE(const SimSnapshot, kept,
                   action->step->snapshot != NULL ? action->sim->snapshots : NULL) {
        if (kept->source == disk && kept->was_ready && kept->copy.data == disk->data)
            return true;
    }
    return disk->data == 0 || disk->partial || disk->replaceable;
}

static void roll_back(const Action *action)
{
    require_unused(action);
    REQUIRE(action->sim, is_expendable(action), "rule 1: a restore loses what %s holds",
            action->disk->key);
    copy_device(action->disk, read_snapshot(action));
    action->disk->partial = action->half;
    action->disk->replaceable = true;
    action->result->size = action->disk->contents.size;
}

static void identify(const Action *action)
{
    require_device(action);
    require_unused(action);
    if (action->disk->contents.type[0] != '\0')
        g_strlcpy(action->disk->contents.uuid, action->step->uuid,
                  sizeof action->disk->contents.uuid);
    action->result->contents = action->disk->contents;
}

static void require_alone(const Action *action)
{
    REQUIRE(action->sim, machine_mount_of(action->sim, action->disk, false) == NULL,
            "%s of %s while a workload has it", step_type(action->step->kind)->name,
            action->disk->key);
}

static void check_empty(const Action *action)
{
    require_alone(action);
    if (action->disk->data != 0)
        action_refuse(action, REASON_EXISTS, "it is not empty");
}

static void empty(const Action *action)
{
    require_alone(action);
    REQUIRE(action->sim, is_expendable(action), "rule 1: %s is emptied of its data",
            action->disk->key);
    action->disk->partial = action->half && action->disk->data != 0;
    action->disk->data = action->half ? action->disk->data : 0;
}

static void fill(const Action *action)
{
    Disk *disk = action->disk;
    uint64_t data = ++action->sim->last_data;

    require_alone(action);
    REQUIRE(action->sim, disk->data == 0, "rule 1: %s is filled over its data", disk->key);
    FOR_EACH(const StepSource, source, action->step->sources) {
        const Disk *from = machine_disk(action->sim, source->spec);

        REQUIRE(action->sim, source->staged.path != NULL && !from->partial,
                "%s is copied, but is not staged and whole", from->key);
        data = from->data;
    }
    disk->data = data;
    disk->partial = action->half;
    disk->has_data = disk->replaceable = true;
}

static void export(const Action *action)
{
    REQUIRE(action->sim, action->step->staged.path != NULL && !action->disk->partial,
            "%s is exported, but is not staged and whole", action->disk->key);
}

/* Every other disk is thin. */
static void trim(const Action *action)
{
    bool thin = action->disk->number % 2 == 0;

    action->result->report = json_with(REPORT_THIN, json_boolean(thin));
    REQUIRE(action->sim, thin || action->step->volume->need == NEED_STEADY,
            "%s is thick, but was staged for a trim", action->disk->key);
}

static bool has_snapshot_of_data(const Action *action)
{
    FOR_EACH_VALUE(const SimSnapshot, kept, action->sim->snapshots) {
        if (kept->source == action->disk && kept->copy.data == action->disk->data)
            return true;
    }
    return false;
}

static void fsck(const Action *action)
{
    const Procedure *procedure = action->step->volume->procedure;
    const GPtrArray *made = procedure_status(procedure)->made;

    require_device(action);
    require_unused(action);
    REQUIRE(action->sim, !action->step->repairs || made->len == 1,
            "%s is repaired, but no snapshot was taken", action->disk->key);
    /* The admin may have deleted it since. */
    REQUIRE(action->sim,
            !action->step->repairs || has_snapshot_of_data(action) ||
                snapshot_find_ready(action->sim->world->catalog, made->pdata[0]) == NULL,
            "%s has changed between its snapshot and its repair", action->disk->key);
    action->result->report = json_with(REPORT_STATE, json_string("clean"));
}

void copies_act(const Action *action)
{
    static void (*const actions[STEP_KIND_COUNT])(const Action *action) = {
        [STEP_SNAPSHOT] = take_snapshots,
        [STEP_DELETE_SNAPSHOT] = delete_snapshot,
        [STEP_ROLL_BACK] = roll_back,
        [STEP_IDENTIFY] = identify,
        [STEP_CHECK_EMPTY] = check_empty,
        [STEP_EMPTY] = empty,
        [STEP_COPY] = fill,
        [STEP_IMPORT] = fill,
        [STEP_EXPORT] = export,
        [STEP_TRIM] = trim,
        [STEP_FSCK] = fsck,
    };

    if (actions[action->step->kind] != NULL)
        actions[action->step->kind](action);
    else
        encryption_act(action);
}

void copies_check_state(Sim *sim)
{
    FOR_EACH_VALUE(const Spec, record, catalog_all(sim->world->catalog, KIND_SNAPSHOT)) {
        SimSnapshot *snapshot = find_snapshot(sim, record);

        /* A unit test may enter a snapshot in the catalog alone. */
        if (as_snapshot(record)->state != SNAPSHOT_READY || (snapshot == NULL && !sim->copies))
            continue;
        REQUIRE(sim, snapshot != NULL && !snapshot->copy.cloned, "%s is ready, but is not whole",
                record->name);
        snapshot->was_ready = true;
    }
    FOR_EACH_VALUE(const Volume, volume, sim->copies ? sim->world->volumes : NULL) {
        if (volume->spec == NULL || volume_is_provisioning(volume) ||
            as_volume(volume->spec)->temporary)
            continue;
        Disk *disk = machine_disk(sim, volume->spec);
        disk->was_bound = true;
        disk->cloned = disk->cloned && as_volume(volume->spec)->from != NULL;
    }
}
