/* SPDX-License-Identifier: MIT */
#include "mount/lookup.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

/* Where a mount is attached. */
typedef struct Junction {
    const MountEntry *parent; /* NULL if that is outside this process's root */
    const char *path;
    size_t length;
} Junction;

struct MountLookup {
    GHashTable *table;
    GHashTable *mounts;   /* by Junction */
    GHashTable *parents;  /* a set of the mounts that have others on them */
    Junction junctions[]; /* one for each mount */
};

static guint junction_hash(gconstpointer data)
{
    const Junction *junction = data;

    return g_string_hash(&(GString){.str = (char *)junction->path, .len = junction->length});
}

static gboolean junction_equal(gconstpointer left, gconstpointer right)
{
    const Junction *first = left;
    const Junction *second = right;

    return first->parent == second->parent && first->length == second->length &&
           memcmp(first->path, second->path, first->length) == 0;
}

MountLookup *mount_lookup_new(GHashTable *table)
{
    guint count = table != NULL ? g_hash_table_size(table) : 0;
    MountLookup *lookup = g_malloc(sizeof *lookup + count * sizeof(Junction));
    Junction *junction = lookup->junctions;

    lookup->table = table != NULL ? g_hash_table_ref(table) : NULL;
    lookup->mounts = g_hash_table_new(junction_hash, junction_equal);
    lookup->parents = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE(MountEntry, entry, table) {
        const MountEntry *parent = mount_table_find(table, entry->parent);

        *junction =
            (Junction){parent != entry ? parent : NULL, entry->target, strlen(entry->target)};
        g_hash_table_add(lookup->parents, (gpointer)junction->parent);
        g_hash_table_insert(lookup->mounts, junction++, entry);
    }
    return lookup;
}

void mount_lookup_free(MountLookup *lookup)
{
    if (lookup == NULL)
        return;
    g_hash_table_unref(lookup->parents);
    g_hash_table_unref(lookup->mounts);
    g_clear_pointer(&lookup->table, g_hash_table_unref);
    g_free(lookup);
}

const MountEntry *mount_lookup_find(const MountLookup *lookup, const char *path)
{
    Junction at = {NULL, path, strlen("/")};

    /* A process keeps its root if something is mounted over that. */
    at.parent = g_hash_table_lookup(lookup->mounts, &at);
    while (path[at.length] != '\0') {
        const MountEntry *top = NULL;

        at.length += 1 + strcspn(path + at.length + 1, "/");
        while (g_hash_table_contains(lookup->parents, at.parent) &&
               (top = g_hash_table_lookup(lookup->mounts, &at)) != NULL)
            at.parent = top;
    }
    return at.parent;
}

/* What `path` has after `folder`, which it is in: "" or a slash and more. */
static const char *path_beneath(const char *path, const char *folder)
{
    if (strcmp(folder, "/") == 0)
        return strcmp(path, "/") == 0 ? "" : path;
    return path + strlen(folder);
}

bool mount_lookup_shows(const MountLookup *lookup, const MountEntry *bind, const char *source)
{
    const MountEntry *home = source[0] == '/' ? mount_lookup_find(lookup, source) : NULL;

    /* The table does not show what another machine has renamed or removed. */
    return home != NULL && home->local && home->device == bind->device &&
           path_within(bind->root, home->root) &&
           strcmp(path_beneath(bind->root, home->root), path_beneath(source, home->target)) == 0;
}
