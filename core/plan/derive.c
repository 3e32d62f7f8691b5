/* SPDX-License-Identifier: MIT */
/* volume_changed: updates what is derived from a volume, and drops what no longer applies. */
#include "plan/world.h"

#include "base/each.h"
#include "plan/adoption.h"
#include "plan/operation.h"

static void hold_source(World *world, PathUse *use, bool held)
{
    if (use->held == held)
        return;
    path_use_hold(use, held);
    paths_wake_above(world, use->node);
}

/* `paths` may be NULL. */
static void replace_sources(World *world, Volume *volume, char **paths)
{
    FOR_EACH_SOURCE(use, volume) {
        hold_source(world, use, false);
        path_use_move(world->paths, use, NULL);
    }
    g_free(volume->sources);
    volume->source_count = paths != NULL ? g_strv_length(paths) : 0;
    volume->sources = g_new0(PathUse, volume->source_count);
    for (unsigned i = 0; paths != NULL && paths[i] != NULL; i++) {
        volume->sources[i].volume = volume;
        path_use_move(world->paths, &volume->sources[i], paths[i]);
    }
}

static void sync_sources(World *world, Volume *volume)
{
    const Spec *spec = volume_current(volume);
    const Spec *origin = spec != NULL ? spec : volume->snapshot;

    if (origin != volume->sourced) {
        g_auto(GStrv) folders =
            volume->snapshot != NULL ? snapshot_sources(volume->snapshot) : NULL;

        replace_sources(world, volume, spec != NULL ? spec->sources : folders);
        spec_replace(&volume->sourced, origin);
    }

    bool held = volume_holds_sources(volume);
    FOR_EACH_SOURCE(use, volume)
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
        volume_follow_storage(world, volume);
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
