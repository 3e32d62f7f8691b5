/* SPDX-License-Identifier: MIT */
/* The steps that set up a volume's layers and tear them down again. */
#include "plan/steps/common.h"

#include "plan/layer.h"

/* Such a device may hold data and yet look blank, so it must never be given a LUKS header. */
static void note_raw_use(World *world, Step *step)
{
    const Spec *spec = step->spec;

    if (spec->mode == MODE_BLOCK && spec->encryption == NULL && !spec_is_read_only(spec) &&
        step->volume->storage->history.stored == STORED_UNKNOWN)
        step_edit_storage(world, step)->history.stored = STORED_RAW;
}

static void begin_layer(World *world, Step *step)
{
    Volume *volume = step->volume;
    Layer layer = layer_of_step(step->kind);

    spec_replace(&volume->active, step->spec);
    step->before = volume->layers[layer];
    step_set_layer(world, step, layer, STATE_UNCERTAIN);
    if (layer == LAYER_OPEN)
        volume->verdict = VERDICT_NONE;
    if (layer == LAYER_STAGE)
        note_raw_use(world, step);
}

/* Mount points are sealed before the volume is set up, as set-up may keep failing for long. */
static void begin_layer_up(World *world, Step *step)
{
    FOR_EACH_LINK(Mount, mount, &step->volume->mounts) {
        if (mount->state == STATE_NONE && mount->had_at.made > 0 && mount->point == POINT_UNKNOWN)
            step_list_mount(step, mount);
    }
    if (step->kind == STEP_STAGE && spec_uses_core_mounter(step->spec))
        step->length = LENGTH_LONG; /* for fsck */
    begin_layer(world, step);
}

/*
 * Attach and detach of a cluster volume need no worker, as the controller ordered the driver call.
 * The journal keeps the facts that the call gave, which include the grant.
 */
static bool record_cluster_attach(World *world, Volume *volume, bool attached)
{
    if (!volume_is_shared(volume))
        return false;
    spec_replace(&volume->active, volume_current(volume));
    volume->layers[LAYER_ATTACH] = attached ? STATE_DONE : STATE_NONE;
    if (volume->facts[LAYER_ATTACH] == NULL)
        volume->facts[LAYER_ATTACH] = json_incref(volume->cluster.facts);
    world_mark_unsaved(world, TABLE_STATE, volume->name);
    volume_changed(world, volume);
    /* After a detach, nothing is set up again until the cluster gives a new permit. */
    if (!attached)
        volume->cluster.permit = PERMIT_NONE;
    return true;
}

static bool attach_in_cluster(World *world, Volume *volume, G_GNUC_UNUSED Mount *mount)
{
    return record_cluster_attach(world, volume, true);
}

static bool detach_in_cluster(World *world, Volume *volume, G_GNUC_UNUSED Mount *mount)
{
    return record_cluster_attach(world, volume, false);
}

static void finish_layer_up(World *world, Step *step)
{
    Layer layer = layer_of_step(step->kind);

    step_set_layer(world, step, layer, step_state_after_set_up(step));
    if (step_is_done(step))
        replace_json(&step->volume->facts[layer], g_steal_pointer(&step->result.facts));
    else
        step_fail_set_up(world, step);
}

static void finish_open(World *world, Step *step)
{
    const char *device = get_text(step->result.facts, "berth.device");

    if (step_is_done(step) && device != NULL && step->volume->failures[BACK_OFF_UP].count == 0)
        STEP_EMIT(world, step, "opened", "opened as %s", device);
    finish_layer_up(world, step);
}

static void record_size(World *world, Step *step)
{
    const Storage *known = step->volume->storage;
    uint64_t size = step->result.size;

    if (size == 0 && known->size == 0 && spec_has(step->spec, TRAIT_EXPAND))
        size = step->size;
    if (size == 0 || (size == known->size && known->fitted != 0))
        return;

    Storage *storage = step_edit_storage(world, step);
    storage->size = size;
    if (storage->fitted == 0 || storage->fitted > size)
        storage->fitted = size;
}

/* The journal may know another filesystem than the one that is on the device now. */
static void record_filesystem_size(World *world, Step *step)
{
    const StepResult *result = &step->result;
    uint64_t size = MIN(result->fs_size, result->size);
    uint64_t fitted = step->volume->storage->fitted;

    if (result->fs_is_short ? fitted != size : fitted < size)
        step_edit_storage(world, step)->fitted = size;
}

static void finish_stage(World *world, Step *step)
{
    Volume *volume = step->volume;

    /* Drop KEY_PATH: `staged.path` repeats it, and most such volumes then need no facts at all. */
    if (step_is_done(step) && step->result.staged.existing &&
        json_object_del(step->result.facts, KEY_PATH) == 0 &&
        json_object_size(step->result.facts) == 0)
        replace_json(&step->result.facts, NULL);
    finish_layer_up(world, step);
    if (!step_is_done(step))
        return;
    staged_copy(&volume->staged, &step->result.staged);
    volume_clear_failure(volume, BACK_OFF_UP);
    volume->missing = false;

    /* Mounts that stayed meanwhile may still show what was at the path before. A check decides. */
    bool in_doubt = volume->staged.existing && volume->held > 0;
    if (in_doubt)
        volume->measure = MEASURE_QUICK;
    if (!in_doubt || volume->health != HEALTH_MISSING)
        volume->health = HEALTH_HEALTHY;
    record_size(world, step);
    record_filesystem_size(world, step);
    if (volume->storage->history.state == FORMAT_MADE && !spec_is_read_only(step->spec))
        step_edit_storage(world, step)->history.state = FORMAT_SEEN;
    if (!volume->staged.existing)
        STEP_EMIT(world, step, "staged", "staged at %s", volume->staged.path);
}

static void finish_layer_down(World *world, Step *step)
{
    Volume *volume = step->volume;
    Layer layer = layer_of_step(step->kind);

    step_require_reopen(world, step);
    if (!step_is_done(step)) {
        volume->rolling_back = false;
        step_back_off(world, step);
        return;
    }
    step_set_layer(world, step, layer, STATE_NONE);
    volume_clear_failure(volume, BACK_OFF_DOWN);
    if (layer == LAYER_STAGE) {
        if (volume->staged.path != NULL && !volume->staged.existing)
            STEP_EMIT(world, step, "unstaged", "unstaged");
        staged_copy(&volume->staged, &(Staged){0});
    } else if (layer == LAYER_ATTACH) {
        STEP_EMIT(world, step, "detached", "detached");
    }
}

/* Most host paths are passive, and a step for each would take a fifth of the time of a delete. */
static bool unstage_passive(World *world, Volume *volume, G_GNUC_UNUSED Mount *mount)
{
    if (!volume_is_staged(volume) || !volume->staged.passive)
        return false;
    volume->layers[LAYER_STAGE] = STATE_NONE;
    replace_json(&volume->facts[LAYER_STAGE], NULL);
    staged_copy(&volume->staged, &(Staged){0});
    world_mark_unsaved(world, TABLE_STATE, volume->name);
    volume_changed(world, volume);
    volume_wake_mounts(world, volume);
    return true;
}

const StepType attach_step = {.name = "attach",
                              .shortcut = attach_in_cluster,
                              .begin = begin_layer_up,
                              .finish = finish_layer_up};

const StepType open_step = {.name = "open", .begin = begin_layer_up, .finish = finish_open};

const StepType unlock_step = {.name = "unlock", .begin = begin_layer_up, .finish = finish_layer_up};
const StepType stage_step = {.name = "stage", .begin = begin_layer_up, .finish = finish_stage};

#define LAYER_DOWN                                                                                 \
    .begin = begin_layer, .finish = finish_layer_down, .back_off = BACK_OFF_DOWN, .teardown = true

const StepType unstage_step = {.name = "unstage", .shortcut = unstage_passive, LAYER_DOWN};
const StepType lock_step = {.name = "lock", LAYER_DOWN};
const StepType close_step = {.name = "close", LAYER_DOWN};
const StepType detach_step = {.name = "detach", .shortcut = detach_in_cluster, LAYER_DOWN};
