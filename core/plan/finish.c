/* SPDX-License-Identifier: MIT */
/* The second half of transitions.h: how a step's result changes the state. */
#include "plan/transitions.h"

#include "base/each.h"
#include "base/units.h"
#include "model/feasible.h"
#include "plan/condition.h"
#include "plan/desired.h"
#include "plan/explain.h"
#include "plan/world.h"

#include <string.h>

/* Usage is cached for twenty times as long as it took to measure, up to a minute. */
enum { USAGE_KEEP_FACTOR = 20, USAGE_KEEP_MOST_S = 60 };

/* A finished step, with what each finish_ function needs. */
typedef struct Completion {
    World *world;
    Volume *volume;
    Step *step;
    StepResult *result;
    bool done;
    int64_t now;
} Completion;

#define EMIT(finished, type, ...)                                                                  \
    world_emit((finished)->world, KIND_VOLUME, (finished)->volume->name, type, false, __VA_ARGS__)

static Failure *failure_of(const Step *step)
{
    if (step->mount != NULL)
        return &step->mount->failure;
    return &step->volume->failures[step_type(step->kind)->back_off];
}

/* Emits an event only if the message is new, so that retries do not flood the log. */
static void note_failure(World *world, const Step *step, const char *message)
{
    Failure *failure = failure_of(step);

    if (g_strcmp0(failure->message, message) == 0)
        return;
    if (step->mount != NULL)
        world_emit(world, KIND_WORKLOAD, step->mount->workload->name, "failed", true,
                   "mount \"%s\": %s", step->mount->name, message);
    else
        world_emit(world, KIND_VOLUME, step->volume->name, "failed", true, "%s failed: %s",
                   step_names[step->kind], message);
    g_free(failure->message);
    failure->message = g_strdup(message);
}

static void back_off(const Completion *finished)
{
    Failure *failure = failure_of(finished->step);
    uint64_t wait_ms = back_off_ms(failure->count);
    double jitter = g_rand_double_range(finished->world->random, 0.8, 1.0);

    note_failure(finished->world, finished->step, finished->result->error->message);
    failure->count++;
    failure->retry_at = finished->now + (int64_t)((double)wait_ms * 1000 * jitter);
    if (finished->volume->operation != OPERATION_NONE) {
        /* Only a step of the format itself fails the format; an earlier step does not. */
        if (finished->volume->operation != OPERATION_FORMAT || finished->step->forced)
            operation_abandon(finished->volume, finished->result->error->message);
        failure->retry_at = finished->now;
    }
}

/* A clean failure restores the earlier state, which an earlier try may have left uncertain. */
static StepState state_after_set_up(const Completion *finished)
{
    if (finished->done)
        return STATE_DONE;
    return finished->result->outcome == OUTCOME_UNCERTAIN ? STATE_UNCERTAIN
                                                          : finished->step->before;
}

static void set_layer(const Completion *finished, Layer layer, StepState state)
{
    finished->volume->layers[layer] = state;
    if (state == STATE_NONE)
        replace_json(&finished->volume->facts[layer], NULL);
    world_mark_unsaved(finished->world, TABLE_STATE, finished->volume->name);
}

/* A device's number may have passed to another disk, so it is opened again before each use. */
static void require_reopen(const Completion *finished)
{
    if (finished->volume->layers[LAYER_OPEN] == STATE_DONE)
        set_layer(finished, LAYER_OPEN, STATE_UNCERTAIN);
    finished->volume->verdict = VERDICT_NONE;
}

static void lose_stage(const Completion *finished)
{
    set_layer(finished, LAYER_STAGE, STATE_UNCERTAIN);
    require_reopen(finished);
}

static Storage *edit_storage(const Completion *finished)
{
    world_mark_unsaved(finished->world, TABLE_STORAGE, finished->volume->storage->key);
    return finished->volume->storage;
}

static void save_memory(const Completion *finished)
{
    g_autoptr(json_t) memory =
        memory_changed(finished->volume->storage->memory, finished->result->memory);

    if (!json_equal(memory, finished->volume->storage->memory))
        replace_json(&edit_storage(finished)->memory, g_steal_pointer(&memory));
}

static void fail_set_up(const Completion *finished)
{
    Volume *volume = finished->volume;

    require_reopen(finished);
    volume->rolling_back =
        (finished->result->outcome == OUTCOME_FAILED || finished->result->must_close) &&
        volume->held == 0;
    volume->missing = error_reason(finished->result->error) == REASON_NOT_FOUND;
    back_off(finished);
}

static void finish_layer_up(const Completion *finished, Layer layer)
{
    set_layer(finished, layer, state_after_set_up(finished));
    if (finished->done)
        replace_json(&finished->volume->facts[layer], g_steal_pointer(&finished->result->facts));
    else
        fail_set_up(finished);
}

static void finish_attach(const Completion *finished)
{
    finish_layer_up(finished, LAYER_ATTACH);
}

static void finish_open(const Completion *finished)
{
    const char *device = get_text(finished->result->facts, "berth.device");

    if (finished->done && device != NULL && finished->volume->failures[BACK_OFF_UP].count == 0)
        EMIT(finished, "opened", "opened as %s", device);
    finish_layer_up(finished, LAYER_OPEN);
}

static void finish_probe(const Completion *finished)
{
    const FormatHistory *history = &finished->volume->storage->history;
    const char *uuid = finished->result->contents.uuid;

    if (!finished->done) {
        fail_set_up(finished);
        return;
    }
    finished->volume->verdict = finished->result->verdict;
    if (finished->result->verdict != VERDICT_MOUNT ||
        (history->state >= FORMAT_MADE && strcmp(history->uuid, uuid) == 0))
        return;
    if (history->state >= FORMAT_MADE && history->uuid[0] != '\0')
        world_emit(finished->world, KIND_VOLUME, finished->volume->name, "replaced", true,
                   "its filesystem is now %s, and was %s", uuid, history->uuid);

    Storage *storage = edit_storage(finished);
    storage->history = (FormatHistory){.state = FORMAT_SEEN};
    g_strlcpy(storage->history.uuid, uuid, sizeof storage->history.uuid);
}

static void finish_format(const Completion *finished)
{
    Storage *storage = edit_storage(finished);

    if (!finished->done) {
        if (finished->result->outcome != OUTCOME_UNCERTAIN)
            storage->history = finished->step->history;
        fail_set_up(finished);
        return;
    }
    storage->history.state = FORMAT_MADE;
    storage->size = storage->fitted = finished->result->contents.size;
    finished->volume->verdict = VERDICT_MOUNT;
    if (finished->step->forced)
        finished->volume->operation = OPERATION_NONE;
    EMIT(finished, "formatted", "formatted as %s", filesystem_names[finished->step->spec->fs]);
}

static void record_size(const Completion *finished)
{
    const Storage *known = finished->volume->storage;
    uint64_t size = finished->result->size;

    if (size == 0 && known->size == 0 && spec_has(finished->step->spec, TRAIT_EXPAND))
        size = finished->step->size;
    if (size == 0 || (size == known->size && known->fitted != 0))
        return;

    Storage *storage = edit_storage(finished);
    storage->size = size;
    if (storage->fitted == 0 || storage->fitted > size)
        storage->fitted = size;
}

/* The journal may know another filesystem than the one that is on the device now. */
static void record_filesystem_size(const Completion *finished)
{
    const StepResult *result = finished->result;
    uint64_t size = MIN(result->fs_size, result->size);
    uint64_t fitted = finished->volume->storage->fitted;

    if (result->fs_is_short ? fitted != size : fitted < size)
        edit_storage(finished)->fitted = size;
}

static void finish_stage(const Completion *finished)
{
    Volume *volume = finished->volume;

    /* Drop KEY_PATH: `staged.path` repeats it, and most such volumes then need no facts at all. */
    if (finished->done && finished->result->staged.existing &&
        json_object_del(finished->result->facts, KEY_PATH) == 0 &&
        json_object_size(finished->result->facts) == 0)
        replace_json(&finished->result->facts, NULL);
    finish_layer_up(finished, LAYER_STAGE);
    if (!finished->done)
        return;
    staged_copy(&volume->staged, &finished->result->staged);
    failure_clear(&volume->failures[BACK_OFF_UP]);
    volume->missing = false;
    volume->health = HEALTH_HEALTHY;
    /* Check health: mounts that stayed meanwhile may still show what was at the path before. */
    if (volume->staged.existing && volume->held > 0)
        volume->measure = MEASURE_QUICK;
    record_size(finished);
    record_filesystem_size(finished);
    if (volume->storage->history.state == FORMAT_MADE && !spec_is_read_only(finished->step->spec))
        edit_storage(finished)->history.state = FORMAT_SEEN;
    if (!volume->staged.existing)
        EMIT(finished, "staged", "staged at %s", volume->staged.path);
}

static void finish_layer_down(const Completion *finished)
{
    Volume *volume = finished->volume;
    Layer layer = LAYER_STAGE - (finished->step->kind - STEP_UNSTAGE);

    require_reopen(finished);
    if (!finished->done) {
        volume->rolling_back = false;
        back_off(finished);
        return;
    }
    set_layer(finished, layer, STATE_NONE);
    failure_clear(&volume->failures[BACK_OFF_DOWN]);
    if (layer == LAYER_STAGE) {
        if (volume->staged.path != NULL && !volume->staged.existing)
            EMIT(finished, "unstaged", "unstaged");
        staged_copy(&volume->staged, &(Staged){0});
    } else if (layer == LAYER_ATTACH) {
        EMIT(finished, "detached", "detached");
    }
}

/*
 * Lets the mount make `missing` folders. It also shares the folders above that other mounts made,
 * so that whichever mount leaves last removes them.
 */
static void allow_folders(Mount *mount, unsigned missing)
{
    const PathNode *node = mount->had_at.node;
    unsigned made = 0;

    while (node != NULL && (made < missing || (node->makers > 0 && node->targets.length == 0))) {
        node = node->parent;
        made++;
    }
    path_use_set_made(&mount->had_at, made);
}

static void note_point(World *world, Mount *mount, PointContents point)
{
    if (mount->point == point)
        return;
    mount->point = point;
    world_mark_unsaved(world, TABLE_MOUNT, mount->key);

    g_autofree char *warning = explain_hidden_files(mount);
    if (warning != NULL)
        world_emit(world, KIND_WORKLOAD, mount->workload->name, "hidden", true, "%s", warning);
}

static void finish_publish(const Completion *finished)
{
    Mount *mount = finished->step->mount;
    StepState state = state_after_set_up(finished);

    if (finished->result->missing_folders > 0)
        allow_folders(mount, finished->result->missing_folders);
    mount_set_have(finished->world, mount,
                   state != STATE_NONE || mount->had_at.made > 0 ? finished->step->target : NULL,
                   state);
    if (finished->done) {
        mount->id = finished->result->mount_id;
        failure_clear(&mount->failure);
        world_emit(finished->world, KIND_WORKLOAD, mount->workload->name, "mounted", false,
                   "mount \"%s\": volume \"%s\" is at %s", mount->name, finished->volume->name,
                   mount->have->path);
        mount->point = POINT_UNKNOWN; /* each new mount that hides files has an event */
        note_point(finished->world, mount, finished->result->point);
    } else if (finished->result->missing_folders == 0) {
        back_off(finished);
    }
}

static void finish_regroup(const Completion *finished)
{
    Mount *mount = finished->step->mount;

    if (finished->done)
        mount_set_have(finished->world, mount, finished->step->target, STATE_DONE);
    if (finished->done || mount_target_equal(mount->want, mount->have))
        failure_clear(&mount->failure);
    else
        back_off(finished);
}

static void finish_unpublish(const Completion *finished)
{
    Mount *mount = finished->step->mount;

    if (!finished->done) {
        /*
         * Check health, since a busy mount may be forced off once its server is known to be dead.
         */
        if (finished->volume->active != NULL && spec_has(finished->volume->active, TRAIT_NETWORK))
            finished->volume->measure = MEASURE_QUICK;
        back_off(finished);
        return;
    }
    if (finished->step->before != STATE_NONE)
        world_emit(finished->world, KIND_WORKLOAD, mount->workload->name, "unmounted", false,
                   "mount \"%s\": volume \"%s\" has left %s", mount->name, finished->volume->name,
                   mount->have->path);
    mount_set_have(finished->world, mount, NULL, STATE_NONE);
    mount->point = POINT_UNKNOWN;
    failure_clear(&mount->failure);
}

static bool ends_with_umount(const Spec *workload)
{
    return workload != NULL && workload->origin == ORIGIN_HOLDER &&
           ((const MountSpec *)workload->mounts->pdata[0])->at != NULL;
}

static void note_presence(const Completion *finished, const MountCheck *check)
{
    static const char *const findings[] = {
        [PRESENCE_GONE] = "was unmounted by something else",
        [PRESENCE_COVERED] = "is covered by another's mount",
        [PRESENCE_ALTERED] = "was moved, made writable, or has lost its sub_path",
    };
    Mount *mount = check->mount;

    if (check->presence == PRESENCE_THERE && mount->id.number != check->id.number) {
        mount->id = check->id;
        world_mark_unsaved(finished->world, TABLE_MOUNT, mount->key);
    }
    if (mount->state != STATE_DONE || check->presence == PRESENCE_THERE ||
        check->presence == PRESENCE_UNKNOWN)
        return;

    bool gone = check->presence == PRESENCE_GONE;
    if (gone && ends_with_umount(mount->workload->spec)) {
        world_emit(finished->world, KIND_WORKLOAD, mount->workload->name, "unmounted", false,
                   "%s was unmounted, which ends this hold", mount->have->path);
        mount_set_have(finished->world, mount, check->target, STATE_NONE);
        desired_end_holders(finished->world, mount->workload->name);
        return;
    }
    world_emit(finished->world, KIND_WORKLOAD, mount->workload->name, "drift", true,
               "mount \"%s\": %s %s", mount->name, mount->have->path, findings[check->presence]);
    mount_set_have(finished->world, mount, check->target, gone ? STATE_NONE : STATE_UNCERTAIN);
}

static void finish_verify(const Completion *finished)
{
    Volume *volume = finished->volume;
    Presence presence = finished->result->presence;

    if (volume->needs_verify == VERIFY_AFTER_RESTART)
        volume->needs_verify = volume->verify_again ? VERIFY_AFTER_DRIFT : VERIFY_NOT_NEEDED;
    volume->verify_again = false;
    if (volume->health == HEALTH_HUNG)
        volume->measure = MEASURE_QUICK;
    if (!volume_is_staged(volume)) {
        require_reopen(finished);
    } else if (presence == PRESENCE_GONE || presence == PRESENCE_COVERED) {
        if (!volume->staged.existing)
            world_emit(finished->world, KIND_VOLUME, volume->name, "drift", true,
                       "it is no longer what is mounted at %s", volume->staged.path);
        lose_stage(finished);
    } else if (presence == PRESENCE_THERE) {
        volume->staged.root = finished->result->mount_id;
        volume->health = volume->health == HEALTH_UNKNOWN ? HEALTH_HEALTHY : volume->health;
    }
    FOR_EACH(const MountCheck, check, finished->step->checks)
        note_presence(finished, check);
    volume_wake_mounts(finished->world, volume);
}

static void finish_check_idle(const Completion *finished)
{
    if (finished->done)
        finished->volume->operation = OPERATION_REMOUNT;
    else
        operation_abandon(finished->volume, finished->result->error->message);
}

/* The kernel says only "Invalid argument" of a size that it will never grow to. */
static void explain_failed_growth(const Completion *finished)
{
    g_autofree char *cause = why_cannot_grow(
        finished->step->spec, finished->volume->storage->fitted, finished->result->size);

    if (cause == NULL)
        return;
    g_clear_error(&finished->result->error);
    error_set(&finished->result->error, REASON_INVALID, "%s", cause);
}

static void finish_growth(const Completion *finished)
{
    if (!finished->done) {
        if (finished->step->kind == STEP_GROW)
            explain_failed_growth(finished);
        back_off(finished);
        return;
    }

    Storage *storage = edit_storage(finished);
    g_autofree char *size = size_format(finished->result->size);
    if (finished->step->kind == STEP_GROW)
        storage->fitted = finished->result->size;
    else if (storage->fitted == 0)
        storage->fitted = storage->size;
    storage->size = finished->result->size;
    failure_clear(&finished->volume->failures[BACK_OFF_GROW]);
    if (finished->step->kind == STEP_GROW)
        EMIT(finished, "grown", "grown to %s", size);
    else
        EMIT(finished, "expanded", "its storage is now %s", size);
}

static void set_health(World *world, Volume *volume, Health health, const char *message)
{
    if (health != volume->health && volume->health != HEALTH_UNKNOWN)
        world_emit(world, KIND_VOLUME, volume->name, "health", health != HEALTH_HEALTHY, "%s%s%s",
                   health_name(health), message != NULL ? ": " : "",
                   message != NULL ? message : "");
    volume->health = health;
    g_free(volume->health_message);
    volume->health_message = g_strdup(message);
}

static void finish_measure(const Completion *finished)
{
    Volume *volume = finished->volume;
    const StepResult *result = finished->result;

    if (result->usage.known) {
        volume->usage = result->usage;
        volume->usage_expires =
            finished->now + MIN((finished->now - finished->step->started) * USAGE_KEEP_FACTOR,
                                (int64_t)USAGE_KEEP_MOST_S * G_USEC_PER_SEC);
    }
    if (result->health == HEALTH_UNKNOWN)
        return;
    set_health(finished->world, volume, result->health, result->health_message);
    if (result->health != HEALTH_STALE)
        return;
    volume->replacing = true;
    FOR_EACH_LINK(Mount, mount, &volume->mounts) {
        mount->was_stale = mount->was_stale || mount->state != STATE_NONE;
        if (mount->state != STATE_NONE)
            world_emit(finished->world, KIND_WORKLOAD, mount->workload->name, "stale", true,
                       "mount \"%s\" is stale and is being replaced; restart what uses it",
                       mount->name);
    }
    volume_wake_mounts(finished->world, volume);
}

static void finish_provision(const Completion *finished)
{
    Volume *volume = finished->volume;
    StepResult *result = finished->result;

    world_mark_unsaved(finished->world, TABLE_STATE, volume->name);
    if (finished->done &&
        desired_provisioned(finished->world, volume, result->provisioned, &result->error)) {
        bool adopted = result->existed && finished->step->before == STATE_NONE;
        bool own = !spec_is_shared(finished->step->spec);

        volume->provision = own ? STATE_NONE : STATE_UNCERTAIN;
        if (own && result->size != 0 && spec_has(volume->spec, TRAIT_EXPAND))
            edit_storage(finished)->size = result->size;
        EMIT(finished, adopted ? "adopted" : "provisioned", "%s",
             adopted ? "adopted the storage of that name, with its data" : "provisioned");
        return;
    }
    volume->provision = finished->done ? STATE_NONE : state_after_set_up(finished);
    finished->world->rebind = true;
    back_off(finished);
}

static void finish_reclaim(const Completion *finished)
{
    bool deleted = finished->step->kind == STEP_DELETE;

    if (!finished->done) {
        back_off(finished);
        return;
    }
    if (deleted)
        world_forget(finished->world, finished->volume->storage);
    else
        edit_storage(finished)->history = (FormatHistory){0};
    EMIT(finished, deleted ? "deleted" : "recycled", "%s",
         deleted ? "deleted, with its data" : "emptied, and available again");
    if (spec_is_shared(finished->step->spec))
        finished->volume->cluster.unshared = finished->step->kind;
    else
        desired_reclaimed(finished->world, finished->volume, deleted);
}

static void (*const finishers[STEP_KIND_COUNT])(const Completion *finished) = {
    [STEP_VERIFY] = finish_verify,         [STEP_PROVISION] = finish_provision,
    [STEP_ATTACH] = finish_attach,         [STEP_OPEN] = finish_open,
    [STEP_PROBE] = finish_probe,           [STEP_FORMAT] = finish_format,
    [STEP_STAGE] = finish_stage,           [STEP_PUBLISH] = finish_publish,
    [STEP_REGROUP] = finish_regroup,       [STEP_EXPAND] = finish_growth,
    [STEP_GROW] = finish_growth,           [STEP_MEASURE] = finish_measure,
    [STEP_CHECK_IDLE] = finish_check_idle, [STEP_UNPUBLISH] = finish_unpublish,
    [STEP_UNSTAGE] = finish_layer_down,    [STEP_CLOSE] = finish_layer_down,
    [STEP_DETACH] = finish_layer_down,     [STEP_RECYCLE] = finish_reclaim,
    [STEP_DELETE] = finish_reclaim,
};

void transition_finish(World *world, Step *step, int64_t now)
{
    Volume *volume = step->volume;
    Mount *mount = step->mount;
    Operation operation = volume->operation;
    Completion finished = {world, volume, step, &step->result, step->result.outcome == OUTCOME_DONE,
                           now};

    volume->running = NULL;
    if (step->result.memory != NULL && volume->storage != NULL)
        save_memory(&finished);
    finishers[step->kind](&finished);
    FOR_EACH(const MountCheck, check, step->checks)
        note_point(world, check->mount, check->point);
    if (step->result.source_lost && mount != NULL) {
        lose_stage(&finished);
        if (mount->failure.count == 1)
            mount->failure.retry_at = now;
    }
    if (mount != NULL) {
        mount->clearing = false;
        mount_changed(world, mount);
    }
    /* This comes late because it frees unused mounts, and the step's mount may be one of them. */
    if (volume->operation != operation)
        volume_wake_mounts(world, volume);
    volume_changed(world, volume);
    volume_requeue_first(world, volume);
    step_free(step);
}

void transition_overdue(World *world, const Step *step, const char *message)
{
    if (step->kind == STEP_MEASURE || step->kind == STEP_VERIFY)
        set_health(world, step->volume, HEALTH_HUNG, message);
    else
        note_failure(world, step, message);
}
