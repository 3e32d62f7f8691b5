/* SPDX-License-Identifier: MIT */
/*
 * What the state itself calls for: the chores, a throw-away clone for a snapshot that is to be
 * mounted, and the end of whatever is temporary. This is also all that recovery from a crash takes.
 */
#include "model/snapshot.h"
#include "plan/binder.h"
#include "plan/desired.h"
#include "plan/procedures/common.h"

static const ProcedureType *const types[CHORE_COUNT] = {
    [CHORE_RESTORE] = &restore_chore, [CHORE_EMPTY] = &empty_chore,
    [CHORE_CLONE] = &clone_chore,     [CHORE_ALIAS] = &alias_chore,
    [CHORE_DISCARD] = &discard_chore,
};

/* A new set of the ids of the snapshots in use. `views` counts their throw-away clones too. */
static GHashTable *snapshots_in_use(const World *world, bool views)
{
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH(const Procedure, procedure, world->procedures) {
        if (procedure->snapshot != NULL)
            g_hash_table_add(ids, g_strdup(as_snapshot(procedure->snapshot)->id));
        FOR_EACH(const Spec, record, procedure->taking)
            g_hash_table_add(ids, g_strdup(as_snapshot(record)->id));
    }
    FOR_EACH_VALUE(const Volume, volume, world->tended) {
        const VolumeSpec *spec = volume->spec != NULL ? as_volume(volume->spec) : NULL;

        if (spec != NULL && spec->clone_of != NULL && (views || !spec->temporary))
            g_hash_table_add(ids, g_strdup(spec->clone_of));
        if (volume_chore(volume) == CHORE_RESTORE)
            g_hash_table_add(ids, g_strdup(volume->storage->restoring));
    }
    return ids;
}

char *procedures_reading(const World *world, const Spec *snapshot)
{
    g_autoptr(GHashTable) in_use = snapshots_in_use(world, false);

    if (!g_hash_table_contains(in_use, as_snapshot(snapshot)->id))
        return NULL;
    return g_strdup(
        "it is in use by an export, a copy or a restore; try again when that has ended");
}

/* A snapshot that nothing is taking will never be whole, and a temporary one has done its job. */
static void tend_unused_snapshot(World *world, const Spec *snapshot)
{
    const SnapshotSpec *record = as_snapshot(snapshot);
    g_autoptr(Change) change = change_new(world->catalog);

    if (record->state == SNAPSHOT_CREATING)
        snapshot_set_state(change, snapshot, SNAPSHOT_FAILED);
    else if (record->state == SNAPSHOT_READY && record->temporary)
        snapshot_set_state(change, snapshot, SNAPSHOT_DELETING);
    desired_adopt_unsaved(world, change);
}

static void provide_view(World *world, const Spec *snapshot)
{
    g_autofree char *name = g_strconcat(VIEW_PREFIX, as_snapshot(snapshot)->id, NULL);

    /* An earlier one may still be on its way out. */
    if (catalog_find(world->catalog, KIND_VOLUME, name) == NULL) {
        g_autoptr(Spec) view = binder_draft_view(world->catalog, name, snapshot);

        desired_add_temporary(world, view);
    }
}

static void discard_temporary(World *world, const Volume *volume)
{
    g_autoptr(Change) change = change_new(world->catalog);
    g_autoptr(Spec) spec = spec_copy(volume->spec);

    if (volume_is_untried_draft(volume)) {
        change_remove(change, KIND_BINDING, volume->name);
        change_remove(change, KIND_VOLUME, volume->name);
    } else {
        /* What its driver cannot delete is listed, so that the admin learns of it. */
        spec->as.volume.temporary = spec_has(spec, TRAIT_DELETE);
        spec->reclaim = RECLAIM_DELETE;
        change_put(change, spec);
        change_mark_released(change, spec, spec, RECLAIM_DELETE);
    }
    desired_adopt_unsaved(world, change);
}

/* The claim's `from` may have been changed or removed, or the claim deleted. */
static void follow_claim(World *world, Volume *volume)
{
    const Spec *claim = catalog_claim_of(world->catalog, volume->name);
    const char *from = claim != NULL ? as_claim(claim)->from : NULL;

    if (from == NULL) {
        desired_end_clone(world, volume);
    } else if (strcmp(from, as_volume(volume->spec)->from) != 0) {
        g_autoptr(Spec) spec = spec_copy(volume->spec);

        g_free(spec->as.volume.from);
        spec->as.volume.from = g_strdup(from);
        desired_put(world, spec);
    }
}

static void tend_volume(World *world, Volume *volume)
{
    if (as_volume(volume->spec)->temporary) {
        if (volume->wanted == 0 && volume_reclaim(volume) == RECLAIM_RETAIN)
            discard_temporary(world, volume);
        return;
    }
    /* The next try may have another source, and a temporary snapshot need not wait for it. */
    if (volume_is_untried_draft(volume) && as_volume(volume->spec)->clone_of != NULL)
        desired_forget_clone_of(world, volume);
    if (as_volume(volume->spec)->from != NULL)
        follow_claim(world, volume);
}

static void start_if_due(World *world, Volume *volume)
{
    if (!chore_is_due(world, volume))
        return;

    Procedure *procedure = procedure_new(world, types[volume_chore(volume)]);
    procedure->is_chore = procedure->released = true;
    procedure->target = volume;
    procedure_lock(world, procedure, volume);
}

static int by_name(gconstpointer left, gconstpointer right)
{
    return strcmp((*(const Volume *const *)left)->name, (*(const Volume *const *)right)->name);
}

void chores_start(World *world)
{
    if (g_hash_table_size(world->tended) == 0)
        return;

    g_autoptr(GPtrArray) volumes = g_ptr_array_new();
    FOR_EACH_VALUE(Volume, volume, world->tended) {
        if (volume->procedure == NULL)
            g_ptr_array_add(volumes, volume);
    }
    /* Sort, because the set is in the order of addresses, which a seed could not replay. */
    g_ptr_array_sort(volumes, by_name);
    FOR_EACH(Volume, volume, volumes) {
        if (volume->spec != NULL) {
            tend_volume(world, volume);
            start_if_due(world, volume);
        }
    }

    g_autoptr(GHashTable) in_use = snapshots_in_use(world, true);
    FOR_EACH(Volume, volume, volumes) {
        if (volume->snapshot == NULL)
            continue;
        if (volume->wanted > 0 && snapshot_find_ready(world->catalog, volume->name) != NULL) {
            provide_view(world, volume->snapshot);
        } else if (!g_hash_table_contains(in_use, as_snapshot(volume->snapshot)->id)) {
            tend_unused_snapshot(world, volume->snapshot);
            start_if_due(world, volume);
        }
    }
}
