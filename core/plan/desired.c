/* SPDX-License-Identifier: MIT */
#include "plan/desired.h"

#include "base/each.h"
#include "plan/binder.h"
#include "plan/world.h"

#include <string.h>

/* The names that a change affects, in the order met and without duplicates. */
typedef struct Names {
    GPtrArray *list;
    GHashTable *seen;
} Names;

static Names names_new(void)
{
    return (Names){g_ptr_array_new(), g_hash_table_new(g_str_hash, g_str_equal)};
}

static void names_clear(Names *names)
{
    g_ptr_array_unref(names->list);
    g_hash_table_unref(names->seen);
}

static void names_add(Names *names, const char *name)
{
    if (name != NULL && !g_hash_table_contains(names->seen, name)) {
        g_hash_table_add(names->seen, (gpointer)name);
        g_ptr_array_add(names->list, (gpointer)name);
    }
}

/* Cancel a pending format if the volume changes: the admin agreed to erase it only as it was. */
static void review_format(World *world, Volume *volume, const Spec *next)
{
    if (volume->operation != OPERATION_FORMAT)
        return;
    if (next == NULL)
        operation_withdraw(world, volume, "the volume was removed");
    else if (!spec_stages_alike(volume->spec, next))
        operation_withdraw(world, volume, "the volume was changed meanwhile");
    else if (desired_is_protected(world, volume->name))
        operation_withdraw(world, volume, "the volume was protected meanwhile");
}

static void sync_volume(World *world, const char *name)
{
    Volume *volume = world_volume(world, name);
    const Spec *spec = catalog_find(world->catalog, KIND_VOLUME, name);
    const Spec *claim = catalog_claim_of(world->catalog, name);

    review_format(world, volume, spec);
    /* Whoever has the name or the volume next has not stopped it. */
    if (volume->stopped && (spec == NULL || (claim == NULL && volume->binding != NULL &&
                                             as_binding(volume->binding)->claim != NULL)))
        desired_set_stopped(world, volume, false);
    spec_replace(&volume->spec, spec);
    spec_replace(&volume->binding, catalog_find(world->catalog, KIND_BINDING, name));
    volume->size = spec == NULL ? 0 : MAX(spec->size, claim != NULL ? claim->size : 0);
    volume->exclusive = (spec != NULL && spec->access == ACCESS_ONE_WORKLOAD) ||
                        (claim != NULL && claim->access == ACCESS_ONE_WORKLOAD);
    volume_reset_back_offs(volume);
    volume_retry(world, volume);
    volume_changed(world, volume);
    volume_wake_mounts(world, volume);
}

static void sync_snapshot(World *world, const char *name)
{
    const Spec *snapshot = catalog_find(world->catalog, KIND_SNAPSHOT, name);

    /* A snapshot that is simply there has no stand-in, so that thousands cost nothing. */
    if (!snapshot_is_transient(snapshot) && world_find_volume(world, name) == NULL)
        return;

    Volume *stand_in = world_volume(world, name);
    spec_replace(&stand_in->snapshot, snapshot);
    volume_changed(world, stand_in);
}

/* The volume that the mount leads to, or else a stand-in. */
static Volume *volume_for(World *world, const MountSpec *mount)
{
    const Spec *snapshot = catalog_find(world->catalog, KIND_SNAPSHOT, mount->snapshot);
    const Spec *found = catalog_volume_for(world->catalog, mount);

    if (snapshot == NULL)
        return world_volume(world, found != NULL ? found->name : mount_source(mount));

    g_autofree char *name = g_strconcat(VIEW_PREFIX, as_snapshot(snapshot)->id, NULL);
    const Spec *binding = catalog_find(world->catalog, KIND_BINDING, name);
    if (binding != NULL && binding->reclaim == RECLAIM_RETAIN)
        return world_volume(world, name);

    Volume *stand_in = world_volume(world, snapshot->name);
    sync_snapshot(world, snapshot->name);
    return stand_in;
}

static MountTarget *mount_target_for(const World *world, const Spec *workload,
                                     const MountSpec *mount)
{
    const Spec *claim = catalog_find(world->catalog, KIND_CLAIM, mount->claim);
    g_autofree char *usual =
        g_strconcat(world->run_dir, "/workloads/", workload->name, "/", mount->name, NULL);
    MountTarget *target = mount_target_new(mount->at != NULL ? mount->at : usual, mount->sub_path);

    target->read_only = mount->read_only || (claim != NULL && claim->access == ACCESS_MANY_READERS);
    target->options = mount->mount_options != NULL ? g_strjoinv(",", mount->mount_options) : NULL;
    target->idmap = g_strdup(mount->idmap);
    target->fs_group = as_workload(workload)->fs_group;
    target->fs_group_policy = as_workload(workload)->fs_group_policy;
    return target;
}

static void want_mount(World *world, Workload *workload, const MountSpec *spec)
{
    Volume *volume = volume_for(world, spec);
    Mount *mount = world_mount(world, workload, spec->name, volume);
    g_autoptr(MountTarget) target = mount_target_for(world, workload->spec, spec);

    /* Move the mount to the end, so that the mounts end up in the order declared. */
    if (g_queue_peek_tail(&workload->mounts) != mount && g_queue_remove(&workload->mounts, mount))
        g_queue_push_tail(&workload->mounts, mount);
    if (!mount_target_equal(mount->want, target)) {
        mount_set_want(world, mount,
                       mount_target_equal(mount->have, target) ? mount->have : target);
        volume_end_back_off(volume, BACK_OFF_UP);
        mount_changed(world, mount);
    }
}

/*
 * want_mount moves each declared mount to the end, so the first `count` are no longer wanted.
 * Freeing the last mount of a removed workload frees that too.
 */
static void drop_first_mounts(World *world, const Workload *workload, guint count)
{
    for (const GList *link = workload->mounts.head; count > 0; count--) {
        Mount *mount = link->data;

        link = link->next;
        if (mount->want != NULL) {
            mount_set_want(world, mount, NULL);
            mount_changed(world, mount);
        }
    }
}

static void sync_workload(World *world, const char *name)
{
    Workload *workload = world_workload(world, name);
    const Spec *spec = catalog_find(world->catalog, KIND_WORKLOAD, name);

    if (spec != NULL && spec_is_shared(spec) &&
        g_strcmp0(as_workload(spec)->node, world_node_name(world)) != 0)
        spec = NULL;
    spec_replace(&workload->spec, spec);
    if (spec != NULL)
        workload->owner = spec->owner;

    const GPtrArray *declared = spec != NULL ? as_workload(spec)->mounts : NULL;
    FOR_EACH(const MountSpec, mount, declared)
        want_mount(world, workload, mount);
    workload_touch(world, workload);
    if (workload->mounts.length == 0)
        world_prune_workload(world, workload);
    else
        drop_first_mounts(world, workload,
                          workload->mounts.length - (declared != NULL ? declared->len : 0));
}

void desired_set_engine(World *world, const char *claim, const char *engine)
{
    g_autofree char *key = g_strconcat(META_ENGINE_PREFIX, claim, NULL);

    if (engine != NULL)
        world_set_meta(world, key, engine);
    else
        world_put_meta(world, key, NULL);
}

static void sync_claim(World *world, const char *name)
{
    bool exists = catalog_find(world->catalog, KIND_CLAIM, name) != NULL;
    bool pending = exists && catalog_binding_of(world->catalog, name) == NULL;

    if (!exists)
        desired_set_engine(world, name, NULL);
    if (!pending)
        g_hash_table_remove(world->pending, name);
    else if (!g_hash_table_contains(world->pending, name))
        g_hash_table_insert(world->pending, g_strdup(name), g_strdup(""));
}

typedef struct Affected {
    Names volumes, claims, snapshots, workloads;
} Affected;

static void note_affected(const World *world, Affected *affected, const Spec *spec)
{
    if (spec == NULL)
        return;
    FOR_EACH_VALUE(const Spec, workload,
                   spec->kind == KIND_NODE ? catalog_all(world->catalog, KIND_WORKLOAD) : NULL)
        names_add(&affected->workloads, spec_is_shared(workload) ? workload->name : NULL);
    if (spec->kind == KIND_WORKLOAD)
        names_add(&affected->workloads, spec->name);
    if (spec->shorthand != NULL)
        names_add(&affected->workloads, spec->shorthand->name);
    if (spec->kind == KIND_VOLUME || spec->kind == KIND_BINDING) {
        const Spec *claim = catalog_claim_of(world->catalog, spec->name);

        names_add(&affected->volumes, spec->name);
        names_add(&affected->claims, as_binding(spec)->claim);
        names_add(&affected->claims, claim != NULL ? claim->name : NULL);
    }
    if (spec->kind == KIND_SNAPSHOT)
        names_add(&affected->snapshots, spec->name);
    if (as_volume(spec)->temporary) {
        const Spec *viewed = world_find_snapshot(world, as_volume(spec)->clone_of);

        names_add(&affected->snapshots, viewed != NULL ? viewed->name : NULL);
    }
    if (spec->kind == KIND_CLAIM) {
        const Spec *binding = catalog_binding_of(world->catalog, spec->name);

        names_add(&affected->claims, spec->name);
        names_add(&affected->volumes, binding != NULL ? binding->name : NULL);
    }
}

static void note_users(const World *world, Affected *affected, const char *name)
{
    FOR_EACH(const Spec, user, catalog_lookup(world->catalog, INDEX_USERS, name))
        names_add(&affected->workloads, user->kind == KIND_WORKLOAD ? user->name : NULL);
}

void desired_adopt(World *world, const Change *change)
{
    Affected affected = {names_new(), names_new(), names_new(), names_new()};

    FOR_EACH(const Edit, edit, change->edits) {
        note_affected(world, &affected, edit->before);
        note_affected(world, &affected, edit->after);
        world->changes++;
        world->rebind = true;
    }
    FOR_EACH(const char, name, affected.volumes.list)
        sync_volume(world, name);
    FOR_EACH(const char, name, affected.claims.list) {
        sync_claim(world, name);
        note_users(world, &affected, name);
    }
    FOR_EACH(const char, name, affected.snapshots.list) {
        sync_snapshot(world, name);
        note_users(world, &affected, name);
    }
    FOR_EACH(const char, name, affected.workloads.list)
        sync_workload(world, name);
    names_clear(&affected.volumes);
    names_clear(&affected.claims);
    names_clear(&affected.snapshots);
    names_clear(&affected.workloads);
}

void desired_adopt_unsaved(World *world, const Change *change)
{
    FOR_EACH(const Edit, edit, change->edits)
        world_mark_unsaved(world, edit_subject(edit)->kind, edit_subject(edit)->name);
    desired_adopt(world, change);
}

GPtrArray *desired_pending(const World *world, bool shared)
{
    GPtrArray *claims = spec_array_new();
    g_autoptr(GList) names = g_hash_table_get_keys(world->pending);

    for (const GList *name = names; name != NULL; name = name->next) {
        const Spec *claim = catalog_find(world->catalog, KIND_CLAIM, name->data);

        if (spec_is_shared(claim) == shared)
            g_ptr_array_add(claims, spec_ref(claim));
    }
    g_ptr_array_sort(claims, spec_order);
    return claims;
}

void desired_keep_pending(World *world, const char *claim, char *reason)
{
    if (reason == NULL || strcmp(reason, g_hash_table_lookup(world->pending, claim)) == 0) {
        g_free(reason);
        return;
    }
    world_emit(world, KIND_CLAIM, claim, "pending", true, "%s", reason);
    g_hash_table_insert(world->pending, g_strdup(claim), reason);
}

static void bind_claim(World *world, Binder *binder, const Spec *claim)
{
    char *reason = binder_bind(binder, claim);

    if (reason == NULL)
        world_emit(world, KIND_CLAIM, claim->name, "bound", false, "bound to volume \"%s\"",
                   catalog_binding_of(world->catalog, claim->name)->name);
    desired_keep_pending(world, claim->name, reason);
}

/* Withdraws the drafts that no longer fit their claim or class, if provisioning has not begun. */
static void drop_stale_drafts(World *world)
{
    g_autoptr(Change) change = change_new(world->catalog);
    g_autoptr(GPtrArray) drafts = spec_array_new();

    FOR_EACH_VALUE(const Volume, volume, world->provisioning) {
        if (volume->provision == STATE_NONE && !spec_is_shared(volume->spec) &&
            volume->procedure == NULL && !as_volume(volume->spec)->temporary)
            g_ptr_array_add(drafts, spec_ref(volume->spec));
    }
    /* Sort, because the set is in the order of addresses, which a seed could not replay. */
    g_ptr_array_sort(drafts, spec_order);
    FOR_EACH(const Spec, draft, drafts)
        binder_review(change, draft);
    desired_adopt_unsaved(world, change);
    /* Free the old name now: the next draft needs it to find any storage of that name. */
    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->before->kind == KIND_VOLUME)
            world_prune_volume(world, world_find_volume(world, edit->before->name));
    }
}

void desired_bind(World *world)
{
    if (!world->rebind)
        return;
    drop_stale_drafts(world);

    g_autoptr(Change) change = change_new(world->catalog);
    g_autoptr(GPtrArray) claims = desired_pending(world, false);
    g_autoptr(Binder) binder =
        binder_new(change, world_node_name(world), world->volumes, world->random);
    FOR_EACH(const Spec, claim, claims)
        bind_claim(world, binder, claim);
    world->rebind = false;
    desired_adopt_unsaved(world, change);
}

/* Another volume that is the same device, or lives at the same path. */
static const char *find_duplicate(const World *world, const Volume *volume, const Spec *result)
{
    const GPtrArray *same = catalog_lookup(world->catalog, INDEX_STORAGE, result->storage);
    /* A source at its default is shared by all of the driver's volumes. */
    bool has_own_source =
        result->sources != NULL && !spec_source_is_default(result, result->sources[0]);
    const PathNode *node = has_own_source ? path_find(world->paths, result->sources[0]) : NULL;

    if (same != NULL && spec_has(result, TRAIT_UNIQUE))
        return ((const Spec *)same->pdata[0])->name;
    if (node == NULL)
        return NULL;
    FOR_EACH_USE(use, node->sources) {
        if (use->volume != volume && !volume_is_provisioning(use->volume))
            return use->volume->name;
    }
    return NULL;
}

bool desired_provisioned(World *world, Volume *volume, const Spec *result, GError **error)
{
    const char *duplicate = find_duplicate(world, volume, result);

    if (duplicate != NULL)
        return error_set(error, REASON_EXISTS, "the storage of that name is volume \"%s\"",
                         duplicate);

    if (spec_is_shared(result)) {
        volume->cluster.unshared = STEP_PROVISION;
        spec_replace(&volume->cluster.provisioned, result);
        return true;
    }

    g_autoptr(Change) change = change_new(world->catalog);
    binder_provisioned(change, volume->spec, result);
    desired_adopt_unsaved(world, change);
    return true;
}

void desired_reclaimed(World *world, Volume *volume, bool deleted)
{
    g_autoptr(Change) change = change_new(world->catalog);

    binder_reclaimed(change, volume->name, deleted, volume_reclaim(volume));
    desired_adopt_unsaved(world, change);
}

void desired_end_holders(World *world, const char *name)
{
    g_autoptr(Change) change = change_new(world->catalog);
    g_autoptr(GPtrArray) all = name == NULL ? catalog_sorted(world->catalog, KIND_WORKLOAD) : NULL;

    if (name != NULL)
        change_remove(change, KIND_WORKLOAD, name);
    FOR_EACH(const Spec, workload, all) {
        if (workload->origin == ORIGIN_HOLDER)
            change_remove(change, KIND_WORKLOAD, workload->name);
    }
    desired_adopt_unsaved(world, change);
}

void desired_set_stopped(World *world, Volume *volume, bool stopped)
{
    g_autofree char *key = g_strconcat(META_STOPPED_PREFIX, volume->name, NULL);

    if (volume->stopped == stopped)
        return;
    volume->stopped = stopped;
    world_put_meta(world, key, stopped ? json_true() : NULL);
    world_emit(world, KIND_VOLUME, volume->name, stopped ? "stopped" : "started", false, "%s",
               stopped ? "stopped" : "no longer stopped");
}

void desired_put(World *world, const Spec *spec)
{
    g_autoptr(Change) change = change_new(world->catalog);
    Volume *volume = world_volume(world, spec->name);
    const Failure before = volume->failures[BACK_OFF_CHORE];

    change_put(change, spec);
    desired_adopt_unsaved(world, change);
    /* Only an admin's change ends a back-off. */
    if (volume->failures[BACK_OFF_CHORE].message != NULL) {
        Failure *failure = volume_edit_failure(volume, BACK_OFF_CHORE);

        failure->count = before.count;
        failure->retry_at = before.retry_at;
    }
}

Volume *desired_add_temporary(World *world, const Spec *draft)
{
    g_autoptr(Change) change = change_new(world->catalog);

    change_put(change, draft);
    change_mark_released(change, draft, NULL, RECLAIM_RETAIN); /* so that no claim takes it */
    desired_adopt_unsaved(world, change);
    return world_find_volume(world, draft->name);
}

void desired_forget_clone_of(World *world, const Volume *volume)
{
    g_autoptr(Spec) spec = spec_copy(volume->spec);

    g_clear_pointer(&spec->as.volume.clone_of, g_free);
    desired_put(world, spec);
}

void desired_end_clone(World *world, const Volume *volume)
{
    const Spec *claim = catalog_claim_of(world->catalog, volume->name);

    if (as_volume(volume->spec)->from == NULL && as_volume(volume->spec)->clone_of == NULL)
        return;

    g_autoptr(Spec) spec = spec_copy(volume->spec);
    g_clear_pointer(&spec->as.volume.from, g_free);
    /* A clone that may be half made is finished as one. */
    if (volume->provision == STATE_NONE)
        g_clear_pointer(&spec->as.volume.clone_of, g_free);
    if (claim != NULL && claim->access == ACCESS_MANY_READERS)
        spec->access = ACCESS_MANY_READERS;
    desired_put(world, spec);
}
