/* SPDX-License-Identifier: MIT */
#include "plan/paths.h"

#include "base/text.h"

#include <string.h>

static guint node_hash(gconstpointer data)
{
    const PathNode *node = data;

    return g_str_hash(node->name) ^ g_direct_hash(node->parent);
}

static gboolean node_equal(gconstpointer left, gconstpointer right)
{
    const PathNode *first = left;
    const PathNode *second = right;

    return first->parent == second->parent && strcmp(first->name, second->name) == 0;
}

GHashTable *paths_new(void)
{
    return g_hash_table_new_full(node_hash, node_equal, g_free, NULL);
}

static PathNode *add_node(GHashTable *paths, PathNode *parent, const char *name)
{
    PathNode *node = NEW_NAMED(PathNode, name, name);

    node->parent = parent;
    g_hash_table_add(paths, node);
    if (parent == NULL)
        return node;
    node->next = parent->child;
    if (node->next != NULL)
        node->next->previous = node;
    parent->child = node;
    return node;
}

static void remove_node(GHashTable *paths, PathNode *node)
{
    if (node->next != NULL)
        node->next->previous = node->previous;
    if (node->previous != NULL)
        node->previous->next = node->next;
    else if (node->parent != NULL)
        node->parent->child = node->next;
    g_hash_table_remove(paths, node);
}

/* Finds the path's node, from the root down. Missing ones are added if `add`, or else give NULL. */
static PathNode *descend(GHashTable *paths, const char *path, bool add)
{
    g_autofree PathNode *wanted = g_malloc(sizeof *wanted + strlen(path) + 1);

    wanted->parent = NULL;
    for (const char *rest = path;;) {
        size_t length = strcspn(rest, "/");

        memcpy(wanted->name, rest, length);
        wanted->name[length] = '\0';

        PathNode *node = g_hash_table_lookup(paths, wanted);
        if (node == NULL && add)
            node = add_node(paths, wanted->parent, wanted->name);
        rest += length + strspn(rest + length, "/");
        if (node == NULL || *rest == '\0')
            return node;
        wanted->parent = node;
    }
}

const PathNode *path_find(GHashTable *paths, const char *path)
{
    return descend(paths, path, false);
}

char *path_of_node(const PathNode *node)
{
    GString *path = g_string_new(node->name);

    for (const PathNode *above = node->parent; above != NULL; above = above->parent)
        g_string_prepend(g_string_prepend_c(path, '/'), above->name);
    return g_string_free(path->len > 0 ? path : g_string_assign(path, "/"), false);
}

static void prune(GHashTable *paths, PathNode *node)
{
    while (node != NULL && node->child == NULL && node->targets == NULL && node->sources == NULL) {
        PathNode *parent = node->parent;

        remove_node(paths, node);
        node = parent;
    }
}

static PathUse **newest_beside(const PathUse *use)
{
    return use->is_target ? &use->node->targets : &use->node->sources;
}

static void link_use(PathUse *use)
{
    use->previous = NULL;
    use->next = *newest_beside(use);
    if (use->next != NULL)
        use->next->previous = use;
    *newest_beside(use) = use;
}

static void unlink_use(const PathUse *use)
{
    if (use->next != NULL)
        use->next->previous = use->previous;
    if (use->previous != NULL)
        use->previous->next = use->next;
    else
        *newest_beside(use) = use->next;
}

static void move_to_node(GHashTable *paths, PathUse *use, PathNode *node)
{
    PathNode *old = use->node;

    if (node == old)
        return;
    if (old != NULL) {
        path_use_hold(use, false);
        path_use_set_made(use, 0);
        unlink_use(use);
    }
    use->node = node;
    if (node != NULL)
        link_use(use);
    prune(paths, old);
}

void path_use_move(GHashTable *paths, PathUse *use, const char *path)
{
    move_to_node(paths, use, path != NULL ? descend(paths, path, true) : NULL);
}

void path_use_join(GHashTable *paths, PathUse *use, const PathUse *other)
{
    move_to_node(paths, use, other->node);
}

void path_use_hold(PathUse *use, bool held)
{
    if (use->held == held || use->node == NULL)
        return;
    use->held = held;
    for (PathNode *node = use->is_target ? use->node->parent : use->node; node != NULL;
         node = node->parent) {
        unsigned *count = use->is_target ? &node->held_targets : &node->held_sources;

        *count = held ? *count + 1 : *count - 1;
    }
}

void path_use_set_made(PathUse *use, unsigned made)
{
    PathNode *node = use->node;

    for (unsigned depth = 0; node != NULL && depth < MAX(made, use->made); depth++) {
        node->makers += depth < made ? 1 : 0;
        node->makers -= depth < use->made ? 1 : 0;
        node = node->parent;
    }
    use->made = made;
}

const PathNode *path_walk(const PathNode *top, const PathNode *node)
{
    if (node->child != NULL)
        return node->child;
    while (node != top && node->next == NULL)
        node = node->parent;
    return node == top ? NULL : node->next;
}
