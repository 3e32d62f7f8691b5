/* SPDX-License-Identifier: MIT */
#include "plan/paths.h"

#include "base/text.h"

#include <string.h>

static void links_add(Links *links, GList *link)
{
    links->head = g_list_concat(link, links->head);
}

static void links_remove(Links *links, GList *link)
{
    links->head = g_list_remove_link(links->head, link);
}

static PathNode *ensure_node(GHashTable *paths, const char *path)
{
    PathNode *node = g_hash_table_lookup(paths, path);

    if (node != NULL)
        return node;
    node = NEW_NAMED(PathNode, path, path);
    node->sibling.data = node;
    g_hash_table_insert(paths, node->path, node);

    g_autofree char *above = g_path_get_dirname(path);
    if (strcmp(above, path) != 0) { /* also stops at a relative path's "." */
        node->parent = ensure_node(paths, above);
        links_add(&node->parent->children, &node->sibling);
    }
    return node;
}

static void prune(GHashTable *paths, PathNode *node)
{
    while (node != NULL && node->children.head == NULL && node->targets.head == NULL &&
           node->sources.head == NULL) {
        PathNode *parent = node->parent;

        if (parent != NULL)
            links_remove(&parent->children, &node->sibling);
        g_hash_table_remove(paths, node->path);
        node = parent;
    }
}

static Links *links_of(const PathUse *use)
{
    return use->mount != NULL ? &use->node->targets : &use->node->sources;
}

void path_use_move(GHashTable *paths, PathUse *use, const char *path)
{
    if (g_strcmp0(use->node != NULL ? use->node->path : NULL, path) == 0)
        return;
    if (use->node != NULL) {
        path_use_hold(use, false);
        path_use_set_made(use, 0);
        links_remove(links_of(use), &use->link);
        prune(paths, g_steal_pointer(&use->node));
    }
    if (path != NULL) {
        use->node = ensure_node(paths, path);
        use->link.data = use;
        links_add(links_of(use), &use->link);
    }
}

void path_use_hold(PathUse *use, bool held)
{
    if (use->held == held || use->node == NULL)
        return;
    use->held = held;
    for (PathNode *node = use->mount != NULL ? use->node->parent : use->node; node != NULL;
         node = node->parent) {
        unsigned *count = use->mount != NULL ? &node->held_targets : &node->held_sources;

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
    if (node->children.head != NULL)
        return node->children.head->data;
    while (node != top && node->sibling.next == NULL)
        node = node->parent;
    return node == top ? NULL : node->sibling.next->data;
}
