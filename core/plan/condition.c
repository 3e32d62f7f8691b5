/* SPDX-License-Identifier: MIT */
#include "plan/condition.h"

#include "model/each.h"

#include <string.h>

const Spec *volume_current(const Volume *volume)
{
    return volume->active != NULL ? volume->active : volume->spec;
}

bool volume_is_up(const Volume *volume)
{
    return volume->levels[LEVEL_ATTACH] != STATE_NONE || volume->levels[LEVEL_OPEN] != STATE_NONE ||
           volume->levels[LEVEL_STAGE] != STATE_NONE || volume->held > 0;
}

bool volume_is_staged(const Volume *volume)
{
    return volume->levels[LEVEL_STAGE] == STATE_DONE;
}

bool volume_is_wanted(const Volume *volume)
{
    return volume->spec != NULL && (volume->wanted > 0 || volume->errand == ERRAND_FORMAT);
}

bool volume_is_provisioning(const Volume *volume)
{
    return volume->spec != NULL && volume->spec->origin == ORIGIN_PROVISIONING;
}

bool volume_is_shared(const Volume *volume)
{
    const Spec *spec = volume->running != NULL ? volume->running->spec : volume_current(volume);

    return spec != NULL && spec_is_shared(spec);
}

bool volume_may_advance(const Volume *volume)
{
    return !volume_is_shared(volume) ||
           (volume->cluster.permit == PERMIT_GIVEN && volume->cluster.unshared == STEP_NONE);
}

bool volume_is_outdated(const Volume *volume)
{
    return volume->active != NULL && volume->spec != NULL &&
           !spec_stages_alike(volume->active, volume->spec);
}

bool volume_is_descending(const Volume *volume)
{
    if (volume->errand == ERRAND_REMOUNT || volume->replacing || volume->drained ||
        volume->cluster.permit == PERMIT_LOST)
        return true;
    /* Where nothing is staged or open, only the mounts change, and those need no one's leave. */
    return volume_is_outdated(volume) &&
           (volume->held == 0 ||
            (volume->staged.existing && !spec_has(volume->active, TRAIT_ATTACHER)));
}

bool volume_can_publish(const Volume *volume)
{
    if (!volume_is_staged(volume) || volume->spec == NULL || volume->errand != ERRAND_NONE ||
        volume_is_descending(volume) || !volume_may_advance(volume))
        return false;
    return g_strcmp0(volume->active->storage, volume->spec->storage) == 0 &&
           volume->active->mode == volume->spec->mode &&
           spec_is_read_only(volume->active) == spec_is_read_only(volume->spec);
}

/* Both the delete command and the present policy must call for it. */
static Reclaim reclaim_asked(const Volume *volume)
{
    const Spec *binding = volume->binding;

    if (volume->spec == NULL || binding == NULL || binding->claim != NULL ||
        binding->reclaim != volume->spec->reclaim || volume->spec->protect)
        return RECLAIM_RETAIN;
    return binding->reclaim;
}

const char *volume_reclaim_refusal(const Volume *volume)
{
    Reclaim reclaim = reclaim_asked(volume);

    if (reclaim == RECLAIM_RETAIN)
        return NULL;
    if (spec_is_provisioned(volume->spec))
        return reclaim == RECLAIM_DELETE && !spec_has(volume->spec, TRAIT_DELETE)
                   ? "its driver cannot delete volumes"
                   : NULL;
    if (reclaim == RECLAIM_DELETE)
        return "Berth deletes only what it provisioned, so the data was left as it is";
    if (g_strcmp0(volume->binding->storage, volume->spec->storage) != 0)
        return "it now names other storage than its claim had, so nothing was emptied";
    return NULL;
}

Reclaim volume_reclaim(const Volume *volume)
{
    return volume_reclaim_refusal(volume) != NULL ? RECLAIM_RETAIN : reclaim_asked(volume);
}

uint64_t volume_actual_size(const Volume *volume)
{
    const Storage *storage = volume->storage;

    if (storage == NULL)
        return 0;
    return storage->fitted != 0 && spec_has(volume_current(volume), TRAIT_ATTACHER)
               ? storage->fitted
               : storage->size;
}

StepKind volume_growth(const Volume *volume)
{
    const Storage *storage = volume->storage;
    const Spec *spec = volume->spec;

    if (spec == NULL || storage == NULL || storage->size == 0 || spec_is_read_only(spec) ||
        volume_is_outdated(volume) || volume_reclaim(volume) != RECLAIM_RETAIN)
        return STEP_NONE;

    bool mounted = volume_is_staged(volume) && volume_is_wanted(volume);
    /* Storage that Berth did not make is left alone until it has proved to be the volume. */
    bool idle = spec->origin == ORIGIN_PROVISIONED && !spec_is_shared(spec) &&
                !volume_is_up(volume) && !volume_is_wanted(volume);
    if (spec_has(spec, TRAIT_EXPAND) && storage->size < volume->size)
        return mounted || idle ? STEP_EXPAND : STEP_NONE;
    return mounted && spec_has(spec, TRAIT_ATTACHER) && storage->fitted < volume->size ? STEP_GROW
                                                                                       : STEP_NONE;
}

bool volume_base_is_settled(const Volume *volume)
{
    if (volume->doubt == DOUBT_RESTART || volume->errand != ERRAND_NONE ||
        volume_is_provisioning(volume) || volume_reclaim(volume) != RECLAIM_RETAIN ||
        volume_growth(volume) != STEP_NONE)
        return false;
    if (volume->running != NULL && volume->running->slot == NULL &&
        step_is_journalled(volume->running->kind))
        return false;
    if (!volume_is_wanted(volume))
        return !volume_is_up(volume);
    return volume_is_staged(volume) && !volume_is_descending(volume);
}

bool volume_is_settled(const Volume *volume)
{
    return volume->unsettled.length == 0 && volume_base_is_settled(volume);
}

static bool is_in_place(const Slot *slot)
{
    return slot_is_steady(slot) && slot->volume->doubt != DOUBT_RESTART && !slot_is_evicted(slot);
}

/* With `while_there`, a mount that is on its way out will do as long as it is still mounted. */
static const Slot *find_unsteady(const PathNode *node, const Slot *except, bool while_there)
{
    for (; node != NULL; node = node->parent) {
        FOR_EACH_LINK(const PathUse, use, &node->targets) {
            const Slot *slot = use->slot;
            bool there = slot->state == STATE_DONE && slot->had_at.node == node &&
                         slot->volume->doubt != DOUBT_RESTART;

            if (slot != except && !is_in_place(slot) && !(while_there && there))
                return slot;
        }
    }
    return NULL;
}

const Slot *volume_blocker(const Volume *volume)
{
    bool reclaiming = volume_reclaim(volume) != RECLAIM_RETAIN;

    FOR_EACH(const PathUse, use, volume->sources) {
        const Slot *blocker = find_unsteady(use->node, NULL, reclaiming);

        if (blocker != NULL)
            return blocker;
    }
    return NULL;
}

bool volume_holds_sources(const Volume *volume)
{
    /* An attachment alone touches no path, and outlasts a reboot, which the mounts above do not. */
    if (volume->levels[LEVEL_OPEN] != STATE_NONE || volume->levels[LEVEL_STAGE] != STATE_NONE ||
        volume->held > 0 || volume->running != NULL)
        return true;
    return volume_reclaim(volume) != RECLAIM_RETAIN && volume_blocker(volume) == NULL;
}

const Volume *volume_rival(const Volume *volume)
{
    if (volume->storage == NULL || !spec_has(volume_current(volume), TRAIT_UNIQUE))
        return NULL;
    for (const GSList *link = volume->storage->volumes; link != NULL; link = link->next) {
        const Volume *other = link->data;

        if (other != volume && (volume_is_up(other) || other->running != NULL))
            return other;
    }
    return NULL;
}

bool volume_needs_network(const Volume *volume)
{
    const Spec *spec = volume_current(volume);

    if (spec != NULL && (spec_has(spec, TRAIT_NETWORK) || spec_is_shared(spec)))
        return true;
    FOR_EACH(const PathUse, source, volume->sources) {
        for (const PathNode *node = source->node; node != NULL; node = node->parent) {
            FOR_EACH_LINK(const PathUse, use, &node->targets) {
                if (use->slot->volume != volume && use->slot->volume->drained)
                    return true;
            }
        }
    }
    return false;
}

bool storage_is_known(const Storage *storage)
{
    return storage->history.state != FORMAT_UNSEEN || storage->size != 0 ||
           json_object_size(storage->memory) > 0;
}

bool slot_is_steady(const Slot *slot)
{
    return slot->state == STATE_DONE && placement_equal(slot->want, slot->have) &&
           !volume_is_descending(slot->volume);
}

bool slot_is_evicted(const Slot *slot)
{
    if (slot->state == STATE_NONE)
        return false;
    for (const PathNode *node = slot->had_at.node->parent; node != NULL; node = node->parent) {
        FOR_EACH_LINK(const PathUse, use, &node->targets) {
            const Slot *above = use->slot;

            /* The reason for clearing may pass, as when a remount is given up. */
            if (above->clearing && !slot_is_steady(above) &&
                use == (above->state != STATE_NONE ? &above->had_at : &above->wanted_at))
                return true;
        }
    }
    return false;
}

bool slot_must_leave(const Slot *slot)
{
    if (slot->have == NULL)
        return false;
    if (slot->state == STATE_NONE) /* only its folders are left */
        return slot->wanted_at.node != slot->had_at.node;
    return !placement_same_mount(slot->want, slot->have) || volume_is_descending(slot->volume) ||
           slot_is_evicted(slot);
}

const Slot *slot_blocker(const Slot *slot)
{
    const PathNode *node = slot->wanted_at.node;

    FOR_EACH_LINK(const PathUse, use, &node->targets) {
        if (use->slot != slot && use == &use->slot->had_at)
            return use->slot;
    }
    return find_unsteady(node->parent, slot, false);
}

const Slot *slot_rival(const Slot *slot)
{
    if (!slot->volume->exclusive || slot->state != STATE_NONE)
        return NULL;
    FOR_EACH_LINK(const Slot, other, &slot->volume->slots) {
        if (other->workload != slot->workload && other->state != STATE_NONE)
            return other;
    }
    return NULL;
}

const PathUse *path_holder(const PathNode *node, bool source)
{
    for (const PathNode *at = node; at != NULL; at = path_walk(node, at)) {
        FOR_EACH_LINK(const PathUse, use, source ? &at->sources : &at->targets) {
            if (use->held && (source || at != node))
                return use;
        }
    }
    return NULL;
}
