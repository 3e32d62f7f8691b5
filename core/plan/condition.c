/* SPDX-License-Identifier: MIT */
#include "plan/condition.h"

#include "base/each.h"
#include "model/encryption.h"
#include "model/param.h"
#include "plan/layer.h"
#include "plan/operation.h"

#include <string.h>

const char *world_node_name(const World *world)
{
    FOR_EACH_VALUE(const Spec, node, catalog_all(world->catalog, KIND_NODE))
        return node->name;
    return world->host_name;
}

Volume *world_find_volume(const World *world, const char *name)
{
    return g_hash_table_lookup(world->volumes, name);
}

Volume *world_volume_of_claim(const World *world, const char *claim)
{
    const Spec *binding = catalog_binding_of(world->catalog, claim);

    return binding != NULL ? world_find_volume(world, binding->name) : NULL;
}

Volume *world_volume_called(const World *world, const char *name)
{
    const Spec *binding = catalog_binding_of(world->catalog, name);

    return world_find_volume(world, binding != NULL ? binding->name : name);
}

Workload *world_find_workload(const World *world, const char *name)
{
    return g_hash_table_lookup(world->workloads, name);
}

bool desired_is_protected(const World *world, const char *volume)
{
    const Spec *spec = catalog_find(world->catalog, KIND_VOLUME, volume);
    const Spec *claim = catalog_claim_of(world->catalog, volume);

    return (spec != NULL && spec->protect) || (claim != NULL && claim->protect);
}

bool desired_format_has_begun(const Volume *volume)
{
    const Step *step = volume->running;

    if (volume->operation == OPERATION_FORMAT && volume->has_new_header)
        return true;
    return step != NULL && (step->kind == STEP_FORMAT || step->kind == STEP_ENCRYPT) &&
           step->forced;
}

bool volume_needs_new_header(const Volume *volume)
{
    return volume->operation == OPERATION_FORMAT && !volume->has_new_header;
}

const char *desired_engine_of(const World *world, const Spec *claim)
{
    if (claim->owner != OWNER_DOCKER)
        return NULL;

    g_autofree char *key = g_strconcat(META_ENGINE_PREFIX, claim->name, NULL);
    return get_text(world->meta, key);
}

const Spec *volume_current(const Volume *volume)
{
    return volume->active != NULL ? volume->active : volume->spec;
}

bool volume_is_up(const Volume *volume)
{
    return volume->held > 0 || layer_top(volume) != NULL;
}

bool volume_is_open(const Volume *volume)
{
    const LayerType *top = layer_top(volume);

    return top != NULL && !top->remote;
}

bool volume_is_staged(const Volume *volume)
{
    return volume->layers[LAYER_STAGE] == STATE_DONE;
}

bool volume_is_wanted(const Volume *volume)
{
    return volume->spec != NULL && ((volume->wanted > 0 && !volume_is_withheld(volume)) ||
                                    operation_types[volume->operation].needs_device ||
                                    volume->need == NEED_STAGED || volume->need == NEED_READABLE ||
                                    volume->need == NEED_DEVICE || volume->need == NEED_OPEN);
}

bool volume_is_withheld(const Volume *volume)
{
    const Storage *storage = volume->storage;

    return volume->stopped || volume->need == NEED_STAGED || volume->need == NEED_DOWN ||
           volume->need == NEED_DEVICE ||
           (volume->spec != NULL && as_volume(volume->spec)->from != NULL) ||
           (storage != NULL && (storage->dirty || storage->restoring != NULL));
}

Chore volume_chore(const Volume *volume)
{
    const Storage *storage = volume->storage;

    if (volume->snapshot != NULL)
        return snapshot_is_condemned(volume->snapshot) ? CHORE_DISCARD : CHORE_NONE;
    if (volume->spec == NULL || as_volume(volume->spec)->temporary ||
        volume_reclaim(volume) != RECLAIM_RETAIN)
        return CHORE_NONE;
    if (storage != NULL && storage->restoring != NULL)
        return CHORE_RESTORE;
    if (storage != NULL && storage->dirty)
        return CHORE_EMPTY;
    if (as_volume(volume->spec)->from != NULL)
        return CHORE_CLONE;
    return storage != NULL && storage->alias_due ? CHORE_ALIAS : CHORE_NONE;
}

bool chore_is_due(const World *world, const Volume *volume)
{
    if (volume_chore(volume) == CHORE_NONE || volume->operation != OPERATION_NONE ||
        volume->failures[BACK_OFF_CHORE].retry_at > world->now)
        return false;
    if (volume->spec == NULL)
        return volume_blocker(volume) == NULL;
    return !volume_is_outdated(volume) && (volume_is_open(volume) || volume_may_start(volume));
}

const char *volume_label(const Volume *volume)
{
    const char *claim = volume->binding != NULL ? as_binding(volume->binding)->claim : NULL;

    return claim != NULL ? claim : volume->name;
}

bool volume_can_clone(const Volume *draft, const Spec *source)
{
    const Spec *spec = draft->spec;

    return volume_is_untried_draft(draft) && spec_has(spec, TRAIT_CLONE) &&
           encrypted_alike(spec, source) && g_strcmp0(spec->served_by, source->served_by) == 0 &&
           (spec_is_provisioned(source)
                ? g_strcmp0(spec->class_name, source->class_name) == 0
                : spec->fs == source->fs || strcmp(spec->class_name, DEFAULT_CLASS) == 0);
}

const Spec *world_find_snapshot(const World *world, const char *id)
{
    FOR_EACH_VALUE(const Spec, snapshot,
                   id != NULL ? catalog_all(world->catalog, KIND_SNAPSHOT) : NULL) {
        if (strcmp(as_snapshot(snapshot)->id, id) == 0)
            return snapshot;
    }
    return NULL;
}

bool snapshot_is_condemned(const Spec *snapshot)
{
    const SnapshotSpec *record = as_snapshot(snapshot);

    return record->state == SNAPSHOT_DELETING ||
           (record->state == SNAPSHOT_FAILED && !record->spared);
}

bool snapshot_is_transient(const Spec *snapshot)
{
    return snapshot != NULL &&
           (as_snapshot(snapshot)->state == SNAPSHOT_CREATING || as_snapshot(snapshot)->temporary ||
            snapshot_is_condemned(snapshot));
}

char **snapshot_sources(const Spec *snapshot)
{
    char **sources = g_strdupv(as_snapshot(snapshot)->taken_of->sources);

    for (char **source = sources; source != NULL && *source != NULL; source++) {
        g_autofree char *own = *source;

        *source = g_path_get_dirname(own);
    }
    return sources;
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
    if (!volume_is_shared(volume))
        return volume->cluster.permit != PERMIT_BARRED;
    return volume->cluster.permit == PERMIT_GIVEN && volume->cluster.unshared == STEP_NONE;
}

bool volume_is_outdated(const Volume *volume)
{
    return volume->active != NULL && volume->spec != NULL &&
           !spec_stages_alike(volume->active, volume->spec);
}

bool volume_is_descending(const Volume *volume)
{
    if (operation_types[volume->operation].tears_down || volume->replacing || volume->drained ||
        volume->cluster.permit == PERMIT_LOST)
        return true;
    if (volume->cluster.permit == PERMIT_BARRED && !volume_is_open(volume))
        return true;
    /* Its files would be lost between the mount that leaves and the one that comes. */
    if (volume->active != NULL && spec_has(volume->active, TRAIT_IN_MEMORY) && volume->wanted > 0 &&
        volume_is_staged(volume))
        return false;
    /* An existing path with no device needs no `remount` command, since only its binds change. */
    return volume_is_outdated(volume) &&
           (volume->held == 0 ||
            (volume->staged.existing && !spec_has(volume->active, TRAIT_ATTACHER)));
}

bool volume_can_publish(const Volume *volume)
{
    if (!volume_is_staged(volume) || volume->spec == NULL || volume->operation != OPERATION_NONE ||
        volume_is_descending(volume) || volume_is_withheld(volume) || !volume_may_advance(volume))
        return false;
    return g_strcmp0(volume->active->storage, volume->spec->storage) == 0 &&
           volume->active->mode == volume->spec->mode &&
           spec_is_read_only(volume->active) == spec_is_read_only(volume->spec);
}

/* A reclaim needs both the mark that `delete` left on the binding and the present policy. */
static Reclaim reclaim_asked(const Volume *volume)
{
    const Spec *binding = volume->binding;

    if (volume->spec == NULL || binding == NULL || as_binding(binding)->claim != NULL ||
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

uint64_t volume_size_from(const Volume *volume, uint64_t size, uint64_t fitted)
{
    return fitted != 0 && spec_has(volume_current(volume), TRAIT_ATTACHER) ? fitted : size;
}

uint64_t volume_actual_size(const Volume *volume)
{
    const Storage *storage = volume->storage;

    return storage != NULL ? volume_size_from(volume, storage->size, storage->fitted) : 0;
}

StepKind volume_growth(const Volume *volume)
{
    const Storage *storage = volume->storage;
    const Spec *spec = volume->spec;

    if (spec == NULL || storage == NULL || storage->size == 0 || spec_is_read_only(spec) ||
        (storage->restoring != NULL && volume->need != NEED_STAGED) || volume_is_outdated(volume) ||
        volume_reclaim(volume) != RECLAIM_RETAIN)
        return STEP_NONE;

    bool mounted = volume_is_staged(volume) && volume_is_wanted(volume);
    /*
     * Only provisioned storage is expanded while down; other storage must first mount as the
     * volume.
     */
    bool idle = spec->origin == ORIGIN_PROVISIONED && !spec_is_shared(spec) &&
                !volume_is_up(volume) && !volume_is_wanted(volume);
    if (spec_has(spec, TRAIT_EXPAND) && storage->size < volume->size)
        return mounted || idle ? STEP_EXPAND : STEP_NONE;
    return mounted && spec_has(spec, TRAIT_ATTACHER) && storage->fitted < volume->size ? STEP_GROW
                                                                                       : STEP_NONE;
}

static bool has_applied(const Storage *storage, const Spec *spec)
{
    g_autoptr(json_t) params = spec_params(spec);

    for (char **name = as_volume(spec)->modifiable; *name != NULL; name++) {
        if (!param_equal(json_object_get(params, *name), json_object_get(storage->applied, *name)))
            return false;
    }
    return !storage->modifying;
}

bool volume_needs_modify(const Volume *volume)
{
    const Spec *spec = volume->spec;

    if (spec == NULL || volume->storage == NULL || as_volume(spec)->modifiable == NULL ||
        as_volume(spec)->temporary || has_applied(volume->storage, spec) ||
        volume_is_outdated(volume) || volume_reclaim(volume) != RECLAIM_RETAIN)
        return false;
    /* As with growth, only provisioned storage is touched while it is down. */
    if (volume_is_wanted(volume))
        return volume_is_staged(volume);
    return spec->origin == ORIGIN_PROVISIONED && !spec_is_shared(spec) && !volume_is_up(volume);
}

bool volume_is_untried_draft(const Volume *volume)
{
    return volume_is_provisioning(volume) && volume->provision == STATE_NONE;
}

bool volume_base_is_settled(const Volume *volume)
{
    if (volume->needs_verify == VERIFY_AFTER_RESTART || volume->operation != OPERATION_NONE ||
        volume_is_provisioning(volume) || volume_reclaim(volume) != RECLAIM_RETAIN ||
        volume_growth(volume) != STEP_NONE || volume_needs_modify(volume))
        return false;
    if (volume->procedure != NULL || volume_chore(volume) != CHORE_NONE)
        return false;
    if (volume->running != NULL && volume->running->mount == NULL &&
        !step_type(volume->running->kind)->observes)
        return false;
    if (!volume_is_wanted(volume))
        return !volume_is_up(volume);
    return volume_is_staged(volume) && !volume_is_descending(volume);
}

bool volume_is_settled(const Volume *volume)
{
    FOR_EACH_LINK(const Mount, mount, &volume->unsettled) {
        if (!mount_is_stopped(mount))
            return false;
    }
    return volume_base_is_settled(volume);
}

bool mount_is_stopped(const Mount *mount)
{
    return mount->volume->stopped && mount->state == STATE_NONE && !mount_must_leave(mount);
}

static bool is_in_place(const Mount *mount)
{
    return mount_is_steady(mount) && mount->volume->needs_verify != VERIFY_AFTER_RESTART &&
           !mount_is_evicted(mount);
}

/*
 * Finds a mount at or above `node` that is not in place yet. With `while_there`, a mount that is
 * about to be unmounted counts as in place for as long as it is mounted.
 */
static const Mount *find_unsteady(const PathNode *node, const Mount *except, bool while_there)
{
    for (; node != NULL; node = node->parent) {
        FOR_EACH_USE(use, node->targets) {
            const Mount *mount = use->mount;
            bool there = mount->state == STATE_DONE && mount->had_at.node == node &&
                         mount->volume->needs_verify != VERIFY_AFTER_RESTART;

            if (mount != except && !is_in_place(mount) && !(while_there && there))
                return mount;
        }
    }
    return NULL;
}

const Mount *volume_blocker(const Volume *volume)
{
    bool reclaiming = volume_reclaim(volume) != RECLAIM_RETAIN;

    FOR_EACH_SOURCE(use, volume) {
        const Mount *blocker = find_unsteady(use->node, NULL, reclaiming);

        if (blocker != NULL)
            return blocker;
    }
    return NULL;
}

bool volume_holds_sources(const Volume *volume)
{
    /* An attachment alone touches no path, and outlasts a reboot, which the mounts above do not. */
    if (volume_is_open(volume) || volume->held > 0 || volume->running != NULL)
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

bool volume_may_start(const Volume *volume)
{
    return volume->spec->served_by != NULL && !volume->drained && volume_blocker(volume) == NULL &&
           volume_rival(volume) == NULL;
}

bool volume_needs_network(const Volume *volume)
{
    const Spec *spec = volume_current(volume);

    if (spec != NULL && (spec_has(spec, TRAIT_NETWORK) || spec_is_shared(spec)))
        return true;
    FOR_EACH_SOURCE(source, volume) {
        for (const PathNode *node = source->node; node != NULL; node = node->parent) {
            FOR_EACH_USE(use, node->targets) {
                if (use->mount->volume != volume && use->mount->volume->drained)
                    return true;
            }
        }
    }
    return false;
}

bool storage_is_known(const Storage *storage)
{
    return storage->history.state != FORMAT_UNSEEN || storage->history.stored != STORED_UNKNOWN ||
           storage->size != 0 || json_object_size(storage->memory) > 0 ||
           storage->restoring != NULL || storage->fresh_uuid != NULL || storage->dirty ||
           storage->alias_due || storage->applied != NULL || storage->modifying;
}

bool mount_is_steady(const Mount *mount)
{
    return mount->state == STATE_DONE && mount_target_equal(mount->want, mount->have) &&
           !volume_is_descending(mount->volume) && !volume_is_withheld(mount->volume);
}

bool mount_is_read_only(const Mount *mount)
{
    const Volume *volume = mount->volume;

    return mount->have->read_only || volume->staged.read_only || spec_is_read_only(volume->active);
}

bool mount_is_evicted(const Mount *mount)
{
    if (mount->state == STATE_NONE)
        return false;
    for (const PathNode *node = mount->had_at.node->parent; node != NULL; node = node->parent) {
        FOR_EACH_USE(use, node->targets) {
            const Mount *above = use->mount;

            /* `clearing` can outlive its reason, as when a remount is cancelled. */
            if (above->clearing && !mount_is_steady(above) &&
                use == (above->state != STATE_NONE ? &above->had_at : &above->wanted_at))
                return true;
        }
    }
    return false;
}

bool mount_must_leave(const Mount *mount)
{
    if (mount->have == NULL)
        return false;
    if (mount->state == STATE_NONE) /* only its folders are left */
        return mount->wanted_at.node != mount->had_at.node;
    return !mount_target_same_mount(mount->want, mount->have) ||
           volume_is_descending(mount->volume) || volume_is_withheld(mount->volume) ||
           mount_is_evicted(mount);
}

const Mount *mount_blocker(const Mount *mount)
{
    const PathNode *node = mount->wanted_at.node;

    FOR_EACH_USE(use, node->targets) {
        if (use->mount != mount && use == &use->mount->had_at)
            return use->mount;
    }
    return find_unsteady(node->parent, mount, false);
}

const Mount *mount_rival(const Mount *mount)
{
    if (!mount->volume->exclusive || mount->state != STATE_NONE)
        return NULL;
    FOR_EACH_LINK(const Mount, other, &mount->volume->mounts) {
        if (other->workload != mount->workload && other->state != STATE_NONE)
            return other;
    }
    return NULL;
}

const PathUse *path_holder(const PathNode *node, bool source)
{
    for (const PathNode *at = node; at != NULL; at = path_walk(node, at)) {
        FOR_EACH_USE(use, source ? at->sources : at->targets) {
            if (use->held && (source || at != node))
                return use;
        }
    }
    return NULL;
}
