/* SPDX-License-Identifier: MIT */
/* The steps in which a driver takes a snapshot, deletes one, or rolls a volume back to one. */
#include "plan/steps/common.h"

#include "model/schedule.h"
#include "model/snapshot.h"
#include "plan/desired.h"
#include "plan/procedures/common.h"

static void begin_snapshot(World *world, Step *step)
{
    const Procedure *procedure = step->volume->procedure;
    uint64_t max_freeze_ms = procedure->request.max_freeze_ms;

    step->live = procedure->request.live;
    step->offers_live =
        procedure->type == &snapshot_procedure || procedure->type == &export_procedure;
    step->max_freeze_ms = max_freeze_ms != 0 ? max_freeze_ms : DEFAULT_MAX_FREEZE_MS;
    FOR_EACH(const Spec, record, procedure->taking)
        step_add_source(world, step, world_find_volume(world, as_snapshot(record)->volume))
            ->snapshot = spec_ref(record);
}

static void put_result(World *world, Change *change, const StepSource *source)
{
    /* The record may have been edited meanwhile, as when its source was deleted. */
    g_autoptr(Spec) record =
        spec_copy(catalog_find(world->catalog, KIND_SNAPSHOT, source->snapshot->name));
    const FormatHistory *history = &source->volume->storage->history;
    SnapshotSpec *snapshot = &record->as.snapshot;

    if (snapshot->state == SNAPSHOT_CREATING)
        snapshot->state = SNAPSHOT_READY;
    record->size = source->size;
    snapshot->results = json_object_size(source->results) > 0 ? json_incref(source->results) : NULL;
    snapshot->consistency = source->consistency;
    snapshot->used = source->used;
    snapshot->of_stopped = source->volume->stopped;
    snapshot->formatted = format_was_made(history);
    snapshot->uuid =
        snapshot->formatted && history->uuid[0] != '\0' ? g_strdup(history->uuid) : NULL;
    change_put(change, record);
    if (!snapshot->temporary)
        world_emit(world, KIND_SNAPSHOT, record->name, "created", false,
                   "taken, with consistency %s", consistency_names[source->consistency]);
}

/* After a failure the records stay `creating`, and chores_start has them deleted. */
static void finish_snapshot(World *world, Step *step)
{
    g_autoptr(Change) change = change_new(world->catalog);

    FOR_EACH(const StepSource, source,
             step_is_done(step) && !step->cancelled ? step->sources : NULL)
        put_result(world, change, source);
    desired_adopt_unsaved(world, change);
}

const StepType snapshot_step = {
    .name = "snapshot", .begin = begin_snapshot, .finish = finish_snapshot, .length = LENGTH_LONG};

static void begin_delete_snapshot(World *world, Step *step)
{
    step->snapshot = spec_ref(step->volume->snapshot);
    step->spec = spec_ref(as_snapshot(step->snapshot)->taken_of);
    /* The staging folder of a stand-in would have an @ in its name. */
    g_free(step->staging);
    step->staging = g_strconcat(world->run_dir, "/volumes/" VIEW_PREFIX,
                                as_snapshot(step->snapshot)->id, "-delete", NULL);
}

static void finish_delete_snapshot(World *world, Step *step)
{
    const SnapshotSpec *snapshot = as_snapshot(step->snapshot);
    g_autoptr(Change) change = change_new(world->catalog);

    if (!step_is_done(step))
        return;
    if (!snapshot->temporary && snapshot->state == SNAPSHOT_DELETING)
        world_emit(world, KIND_SNAPSHOT, step->snapshot->name, "deleted", false,
                   "deleted, with its data");
    change_remove(change, KIND_SNAPSHOT, step->snapshot->name);
    desired_adopt_unsaved(world, change);
}

const StepType delete_snapshot_step = {.name = "delete-snapshot",
                                       .begin = begin_delete_snapshot,
                                       .finish = finish_delete_snapshot,
                                       .length = LENGTH_LONG,
                                       .takes_turns = true};

void step_mark_restoring(World *world, Step *step)
{
    Procedure *procedure = step->volume->procedure;
    Storage *storage = step_edit_storage(world, step);

    step->snapshot = spec_ref(procedure->snapshot);
    step->before = storage->restoring != NULL ? STATE_UNCERTAIN : STATE_NONE;
    g_free(storage->restoring);
    storage->restoring = g_strdup(as_snapshot(step->snapshot)->id);
    procedure->committed = true;
}

void step_review_restoring(World *world, Step *step)
{
    if (step_state_after_set_up(step) != STATE_NONE)
        return;
    g_clear_pointer(&step_edit_storage(world, step)->restoring, g_free);
    step->volume->procedure->committed = false;
}

void step_end_restore(World *world, Step *step)
{
    Storage *storage = step_edit_storage(world, step);

    g_clear_pointer(&storage->restoring, g_free);
    storage->dirty = false;
    STEP_EMIT(world, step, "restored", "restored from snapshot \"%s\"",
              step->volume->procedure->snapshot->name);
}

void step_inherit_history(World *world, Step *step)
{
    const SnapshotSpec *snapshot = as_snapshot(step->snapshot);
    Storage *storage = step_edit_storage(world, step);

    storage->history = (FormatHistory){.state = snapshot->formatted ? FORMAT_SEEN : FORMAT_UNSEEN,
                                       .rekeyed = storage->history.rekeyed};
    if (snapshot->taken_of->encryption != NULL && snapshot->formatted)
        storage->history.stored = STORED_ENCRYPTED;
    else if (snapshot->taken_of->encryption == NULL && snapshot->taken_of->mode == MODE_BLOCK)
        storage->history.stored = STORED_RAW;
    if (snapshot->uuid != NULL)
        g_strlcpy(storage->history.uuid, snapshot->uuid, sizeof storage->history.uuid);
    if (!spec_has(step->spec, TRAIT_ATTACHER))
        return;
    /* If the volume is larger than the snapshot, it is expanded and grown as after a resize. */
    storage->size = step->result.size != 0 ? step->result.size : step->snapshot->size;
    storage->fitted = MIN(step->snapshot->size, storage->size);
}

static void begin_roll_back(World *world, Step *step)
{
    step->size = MAX(step->size, step->volume->storage->size);
    step_find_tenant(world, step);
    step_mark_restoring(world, step);
}

static void finish_roll_back(World *world, Step *step)
{
    step_review_restoring(world, step);
    if (!step_is_done(step))
        return;
    step_inherit_history(world, step);
    step_end_restore(world, step);
}

const StepType roll_back_step = {.name = "roll-back",
                                 .begin = begin_roll_back,
                                 .finish = finish_roll_back,
                                 .length = LENGTH_LONG};
