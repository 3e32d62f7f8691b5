/* SPDX-License-Identifier: MIT */
#include "plan/repair.h"

#include "base/each.h"
#include "plan/binder.h"
#include "plan/desired.h"
#include "plan/world.h"

#include <string.h>

#define ADD_LINE(lines, ...) g_ptr_array_add(lines, g_strdup_printf(__VA_ARGS__))

typedef struct Repair {
    World *world;
    Catalog *catalog;
    Change *change;
    const RepairReport *report;
} Repair;

/* This node's objects, in an array that outlasts edits. The cluster's are safe in etcd. */
static GPtrArray *all_of(const Repair *repair, Kind kind)
{
    GPtrArray *specs = spec_array_new();

    FOR_EACH_VALUE(const Spec, spec, catalog_all(repair->catalog, kind)) {
        if (!spec_is_shared(spec))
            g_ptr_array_add(specs, spec_ref(spec));
    }
    g_ptr_array_sort(specs, spec_order);
    return specs;
}

/* With no claim, the volume is released, and keeps its data. */
static void put_binding(const Repair *repair, const char *volume, const char *claim)
{
    g_autoptr(Spec) binding = spec_new(KIND_BINDING, volume);

    binding->as.binding.claim = g_strdup(claim);
    binding->reclaim = RECLAIM_RETAIN;
    change_put(repair->change, binding);
}

/* Restores lost volumes from their state rows, which hold the whole specification while up. */
static void restore_volumes(const Repair *repair)
{
    FOR_EACH_VALUE(const Volume, volume, repair->world->volumes) {
        const Spec *spec = volume->active;

        if (volume->spec == NULL && spec != NULL &&
            (spec_is_provisioned(spec) || spec->owner != OWNER_CONFIG)) {
            change_put(repair->change, spec);
            ADD_LINE(repair->report->notes, "volume \"%s\" is restored from its state", spec->name);
        }
    }
}

static void keep_as_orphan(const Repair *repair, const Spec *binding)
{
    const Spec *volume = catalog_find(repair->catalog, KIND_VOLUME, binding->name);
    g_autoptr(Spec) orphan = spec_new(KIND_CLAIM, as_binding(binding)->claim);

    orphan->origin = ORIGIN_ORPHANED;
    orphan->owner = volume != NULL ? volume->owner : OWNER_API;
    change_put(repair->change, orphan);
    ADD_LINE(repair->report->notes, "claim \"%s\" was lost; declare it again to have its data back",
             orphan->name);
}

static void review_bindings(const Repair *repair)
{
    g_autoptr(GPtrArray) bindings = all_of(repair, KIND_BINDING);

    FOR_EACH(const Spec, binding, bindings) {
        if (as_binding(binding)->claim != NULL &&
            catalog_find(repair->catalog, KIND_CLAIM, as_binding(binding)->claim) == NULL)
            keep_as_orphan(repair, binding);
        /*
         * Cancel the reclaim: the row may be old, and the volume may have passed to another claim.
         */
        if (as_binding(binding)->claim == NULL && binding->reclaim != RECLAIM_RETAIN) {
            put_binding(repair, binding->name, NULL);
            ADD_LINE(repair->report->notes,
                     "volume \"%s\" was due to be erased, and keeps its data", binding->name);
        }
    }
}

static bool is_unbound(const Repair *repair, const char *volume)
{
    const Spec *spec = catalog_find(repair->catalog, KIND_VOLUME, volume);

    return volume != NULL && catalog_find(repair->catalog, KIND_BINDING, volume) == NULL &&
           (spec == NULL || !spec_is_shared(spec));
}

static bool is_offered_to(const Spec *volume, const Spec *claim)
{
    return volume != NULL && g_strcmp0(volume->class_name, claim_class(claim)) == 0;
}

static bool may_be_own(const Repair *repair, const Spec *claim, const char *name)
{
    return is_unbound(repair, name) &&
           (is_offered_to(catalog_find(repair->catalog, KIND_VOLUME, name), claim) ||
            binder_is_name_for(world_node_name(repair->world), claim->name, name));
}

/* The volume that is mounted for the claim, as the journal or else the kernel has it. */
static const char *find_mounted(const Repair *repair, const Spec *claim)
{
    const Volume *stand_in = world_find_volume(repair->world, claim->name);

    if (stand_in == NULL)
        return NULL;
    FOR_EACH_LINK(const Mount, wanted, &stand_in->mounts) {
        const char *shown = wanted->want != NULL
                                ? g_hash_table_lookup(repair->report->mounted, wanted->want->path)
                                : NULL;

        FOR_EACH_LINK(const Mount, had, &wanted->workload->mounts) {
            if (had->have != NULL && strcmp(had->name, wanted->name) == 0 &&
                may_be_own(repair, claim, had->volume->name))
                return had->volume->name;
        }
        if (may_be_own(repair, claim, shown))
            return shown;
    }
    return NULL;
}

/* The one volume that is named after the claim. */
static const char *find_by_name(const Repair *repair, const Spec *claim, const Spec *class)
{
    g_autofree char *plain = g_strconcat(world_node_name(repair->world), "-", claim->name, NULL);
    const Spec *volume = catalog_find(repair->catalog, KIND_VOLUME, plain);

    return volume != NULL && class != NULL && spec_is_provisioned(volume) &&
                   is_unbound(repair, plain)
               ? volume->name
               : NULL;
}

static const Spec *class_of(const Repair *repair, const Spec *claim)
{
    return as_claim(claim)->volume == NULL
               ? catalog_find(repair->catalog, KIND_CLASS, claim_class(claim))
               : NULL;
}

/* Drafts a lost volume again under its old name, so that provisioning finds the old storage. */
static void redraft(const Repair *repair, const Spec *claim, const char *name)
{
    const Spec *class = class_of(repair, claim);

    if (class == NULL || catalog_find(repair->catalog, KIND_VOLUME, name) != NULL ||
        !binder_is_name_for(world_node_name(repair->world), claim->name, name))
        return;

    g_autoptr(Spec) draft = binder_draft(name, claim, class);
    change_put(repair->change, draft);
    ADD_LINE(repair->report->notes, "volume \"%s\" was lost, and takes the storage of that name",
             name);
}

static void rebind(const Repair *repair, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(repair->catalog, claim->name);
    const char *name = binding != NULL ? binding->name : NULL;

    if (name == NULL && as_claim(claim)->volume == NULL) {
        name = find_mounted(repair, claim);
        name = name != NULL ? name : find_by_name(repair, claim, class_of(repair, claim));
    } else if (name == NULL && is_unbound(repair, as_claim(claim)->volume)) {
        name = as_claim(claim)->volume;
    }
    if (name == NULL)
        return;
    if (binding == NULL) {
        put_binding(repair, name, claim->name);
        ADD_LINE(repair->report->notes, "claim \"%s\" is bound to volume \"%s\"", claim->name,
                 name);
    }
    if (claim->origin != ORIGIN_ORPHANED)
        redraft(repair, claim, name);
}

static bool is_free(const Repair *repair, const Spec *volume)
{
    return volume->kind == KIND_VOLUME && volume->class_name != NULL &&
           is_unbound(repair, volume->name) &&
           catalog_lookup(repair->catalog, INDEX_USERS, volume->name) == NULL;
}

/*
 * Reports a claim whose volume is unknown. It is an obstacle if the binder might give it another
 * claim's data, or an empty volume in place of its own.
 */
static void report_unbound(const Repair *repair, const Spec *claim)
{
    const Spec *class = class_of(repair, claim);
    const char *risk = class != NULL && class->reclaim == RECLAIM_RECYCLE
                           ? "its class names volumes at random"
                           : NULL;

    FOR_EACH(const Spec, member, catalog_lookup(repair->catalog, INDEX_CLASS, claim_class(claim)))
        risk = is_free(repair, member) ? "a volume of its class may hold its data" : risk;
    if (risk != NULL)
        ADD_LINE(
            repair->report->obstacles,
            "claim \"%s\" has no record of its volume, and %s; name the volume in the claim, with "
            "volume = \"...\", or leave the claim out until afterwards",
            claim->name, risk);
    else
        ADD_LINE(
            repair->report->notes,
            "claim \"%s\" has no record of its volume; it takes the storage that is named after "
            "it, or if there is none, new storage",
            claim->name);
}

static void review_claims(const Repair *repair)
{
    g_autoptr(GPtrArray) claims = all_of(repair, KIND_CLAIM);
    g_autoptr(GPtrArray) volumes = all_of(repair, KIND_VOLUME);

    FOR_EACH(const Spec, claim, claims)
        rebind(repair, claim);
    FOR_EACH(const Spec, claim, claims) {
        if (as_claim(claim)->volume == NULL &&
            catalog_binding_of(repair->catalog, claim->name) == NULL)
            report_unbound(repair, claim);
    }
    FOR_EACH(const Spec, volume, volumes) {
        if (!is_free(repair, volume))
            continue;
        put_binding(repair, volume->name, NULL);
        ADD_LINE(
            repair->report->notes,
            "volume \"%s\" may hold a lost claim's data, so it is released; `berthctl release %s` "
            "offers it again",
            volume->name, volume->name);
    }
}

/*
 * A mounted workload that only the journal declared may be lost rather than deleted, so it is an
 * obstacle. The files and etcd still say which of their own workloads are gone.
 */
static void check_unwanted_mounts(const Repair *repair)
{
    FOR_EACH_VALUE(const Mount, mount, repair->world->mounts) {
        const Workload *workload = mount->workload;

        if (mount->state != STATE_NONE && workload->owner != OWNER_CONFIG &&
            workload->owner != OWNER_CLUSTER &&
            catalog_find(repair->catalog, KIND_WORKLOAD, workload->name) == NULL &&
            g_hash_table_contains(repair->report->mounted, mount->have->path))
            ADD_LINE(
                repair->report->obstacles,
                "workload \"%s\" is lost, but still mounted at %s; apply it again, or unmount that",
                workload->name, mount->have->path);
    }
}

/* Marks storage as formatted: its row may be lost, or show a finished format as unfinished. */
static void forbid_formats(World *world)
{
    FOR_EACH_VALUE(Storage, storage, world->storages) {
        const Volume *volume = storage->volumes != NULL ? storage->volumes->data : NULL;

        const Spec *spec = volume != NULL ? volume_current(volume) : NULL;

        if (storage->history.state == FORMAT_UNSEEN &&
            (spec == NULL || (!spec_uses_core_mounter(spec) && spec->encryption == NULL)))
            continue;
        storage->history.state = FORMAT_SEEN;
        world_mark_unsaved(world, TABLE_STORAGE, storage->key);
    }
}

/* Any of these rows may be out of date, and acting on it would then erase good data. */
static void spare_unfinished_work(const Repair *repair)
{
    g_autoptr(GPtrArray) snapshots = all_of(repair, KIND_SNAPSHOT);
    g_autoptr(GPtrArray) volumes = all_of(repair, KIND_VOLUME);

    FOR_EACH(const Spec, snapshot, snapshots) {
        if (as_snapshot(snapshot)->temporary || !snapshot_is_transient(snapshot))
            continue;

        g_autoptr(Spec) spared = spec_copy(snapshot);
        spared->as.snapshot.state = SNAPSHOT_FAILED;
        spared->as.snapshot.spared = true;
        change_put(repair->change, spared);
        ADD_LINE(repair->report->notes,
                 "snapshot \"%s\" was being taken or deleted, and is kept as failed; `berthctl "
                 "delete snapshot %s` removes it",
                 spared->name, spared->name);
    }
    FOR_EACH(const Spec, volume, volumes) {
        if (!as_volume(volume)->temporary || as_volume(volume)->clone_of != NULL)
            continue;

        g_autoptr(Spec) spared = spec_copy(volume);
        spared->as.volume.temporary = false;
        change_put(repair->change, spared);
        ADD_LINE(repair->report->notes,
                 "volume \"%s\" was the target of a move, and keeps its data", spared->name);
    }
}

static void drop_marks(World *world, const RepairReport *report)
{
    FOR_EACH_VALUE(Storage, storage, world->storages) {
        if (!storage->dirty && storage->restoring == NULL)
            continue;
        storage_clear_marks(storage);
        world_mark_unsaved(world, TABLE_STORAGE, storage->key);
        ADD_LINE(
            report->notes,
            "volume \"%s\" was being filled or restored, and is left as it is; check what it holds",
            storage->volume != NULL ? storage->volume : storage->key);
        for (const GSList *link = storage->volumes; link != NULL; link = link->next) {
            volume_wake_mounts(world, link->data);
            volume_changed(world, link->data);
        }
    }
}

bool repair_world(World *world, const RepairReport *report)
{
    g_autoptr(Change) change = change_new(world->catalog);
    const Repair repair = {world, world->catalog, change, report};

    restore_volumes(&repair);
    spare_unfinished_work(&repair);
    review_bindings(&repair);
    review_claims(&repair);
    check_unwanted_mounts(&repair);
    if (report->obstacles->len > 0) {
        change_undo(change);
        return false;
    }
    desired_adopt_unsaved(world, change);
    forbid_formats(world);
    drop_marks(world, report);
    return true;
}
