/* SPDX-License-Identifier: MIT */
/* The second half of the ledger: what a step's result changes. */
#include "plan/ledger.h"

#include "model/each.h"
#include "model/feasible.h"
#include "model/units.h"
#include "plan/condition.h"
#include "plan/desire.h"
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

    if (step->slot != NULL)
        return &step->slot->failure;
    if (step->kind == STEP_PROVISION || step->kind >= STEP_RECYCLE)
        return &failures[TRACK_LIFE];
    if (step->kind == STEP_EXPAND || step->kind == STEP_GROW)
        return &failures[TRACK_GROW];
    return &failures[step->kind >= STEP_UNSTAGE ? TRACK_DOWN : TRACK_UP];
}

/* The same failure is told once, however often it is tried. */
static void note_failure(World *world, const Step *step, const char *message)
{
    Failure *failure = failure_of(step);

    if (g_strcmp0(failure->message, message) == 0)
        return;
    if (step->slot != NULL)
        world_emit(world, KIND_WORKLOAD, step->slot->workload->name, "failed", true,
                   "mount \"%s\": %s", step->slot->name, message);
    else
        world_emit(world, KIND_VOLUME, step->volume->name, "failed", true, "%s failed: %s",
                   step_names[step->kind], message);
    g_free(failure->message);
    failure->message = g_strdup(message);
}

static void abandon_errand(const Entry *entry)
{
    Volume *volume = entry->volume;

    volume->errand = ERRAND_NONE;
    g_free(volume->errand_error);
    volume->errand_error = g_strdup(entry->result->error->message);
}

static void back_off(const Entry *entry)
{
    Failure *failure = failure_of(entry->step);
    uint64_t wait_ms = back_off_ms(failure->count);
    double jitter = g_rand_double_range(entry->world->random, 0.8, 1.0);

    note_failure(entry->world, entry->step, entry->result->error->message);
    failure->count++;
    failure->retry_at = entry->now + (int64_t)((double)wait_ms * 1000 * jitter);
    if (entry->volume->errand != ERRAND_NONE) {
        /* A step that began before the order to format was given says nothing about that. */
        if (entry->volume->errand != ERRAND_FORMAT || entry->step->forced)
            abandon_errand(entry);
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

static void set_level(const Entry *entry, Level level, StepState state)
{
    entry->volume->levels[level] = state;
    if (state == STATE_NONE)
        replace_json(&entry->volume->facts[level], NULL);
    world_mark_unsaved(entry->world, TABLE_STATE, entry->volume->name);
}

/* A device's number may have passed to another disk, so it is opened again before each use. */
static void distrust_device(const Entry *entry)
{
    if (entry->volume->levels[LEVEL_OPEN] == STATE_DONE)
        set_level(entry, LEVEL_OPEN, STATE_UNCERTAIN);
    entry->volume->verdict = VERDICT_NONE;
}

static void lose_stage(const Entry *entry)
{
    set_level(entry, LEVEL_STAGE, STATE_UNCERTAIN);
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

static void finish_level_up(const Entry *entry, Level level)
{
    set_level(entry, level, state_after_set_up(entry));
    if (entry->done)
        replace_json(&entry->volume->facts[level], g_steal_pointer(&entry->result->facts));
    else
        fail_set_up(entry);
}

static void finish_attach(const Entry *entry)
{
    finish_level_up(entry, LEVEL_ATTACH);
}

static void finish_open(const Entry *entry)
{
    const char *device = get_text(entry->result->facts, "berth.device");

    if (entry->done && device != NULL && entry->volume->failures[TRACK_UP].count == 0)
        TELL(entry, "opened", "opened as %s", device);
    finish_level_up(entry, LEVEL_OPEN);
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
        entry->volume->errand = ERRAND_NONE;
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
    finish_level_up(entry, LEVEL_STAGE);
    if (!entry->done)
        return;
    staged_copy(&volume->staged, &entry->result->staged);
    failure_clear(&volume->failures[TRACK_UP]);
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

static void finish_level_down(const Entry *entry)
{
    Volume *volume = entry->volume;
    Level level = LEVEL_STAGE - (entry->step->kind - STEP_UNSTAGE);

    distrust_device(entry);
    if (!entry->done) {
        volume->rolling_back = false;
        back_off(entry);
        return;
    }
    set_level(entry, level, STATE_NONE);
    failure_clear(&volume->failures[TRACK_DOWN]);
    if (level == LEVEL_STAGE) {
        if (volume->staged.path != NULL && !volume->staged.existing)
            TELL(entry, "unstaged", "unstaged");
        staged_copy(&volume->staged, &(Staged){0});
    } else if (level == LEVEL_ATTACH) {
        TELL(entry, "detached", "detached");
    }
}

/* The folders above that another mount made are this one's to remove too, if it leaves last. */
static void allow_folders(Slot *slot, unsigned missing)
{
    const PathNode *node = slot->had_at.node;
    unsigned made = 0;

    while (node != NULL && (made < missing || (node->makers > 0 && node->targets.length == 0))) {
        node = node->parent;
        made++;
    }
    path_use_set_made(&slot->had_at, made);
}

static void note_point(World *world, Slot *slot, PointContents point)
{
    if (slot->point == point)
        return;
    slot->point = point;
    world_mark_unsaved(world, TABLE_MOUNT, slot->key);

    g_autofree char *warning = explain_hidden_files(slot);
    if (warning != NULL)
        world_emit(world, KIND_WORKLOAD, slot->workload->name, "hidden", true, "%s", warning);
}

static void finish_publish(const Entry *entry)
{
    Slot *slot = entry->step->slot;
    StepState state = state_after_set_up(entry);

    if (entry->result->missing_folders > 0)
        allow_folders(slot, entry->result->missing_folders);
    slot_set_have(entry->world, slot,
                  state != STATE_NONE || slot->had_at.made > 0 ? entry->step->placement : NULL,
                  state);
    if (entry->done) {
        slot->id = entry->result->mount;
        failure_clear(&slot->failure);
        world_emit(entry->world, KIND_WORKLOAD, slot->workload->name, "mounted", false,
                   "mount \"%s\": volume \"%s\" is at %s", slot->name, entry->volume->name,
                   slot->have->target);
        slot->point = POINT_UNKNOWN; /* each new mount that hides files has an event */
        note_point(entry->world, slot, entry->result->point);
    } else if (entry->result->missing_folders == 0) {
        back_off(entry);
    }
}

static void finish_regroup(const Entry *entry)
{
    Slot *slot = entry->step->slot;

    if (entry->done)
        slot_set_have(entry->world, slot, entry->step->placement, STATE_DONE);
    if (entry->done || placement_equal(slot->want, slot->have))
        failure_clear(&slot->failure);
    else
        back_off(entry);
}

static void finish_unpublish(const Entry *entry)
{
    Slot *slot = entry->step->slot;

    if (!entry->done) {
        /* A busy mount may be forced off once its server is known to be dead. */
        if (entry->volume->active != NULL && spec_has(entry->volume->active, TRAIT_NETWORK))
            entry->volume->measure = MEASURE_QUICK;
        back_off(entry);
        return;
    }
    if (entry->step->before != STATE_NONE)
        world_emit(entry->world, KIND_WORKLOAD, slot->workload->name, "unmounted", false,
                   "mount \"%s\": volume \"%s\" has left %s", slot->name, entry->volume->name,
                   slot->have->target);
    slot_set_have(entry->world, slot, NULL, STATE_NONE);
    slot->point = POINT_UNKNOWN;
    failure_clear(&slot->failure);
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
    Slot *slot = check->slot;

    if (check->presence == PRESENCE_THERE && slot->id.number != check->id.number) {
        slot->id = check->id;
        world_mark_unsaved(entry->world, TABLE_MOUNT, slot->key);
    }
    if (slot->state != STATE_DONE || check->presence == PRESENCE_THERE ||
        check->presence == PRESENCE_UNKNOWN)
        return;

    bool gone = check->presence == PRESENCE_GONE;
    if (gone && ends_with_umount(slot->workload->spec)) {
        world_emit(entry->world, KIND_WORKLOAD, slot->workload->name, "unmounted", false,
                   "%s was unmounted, which ends this hold", slot->have->target);
        slot_set_have(entry->world, slot, check->placement, STATE_NONE);
        desire_end_holders(entry->world, slot->workload->name);
        return;
    }
    world_emit(entry->world, KIND_WORKLOAD, slot->workload->name, "drift", true,
               "mount \"%s\": %s %s", slot->name, slot->have->target, findings[check->presence]);
    slot_set_have(entry->world, slot, check->placement, gone ? STATE_NONE : STATE_UNCERTAIN);
}

static void finish_verify(const Entry *entry)
{
    Volume *volume = entry->volume;
    Presence presence = entry->result->presence;

    if (volume->doubt == DOUBT_RESTART)
        volume->doubt = volume->look_again ? DOUBT_DRIFT : DOUBT_NONE;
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
        volume->staged.root = entry->result->mount;
        volume->health = volume->health == HEALTH_UNKNOWN ? HEALTH_HEALTHY : volume->health;
    }
    FOR_EACH(const MountCheck, check, entry->step->checks)
        note_presence(entry, check);
    volume_wake_slots(entry->world, volume);
}

static void finish_check_idle(const Entry *entry)
{
    if (entry->done)
        entry->volume->errand = ERRAND_REMOUNT;
    else
        abandon_errand(entry);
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
    failure_clear(&entry->volume->failures[TRACK_GROW]);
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
    FOR_EACH_LINK(Slot, slot, &volume->slots) {
        slot->was_stale = slot->was_stale || slot->state != STATE_NONE;
        if (slot->state != STATE_NONE)
            world_emit(entry->world, KIND_WORKLOAD, slot->workload->name, "stale", true,
                       "mount \"%s\" is stale and is being replaced; restart what uses it",
                       slot->name);
    }
    volume_wake_slots(entry->world, volume);
}

static void finish_provision(const Entry *entry)
{
    Volume *volume = entry->volume;
    StepResult *result = entry->result;

    world_mark_unsaved(entry->world, TABLE_STATE, volume->name);
    if (entry->done &&
        desire_provisioned(entry->world, volume, result->provisioned, &result->error)) {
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
        desire_reclaimed(entry->world, entry->volume, deleted);
}

static void (*const finishers[STEP_KIND_COUNT])(const Entry *entry) = {
    [STEP_VERIFY] = finish_verify,         [STEP_PROVISION] = finish_provision,
    [STEP_ATTACH] = finish_attach,         [STEP_OPEN] = finish_open,
    [STEP_PROBE] = finish_probe,           [STEP_FORMAT] = finish_format,
    [STEP_STAGE] = finish_stage,           [STEP_PUBLISH] = finish_publish,
    [STEP_REGROUP] = finish_regroup,       [STEP_EXPAND] = finish_growth,
    [STEP_GROW] = finish_growth,           [STEP_MEASURE] = finish_measure,
    [STEP_CHECK_IDLE] = finish_check_idle, [STEP_UNPUBLISH] = finish_unpublish,
    [STEP_UNSTAGE] = finish_level_down,    [STEP_CLOSE] = finish_level_down,
    [STEP_DETACH] = finish_level_down,     [STEP_RECYCLE] = finish_reclaim,
    [STEP_DELETE] = finish_reclaim,
};

void ledger_finish(World *world, Step *step, int64_t now)
{
    Volume *volume = step->volume;
    Slot *slot = step->slot;
    Errand errand = volume->errand;
    Entry entry = {world, volume, step, &step->result, step->result.outcome == OUTCOME_DONE, now};

    volume->running = NULL;
    if (step->result.memory != NULL && volume->storage != NULL)
        keep_memory(&entry);
    finishers[step->kind](&entry);
    FOR_EACH(const MountCheck, check, step->checks)
        note_point(world, check->slot, check->point);
    if (step->result.source_lost && slot != NULL) {
        lose_stage(&entry);
        if (slot->failure.count == 1)
            slot->failure.retry_at = now;
    }
    if (slot != NULL) {
        slot->clearing = false;
        slot_changed(world, slot);
    }
    /* Not before now, as it frees the slots that are spent, and the step's may be one. */
    if (volume->errand != errand)
        volume_wake_slots(world, volume);
    volume_changed(world, volume);
    volume_hurry(world, volume);
    step_free(step);
}

void ledger_overdue(World *world, const Step *step, const char *message)
{
    if (step->kind == STEP_MEASURE || step->kind == STEP_VERIFY)
        set_health(world, step->volume, HEALTH_HUNG, message);
    else
        note_failure(world, step, message);
}
