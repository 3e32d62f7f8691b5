/* SPDX-License-Identifier: MIT */
/* The tree of the paths that are mounted on or lived in, which tells who waits for whom. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct PathNode {
    struct PathNode *parent;
    GList sibling;
    GQueue children;       /* of PathNode */
    GQueue targets;        /* of PathUse: mounts at this path, wanted or made */
    GQueue sources;        /* of PathUse: volumes that live at this path */
    unsigned held_targets; /* beneath this path */
    unsigned held_sources; /* at or beneath it */
    unsigned makers;       /* the mounts that will remove this folder if they leave it empty */
    char path[];
} PathNode;

/* One use of a path: by a slot as its target, or by a volume as a source. */
typedef struct PathUse {
    struct Mount *mount;
    struct Volume *volume;
    PathNode *node;
    GList link;
    bool held;
    unsigned made; /* how many of the path's last components Berth made */
} PathUse;

/* From paths to PathNodes. A node lasts while it, or one beneath it, has a use. */
GHashTable *paths_new(void);

/* `path` may be NULL. At a new path, the use holds and has made nothing. */
void path_use_move(GHashTable *paths, PathUse *use, const char *path);
void path_use_hold(PathUse *use, bool held);
void path_use_set_made(PathUse *use, unsigned made);

/* The next node of a walk over `top` and all beneath it. */
const PathNode *path_walk(const PathNode *top, const PathNode *node);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name */
#define FOR_EACH_LINK(Type, item, queue)                                                           \
    for (Type * item, *item##_link = (Type *)(queue)->head;                                        \
         item##_link != NULL && (item = ((GList *)item##_link)->data,                              \
                                item##_link = (Type *)((GList *)item##_link)->next, true);)
/* NOLINTEND(bugprone-macro-parentheses) */
