/* SPDX-License-Identifier: MIT */
#include "model/sharing.h"

#include "base/each.h"

#include <string.h>

static const Spec *find_own(const Catalog *catalog, Kind kind, const char *name)
{
    const Spec *spec = catalog_find(catalog, kind, name);

    return spec != NULL && !spec_is_shared(spec) ? spec : NULL;
}

/* Volumes and claims share one set of names. */
static const Spec *find_own_storage(const Catalog *catalog, const char *name)
{
    const Spec *spec = find_own(catalog, KIND_VOLUME, name);

    spec = spec != NULL ? spec : find_own(catalog, KIND_CLAIM, name);
    return spec != NULL ? spec : find_own(catalog, KIND_BINDING, name);
}

const Spec *sharing_find_clash(const Catalog *catalog, const Spec *spec)
{
    const Spec *clash = spec->kind == KIND_CLASS || spec->kind == KIND_WORKLOAD
                            ? find_own(catalog, spec->kind, spec->name)
                            : find_own_storage(catalog, spec->name);

    if (clash == NULL && spec->kind == KIND_CLAIM)
        clash = find_own(catalog, KIND_CLASS, claim_class(spec));
    if (clash == NULL)
        clash = find_own_storage(catalog, as_binding(spec)->claim != NULL ? as_binding(spec)->claim
                                                                          : as_claim(spec)->volume);
    FOR_EACH(const MountSpec, mount, as_workload(spec)->mounts)
        clash = clash != NULL ? clash : find_own_storage(catalog, mount_source(mount));
    return clash;
}

static bool mounts_snapshot(const Spec *spec)
{
    FOR_EACH(const MountSpec, mount, as_workload(spec)->mounts) {
        if (mount->snapshot != NULL)
            return true;
    }
    return false;
}

/* Why `spec` cannot be an object of the cluster, or NULL. */
static char *why_not_shareable(const Catalog *catalog, const Spec *spec)
{
    const Spec *clash = sharing_find_clash(catalog, spec);

    if (spec->kind == KIND_WORKLOAD && as_workload(spec)->node == NULL)
        return g_strdup("a cluster's workload needs its node; add node = \"...\";");
    if (spec->snapshots != NULL || as_claim(spec)->from != NULL || mounts_snapshot(spec))
        return g_strdup("a cluster has no snapshots or copies; leave out snapshots, from and "
                        "snapshot, or apply it without --cluster");
    if (spec->at != NULL)
        return g_strdup("`at` names no node; in a cluster, declare a workload");
    if ((spec->kind == KIND_CLASS && strcmp(spec->name, DEFAULT_CLASS) == 0) ||
        (spec->kind == KIND_CLAIM && g_strcmp0(claim_class(spec), DEFAULT_CLASS) == 0))
        return g_strdup("the class \"" DEFAULT_CLASS "\" is each node's own; name another class");
    return clash == NULL ? NULL
                         : g_strdup_printf("%s \"%s\" is this node's own, so the cluster cannot "
                                           "use it; apply that with --cluster too",
                                           kind_name(clash->kind), clash->name);
}

static char *check_edit(const Catalog *catalog, const Spec *spec, const Surroundings *around)
{
    if (spec_is_shared(spec))
        return why_not_shareable(catalog, spec);
    if (as_workload(spec)->node != NULL && around->node != NULL &&
        strcmp(as_workload(spec)->node, around->node) != 0)
        return g_strdup_printf("its node is \"%s\", and this is \"%s\"; apply it with --cluster",
                               as_workload(spec)->node, around->node);
    return NULL;
}

void sharing_validate(const Change *change, const Surroundings *surroundings, Problems *problems)
{
    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *spec = edit->after;
        g_autofree char *why = spec != NULL && spec->origin == ORIGIN_DECLARED &&
                                       kind_info(spec->kind)->sections != NULL
                                   ? check_edit(change->catalog, spec, surroundings)
                                   : NULL;

        if (why != NULL)
            problems_add(problems, SEVERITY_ERROR, spec->place, "%s \"%s\": %s",
                         kind_name(spec->kind), spec->name, why);
    }
}
