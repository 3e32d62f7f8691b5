/* SPDX-License-Identifier: MIT */
#include "model/nesting.h"

#include "base/each.h"
#include "model/clone.h"

#include <string.h>

typedef struct Search {
    const Catalog *catalog;
    const MountSpec *start;
    const Spec *volume; /* taken to be the start's; may be NULL */
    GPtrArray *reached; /* of MountSpec; also the queue of those to look at */
} Search;

/* Queues the mounts at `path` and above it. True if the start is among them. */
static bool reach_above(Search *search, const char *path, const MountSpec *except)
{
    g_autofree char *folder = g_strdup(path);

    for (char *end = folder + strlen(folder); end != NULL && end != folder;
         end = strrchr(folder, '/')) {
        *end = '\0';
        FOR_EACH(const Spec, workload, catalog_lookup(search->catalog, INDEX_TARGET, folder)) {
            FOR_EACH(MountSpec, mount, as_workload(workload)->mounts) {
                if (mount == except || g_strcmp0(mount->at, folder) != 0)
                    continue;
                if (mount == search->start)
                    return true;
                if (!g_ptr_array_find(search->reached, mount, NULL))
                    g_ptr_array_add(search->reached, mount);
            }
        }
    }
    return false;
}

static char *const *sources_of(const Search *search, const MountSpec *mount)
{
    if (search->volume != NULL && g_strcmp0(mount->claim, search->start->claim) == 0)
        return search->volume->sources;

    const Catalog *catalog = search->catalog;
    const Spec *storage = catalog_volume_for(catalog, mount);
    const Spec *claim = catalog_find(catalog, KIND_CLAIM, mount->claim);

    if (mount->snapshot != NULL)
        storage = clone_source(catalog, mount->snapshot);
    else if (storage == NULL && claim != NULL)
        storage = as_claim(claim)->volume != NULL
                      ? catalog_find(catalog, KIND_VOLUME, as_claim(claim)->volume)
                      : catalog_find(catalog, KIND_CLASS, clone_class(catalog, claim));
    return storage != NULL ? storage->sources : NULL;
}

const char *nesting_find_cycle(const Catalog *catalog, const MountSpec *mount, const Spec *volume)
{
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    Search search = {catalog, mount, volume, reached};

    g_ptr_array_add(reached, (gpointer)mount);
    FOR_EACH(const MountSpec, next, reached) {
        for (char *const *source = sources_of(&search, next); source != NULL && *source != NULL;
             source++) {
            if (reach_above(&search, *source, NULL))
                return *source;
        }
        /* Two mounts at one path are an error of their own. */
        if (g_strcmp0(next->at, mount->at) == 0 && next != mount)
            continue;
        if (reach_above(&search, next->at, next))
            return next->at;
    }
    return NULL;
}
