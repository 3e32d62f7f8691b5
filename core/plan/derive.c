/* SPDX-License-Identifier: MIT */
/* volume_changed: updates what is derived from a volume, and drops what no longer applies. */
#include "plan/world.h"

#include "base/each.h"
#include "base/text.h"
#include "plan/adoption.h"
#include "plan/operation.h"

static void leave_storage(World *world, Volume *volume)
{
    Storage *storage = g_steal_pointer(&volume->storage);

    if (storage == NULL)
        return;
    storage->volumes = g_slist_remove(storage->volumes, volume);
    /* Wake the storage's other volumes: after a rename, the new one waits for the old to go. */
    for (const GSList *other = storage->volumes; other != NULL; other = other->next)
        volume_mark_dirty(world, other->data);
    if (storage->volumes == NULL && !(storage->lasting && storage_is_known(storage)))
        world_forget(world, storage);
}

static void sync_storage(World *world, Volume *volume)
{
    const Spec *spec = volume_current(volume);
    const char *key = spec != NULL ? spec->storage : NULL;

    if (g_strcmp0(volume->storage != NULL ? volume->storage->key : NULL, key) != 0)
        leave_storage(world, volume);
    if (key == NULL)
        return;
    if (volume->storage == NULL) {
        volume->storage = world_storage(world, key);
        volume->storage->volumes = g_slist_prepend(volume->storage->volumes, volume);
    }
    volume->storage->lasting = spec->owner == OWNER_CONFIG && !spec_is_provisioned(spec);
    if (g_strcmp0(volume->storage->volume, volume->name) != 0)
        text_set(&volume->storage->volume, volume->name);
}

static void hold_source(World *world, PathUse *use, bool held)
{
    if (use->held == held)
        return;
    path_use_hold(use, held);
    paths_wake_above(world, use->node);
}

static void sync_sources(World *world, Volume *volume)
{
    const Spec *spec = volume_current(volume);
    g_auto(GStrv) folders = volume->snapshot != NULL ? snapshot_sources(volume->snapshot) : NULL;
    char **sources = spec != NULL ? spec->sources : folders;
    guint count = sources != NULL ? g_strv_length(sources) : 0;

    for (guint i = 0; i < MAX(count, volume->sources->len); i++) {
        if (i == volume->sources->len)
            g_ptr_array_add(volume->sources, g_new0(PathUse, 1));

        PathUse *use = volume->sources->pdata[i];
        const char *path = i < count ? sources[i] : NULL;
        use->volume = volume;
        if (use->node != NULL && g_strcmp0(use->node->path, path) != 0)
            hold_source(world, use, false);
        path_use_move(world->paths, use, path);
    }
    g_ptr_array_set_size(volume->sources, (gint)count);

    bool held = volume_holds_sources(volume);
    FOR_EACH(PathUse, use, volume->sources)
        hold_source(world, use, held);
}

static void clear_actual_state(Volume *volume)
{
    spec_replace(&volume->active, NULL);
    for (Layer layer = 0; layer < LAYER_COUNT; layer++)
        replace_json(&volume->facts[layer], NULL);
    staged_copy(&volume->staged, &(Staged){0});
    volume->rolling_back = volume->replacing = false;
    volume->needs_verify = VERIFY_NOT_NEEDED;
    if (operation_types[volume->operation].ends_when_down)
        volume->operation = OPERATION_NONE;
    volume_clear_failure(volume, BACK_OFF_DOWN);
}

/* A failure is forgotten once its step is no longer wanted. */
static void drop_idle_failures(Volume *volume)
{
    if (!volume_is_wanted(volume))
        volume_clear_failure(volume, BACK_OFF_UP);
    else if (volume_is_staged(volume) && !volume_is_descending(volume))
        volume_clear_failure(volume, BACK_OFF_DOWN);
    if (!volume_is_provisioning(volume) && volume_reclaim(volume) == RECLAIM_RETAIN)
        volume_clear_failure(volume, BACK_OFF_LIFECYCLE);
    if (volume_chore(volume) == CHORE_NONE)
        volume_clear_failure(volume, BACK_OFF_CHORE);
    if (volume_growth(volume) == STEP_NONE)
        volume_clear_failure(volume, BACK_OFF_GROW);
    if (!volume_needs_modify(volume))
        volume_clear_failure(volume, BACK_OFF_MODIFY);
}

static void sync_owner(World *world, Volume *volume)
{
    bool shared = volume_is_shared(volume);

    if (shared || volume->shared) {
        world_touch(world, TOUCHED_VOLUMES, volume->name);
        FOR_EACH_LINK(const Mount, mount, &volume->unsettled)
            workload_touch(world, mount->workload);
    }
    volume->shared = shared;
}

static bool needs_tending(const Volume *volume)
{
    const VolumeSpec *spec = volume->spec != NULL ? as_volume(volume->spec) : NULL;

    return volume->snapshot != NULL || volume_chore(volume) != CHORE_NONE ||
           (spec != NULL && (spec->temporary || spec->from != NULL || spec->clone_of != NULL));
}

void volume_changed(World *world, Volume *volume)
{
    volume_mark_dirty(world, volume);
    if (volume->running == NULL) {
        adoption_review(volume);
        if (!volume_is_up(volume))
            clear_actual_state(volume);
        else if (volume->spec != NULL && spec_stages_alike(volume->active, volume->spec))
            spec_replace(&volume->active, volume->spec);
        /* A roll-back keeps the attachment, so it is over while the volume still counts as up. */
        if (!volume_is_open(volume))
            volume->rolling_back = false;
        sync_storage(world, volume);
        drop_idle_failures(volume);
    }
    sync_owner(world, volume);
    sync_sources(world, volume);
    if (volume->layers[LAYER_STAGE] == STATE_NONE) {
        volume->health = HEALTH_UNKNOWN;
        volume->usage = (Usage){0};
        volume->usage_expires = 0;
        g_clear_pointer(&volume->health_message, g_free);
    }
    if (!volume_is_staged(volume))
        volume->measure = MEASURE_NONE;
    set_member(world->provisioning, volume, volume_is_provisioning(volume));
    set_member(world->unsettled, volume, !volume_is_settled(volume));
    set_member(world->tended, volume, needs_tending(volume));
}
