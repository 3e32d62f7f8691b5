/* SPDX-License-Identifier: MIT */
/* The second half of the ledger: what a step's result changes. */
#include "plan/transitions.h"

#include "base/each.h"
#include "base/units.h"
#include "model/feasible.h"
#include "plan/condition.h"
#include "plan/desired.h"
#include "plan/explain.h"
#include "plan/world.h"

#include <string.h>

/* A walk's figures are kept twenty times as long as it took, up to a minute. */
enum { USAGE_KEEP_FACTOR = 20, USAGE_KEEP_MOST_S = 60 };

typedef struct Entry {
    World *world;
    Volume *volume;
    Step *step;
    StepResult *result;
    bool done;
    int64_t now;
} Entry;

#define TELL(entry, type, ...)                                                                     \
    world_emit((entry)->world, KIND_VOLUME, (entry)->volume->name, type, false, __VA_ARGS__)

static Failure *failure_of(const Step *step)
{
    Failure *failures = step->volume->failures;

    if (step->mount != NULL)
        return &step->mount->failure;
    if (step->kind == STEP_PROVISION || step->kind >= STEP_RECYCLE)
        return &failures[BACK_OFF_LIFE];
    if (step->kind == STEP_EXPAND || step->kind == STEP_GROW)
        return &failures[BACK_OFF_GROW];
    return &failures[step->kind >= STEP_UNSTAGE ? BACK_OFF_DOWN : BACK_OFF_UP];
}

/* The same failure is told once, however often it is tried. */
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

static void abandon_operation(const Entry *entry)
{
    Volume *volume = entry->volume;

    volume->operation = OPERATION_NONE;
    g_free(volume->operation_error);
    volume->operation_error = g_strdup(entry->result->error->message);
}

static void back_off(const Entry *entry)
{
    Failure *failure = failure_of(entry->step);
    uint64_t wait_ms = back_off_ms(failure->count);
    double jitter = g_rand_double_range(entry->world->random, 0.8, 1.0);

    note_failure(entry->world, entry->step, entry->result->error->message);
    failure->count++;
    failure->retry_at = entry->now + (int64_t)((double)wait_ms * 1000 * jitter);
    if (entry->volume->operation != OPERATION_NONE) {
        /* A step that began before the order to format was given says nothing about that. */
        if (entry->volume->operation != OPERATION_FORMAT || entry->step->forced)
            abandon_operation(entry);
        failure->retry_at = entry->now;
    }
}

/* A failure that left nothing behind does not settle what an earlier try may have left. */
static StepState state_after_set_up(const Entry *entry)
{
    if (entry->done)
        return STATE_DONE;
    return entry->result->outcome == OUTCOME_UNCERTAIN ? STATE_UNCERTAIN : entry->step->before;
}

static void set_layer(const Entry *entry, Layer layer, StepState state)
{
    entry->volume->layers[layer] = state;
    if (state == STATE_NONE)
        replace_json(&entry->volume->facts[layer], NULL);
    world_mark_unsaved(entry->world, TABLE_STATE, entry->volume->name);
}

/* A device's number may have passed to another disk, so it is opened again before each use. */
static void distrust_device(const Entry *entry)
{
    if (entry->volume->layers[LAYER_OPEN] == STATE_DONE)
        set_layer(entry, LAYER_OPEN, STATE_UNCERTAIN);
    entry->volume->verdict = VERDICT_NONE;
}

static void lose_stage(const Entry *entry)
{
    set_layer(entry, LAYER_STAGE, STATE_UNCERTAIN);
    distrust_device(entry);
}

static Storage *edit_storage(const Entry *entry)
{
    world_mark_unsaved(entry->world, TABLE_STORAGE, entry->volume->storage->key);
    return entry->volume->storage;
}

static void keep_memory(const Entry *entry)
{
    g_autoptr(json_t) memory =
        memory_changed(entry->volume->storage->memory, entry->result->memory);

    if (!json_equal(memory, entry->volume->storage->memory))
        replace_json(&edit_storage(entry)->memory, g_steal_pointer(&memory));
}

static void fail_set_up(const Entry *entry)
{
    Volume *volume = entry->volume;

    distrust_device(entry);
    volume->rolling_back =
        (entry->result->outcome == OUTCOME_FAILED || entry->result->must_close) &&
        volume->held == 0;
    volume->missing = error_reason(entry->result->error) == REASON_NOT_FOUND;
    back_off(entry);
}

static void finish_layer_up(const Entry *entry, Layer layer)
{
    set_layer(entry, layer, state_after_set_up(entry));
    if (entry->done)
        replace_json(&entry->volume->facts[layer], g_steal_pointer(&entry->result->facts));
    else
        fail_set_up(entry);
}

static void finish_attach(const Entry *entry)
{
    finish_layer_up(entry, LAYER_ATTACH);
}

static void finish_open(const Entry *entry)
{
    const char *device = get_text(entry->result->facts, "berth.device");

    if (entry->done && device != NULL && entry->volume->failures[BACK_OFF_UP].count == 0)
        TELL(entry, "opened", "opened as %s", device);
    finish_layer_up(entry, LAYER_OPEN);
}

static void finish_probe(const Entry *entry)
{
    const FormatHistory *history = &entry->volume->storage->history;
    const char *uuid = entry->result->contents.uuid;

    if (!entry->done) {
        fail_set_up(entry);
        return;
    }
    entry->volume->verdict = entry->result->verdict;
    if (entry->result->verdict != VERDICT_MOUNT ||
        (history->state >= FORMAT_MADE && strcmp(history->uuid, uuid) == 0))
        return;
    if (history->state >= FORMAT_MADE && history->uuid[0] != '\0')
        world_emit(entry->world, KIND_VOLUME, entry->volume->name, "replaced", true,
                   "its filesystem is now %s, and was %s", uuid, history->uuid);

    Storage *storage = edit_storage(entry);
    storage->history = (FormatHistory){.state = FORMAT_SEEN};
    g_strlcpy(storage->history.uuid, uuid, sizeof storage->history.uuid);
}

static void finish_format(const Entry *entry)
{
    Storage *storage = edit_storage(entry);

    if (!entry->done) {
        if (entry->result->outcome != OUTCOME_UNCERTAIN)
            storage->history = entry->step->history;
        fail_set_up(entry);
        return;
    }
    storage->history.state = FORMAT_MADE;
    storage->size = storage->fitted = entry->result->contents.size;
    entry->volume->verdict = VERDICT_MOUNT;
    if (entry->step->forced)
        entry->volume->operation = OPERATION_NONE;
    TELL(entry, "formatted", "formatted as %s", filesystem_names[entry->step->spec->fs]);
}

static void learn_size(const Entry *entry)
{
    const Storage *known = entry->volume->storage;
    uint64_t size = entry->result->size;

    if (size == 0 && known->size == 0 && spec_has(entry->step->spec, TRAIT_EXPAND))
        size = entry->step->size;
    if (size == 0 || (size == known->size && known->fitted != 0))
        return;

    Storage *storage = edit_storage(entry);
    storage->size = size;
    if (storage->fitted == 0 || storage->fitted > size)
        storage->fitted = size;
}

/* The journal may know another filesystem than the one that is on the device now. */
static void learn_filesystem_size(const Entry *entry)
{
    const StepResult *result = entry->result;
    uint64_t size = MIN(result->fs_size, result->size);
    uint64_t fitted = entry->volume->storage->fitted;

    if (result->fs_is_short ? fitted != size : fitted < size)
        edit_storage(entry)->fitted = size;
}

static void finish_stage(const Entry *entry)
{
    Volume *volume = entry->volume;

    /* The staged path has it, and most volumes of that kind have no other fact. */
    if (entry->done && entry->result->staged.existing &&
        json_object_del(entry->result->facts, KEY_PATH) == 0 &&
        json_object_size(entry->result->facts) == 0)
        replace_json(&entry->result->facts, NULL);
    finish_layer_up(entry, LAYER_STAGE);
    if (!entry->done)
        return;
    staged_copy(&volume->staged, &entry->result->staged);
    failure_clear(&volume->failures[BACK_OFF_UP]);
    volume->missing = false;
    volume->health = HEALTH_HEALTHY;
    /* Mounts that stayed meanwhile may show what was at the path before. */
    if (volume->staged.existing && volume->held > 0)
        volume->measure = MEASURE_QUICK;
    learn_size(entry);
    learn_filesystem_size(entry);
    if (volume->storage->history.state == FORMAT_MADE && !spec_is_read_only(entry->step->spec))
        edit_storage(entry)->history.state = FORMAT_SEEN;
    if (!volume->staged.existing)
        TELL(entry, "staged", "staged at %s", volume->staged.path);
}

static void finish_layer_down(const Entry *entry)
{
    Volume *volume = entry->volume;
    Layer layer = LAYER_STAGE - (entry->step->kind - STEP_UNSTAGE);

    distrust_device(entry);
    if (!entry->done) {
        volume->rolling_back = false;
        back_off(entry);
        return;
    }
    set_layer(entry, layer, STATE_NONE);
    failure_clear(&volume->failures[BACK_OFF_DOWN]);
    if (layer == LAYER_STAGE) {
        if (volume->staged.path != NULL && !volume->staged.existing)
            TELL(entry, "unstaged", "unstaged");
        staged_copy(&volume->staged, &(Staged){0});
    } else if (layer == LAYER_ATTACH) {
        TELL(entry, "detached", "detached");
    }
}

/* The folders above that another mount made are this one's to remove too, if it leaves last. */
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

static void finish_publish(const Entry *entry)
{
    Mount *mount = entry->step->mount;
    StepState state = state_after_set_up(entry);

    if (entry->result->missing_folders > 0)
        allow_folders(mount, entry->result->missing_folders);
    mount_set_have(entry->world, mount,
                   state != STATE_NONE || mount->had_at.made > 0 ? entry->step->target : NULL,
                   state);
    if (entry->done) {
        mount->id = entry->result->mount_id;
        failure_clear(&mount->failure);
        world_emit(entry->world, KIND_WORKLOAD, mount->workload->name, "mounted", false,
                   "mount \"%s\": volume \"%s\" is at %s", mount->name, entry->volume->name,
                   mount->have->path);
        mount->point = POINT_UNKNOWN; /* each new mount that hides files has an event */
        note_point(entry->world, mount, entry->result->point);
    } else if (entry->result->missing_folders == 0) {
        back_off(entry);
    }
}

static void finish_regroup(const Entry *entry)
{
    Mount *mount = entry->step->mount;

    if (entry->done)
        mount_set_have(entry->world, mount, entry->step->target, STATE_DONE);
    if (entry->done || mount_target_equal(mount->want, mount->have))
        failure_clear(&mount->failure);
    else
        back_off(entry);
}

static void finish_unpublish(const Entry *entry)
{
    Mount *mount = entry->step->mount;

    if (!entry->done) {
        /* A busy mount may be forced off once its server is known to be dead. */
        if (entry->volume->active != NULL && spec_has(entry->volume->active, TRAIT_NETWORK))
            entry->volume->measure = MEASURE_QUICK;
        back_off(entry);
        return;
    }
    if (entry->step->before != STATE_NONE)
        world_emit(entry->world, KIND_WORKLOAD, mount->workload->name, "unmounted", false,
                   "mount \"%s\": volume \"%s\" has left %s", mount->name, entry->volume->name,
                   mount->have->path);
    mount_set_have(entry->world, mount, NULL, STATE_NONE);
    mount->point = POINT_UNKNOWN;
    failure_clear(&mount->failure);
}

static bool ends_with_umount(const Spec *workload)
{
    return workload != NULL && workload->origin == ORIGIN_HOLDER &&
           ((const MountSpec *)workload->mounts->pdata[0])->at != NULL;
}

static void note_presence(const Entry *entry, const MountCheck *check)
{
    static const char *const findings[] = {
        [PRESENCE_GONE] = "was unmounted by something else",
        [PRESENCE_COVERED] = "is covered by another's mount",
        [PRESENCE_ALTERED] = "was moved, made writable, or has lost its sub_path",
    };
    Mount *mount = check->mount;

    if (check->presence == PRESENCE_THERE && mount->id.number != check->id.number) {
        mount->id = check->id;
        world_mark_unsaved(entry->world, TABLE_MOUNT, mount->key);
    }
    if (mount->state != STATE_DONE || check->presence == PRESENCE_THERE ||
        check->presence == PRESENCE_UNKNOWN)
        return;

    bool gone = check->presence == PRESENCE_GONE;
    if (gone && ends_with_umount(mount->workload->spec)) {
        world_emit(entry->world, KIND_WORKLOAD, mount->workload->name, "unmounted", false,
                   "%s was unmounted, which ends this hold", mount->have->path);
        mount_set_have(entry->world, mount, check->target, STATE_NONE);
        desired_end_holders(entry->world, mount->workload->name);
        return;
    }
    world_emit(entry->world, KIND_WORKLOAD, mount->workload->name, "drift", true,
               "mount \"%s\": %s %s", mount->name, mount->have->path, findings[check->presence]);
    mount_set_have(entry->world, mount, check->target, gone ? STATE_NONE : STATE_UNCERTAIN);
}

static void finish_verify(const Entry *entry)
{
    Volume *volume = entry->volume;
    Presence presence = entry->result->presence;

    if (volume->needs_verify == VERIFY_AFTER_RESTART)
        volume->needs_verify = volume->look_again ? VERIFY_AFTER_DRIFT : VERIFY_NOT_NEEDED;
    volume->look_again = false;
    if (volume->health == HEALTH_HUNG)
        volume->measure = MEASURE_QUICK;
    if (!volume_is_staged(volume)) {
        distrust_device(entry);
    } else if (presence == PRESENCE_GONE || presence == PRESENCE_COVERED) {
        if (!volume->staged.existing)
            world_emit(entry->world, KIND_VOLUME, volume->name, "drift", true,
                       "it is no longer what is mounted at %s", volume->staged.path);
        lose_stage(entry);
    } else if (presence == PRESENCE_THERE) {
        volume->staged.root = entry->result->mount_id;
        volume->health = volume->health == HEALTH_UNKNOWN ? HEALTH_HEALTHY : volume->health;
    }
    FOR_EACH(const MountCheck, check, entry->step->checks)
        note_presence(entry, check);
    volume_wake_mounts(entry->world, volume);
}

static void finish_check_idle(const Entry *entry)
{
    if (entry->done)
        entry->volume->operation = OPERATION_REMOUNT;
    else
        abandon_operation(entry);
}

/* The kernel says only "Invalid argument" of a size that it will never grow to. */
static void explain_failed_growth(const Entry *entry)
{
    g_autofree char *cause =
        why_cannot_grow(entry->step->spec, entry->volume->storage->fitted, entry->result->size);

    if (cause == NULL)
        return;
    g_clear_error(&entry->result->error);
    error_set(&entry->result->error, REASON_INVALID, "%s", cause);
}

static void finish_growth(const Entry *entry)
{
    if (!entry->done) {
        if (entry->step->kind == STEP_GROW)
            explain_failed_growth(entry);
        back_off(entry);
        return;
    }

    Storage *storage = edit_storage(entry);
    g_autofree char *size = size_format(entry->result->size);
    if (entry->step->kind == STEP_GROW)
        storage->fitted = entry->result->size;
    else if (storage->fitted == 0)
        storage->fitted = storage->size;
    storage->size = entry->result->size;
    failure_clear(&entry->volume->failures[BACK_OFF_GROW]);
    if (entry->step->kind == STEP_GROW)
        TELL(entry, "grown", "grown to %s", size);
    else
        TELL(entry, "expanded", "its storage is now %s", size);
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

static void finish_measure(const Entry *entry)
{
    Volume *volume = entry->volume;
    const StepResult *result = entry->result;

    if (result->usage.known) {
        volume->usage = result->usage;
        volume->usage_expires =
            entry->now + MIN((entry->now - entry->step->started) * USAGE_KEEP_FACTOR,
                             (int64_t)USAGE_KEEP_MOST_S * G_USEC_PER_SEC);
    }
    if (result->health == HEALTH_UNKNOWN)
        return;
    set_health(entry->world, volume, result->health, result->health_message);
    if (result->health != HEALTH_STALE)
        return;
    volume->replacing = true;
    FOR_EACH_LINK(Mount, mount, &volume->mounts) {
        mount->was_stale = mount->was_stale || mount->state != STATE_NONE;
        if (mount->state != STATE_NONE)
            world_emit(entry->world, KIND_WORKLOAD, mount->workload->name, "stale", true,
                       "mount \"%s\" is stale and is being replaced; restart what uses it",
                       mount->name);
    }
    volume_wake_mounts(entry->world, volume);
}

static void finish_provision(const Entry *entry)
{
    Volume *volume = entry->volume;
    StepResult *result = entry->result;

    world_mark_unsaved(entry->world, TABLE_STATE, volume->name);
    if (entry->done &&
        desired_provisioned(entry->world, volume, result->provisioned, &result->error)) {
        bool adopted = result->existed && entry->step->before == STATE_NONE;
        bool own = !spec_is_shared(entry->step->spec);

        volume->provision = own ? STATE_NONE : STATE_UNCERTAIN;
        if (own && result->size != 0 && spec_has(volume->spec, TRAIT_EXPAND))
            edit_storage(entry)->size = result->size;
        TELL(entry, adopted ? "adopted" : "provisioned", "%s",
             adopted ? "adopted the storage of that name, with its data" : "provisioned");
        return;
    }
    volume->provision = entry->done ? STATE_NONE : state_after_set_up(entry);
    entry->world->rebind = true;
    back_off(entry);
}

static void finish_reclaim(const Entry *entry)
{
    bool deleted = entry->step->kind == STEP_DELETE;

    if (!entry->done) {
        back_off(entry);
        return;
    }
    if (deleted)
        world_forget(entry->world, entry->volume->storage);
    else
        edit_storage(entry)->history = (FormatHistory){0};
    TELL(entry, deleted ? "deleted" : "recycled", "%s",
         deleted ? "deleted, with its data" : "emptied, and available again");
    if (spec_is_shared(entry->step->spec))
        entry->volume->cluster.unshared = entry->step->kind;
    else
        desired_reclaimed(entry->world, entry->volume, deleted);
}

static void (*const finishers[STEP_KIND_COUNT])(const Entry *entry) = {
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
    Entry entry = {world, volume, step, &step->result, step->result.outcome == OUTCOME_DONE, now};

    volume->running = NULL;
    if (step->result.memory != NULL && volume->storage != NULL)
        keep_memory(&entry);
    finishers[step->kind](&entry);
    FOR_EACH(const MountCheck, check, step->checks)
        note_point(world, check->mount, check->point);
    if (step->result.source_lost && mount != NULL) {
        lose_stage(&entry);
        if (mount->failure.count == 1)
            mount->failure.retry_at = now;
    }
    if (mount != NULL) {
        mount->clearing = false;
        mount_changed(world, mount);
    }
    /* Not before now, as it frees the slots that are spent, and the step's may be one. */
    if (volume->operation != operation)
        volume_wake_mounts(world, volume);
    volume_changed(world, volume);
    volume_hurry(world, volume);
    step_free(step);
}

void transition_overdue(World *world, const Step *step, const char *message)
{
    if (step->kind == STEP_MEASURE || step->kind == STEP_VERIFY)
        set_health(world, step->volume, HEALTH_HUNG, message);
    else
        note_failure(world, step, message);
}
