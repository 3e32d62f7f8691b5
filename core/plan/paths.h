/* SPDX-License-Identifier: MIT */
/* The tree of mount targets and volume sources, which shows what must wait for which mount. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct PathUse PathUse;

/* One path of the tree. */
typedef struct PathNode {
    struct PathNode *parent;
    struct PathNode *child;           /* the newest */
    struct PathNode *next, *previous; /* among the children of its parent */
    PathUse *targets;                 /* the newest of the mounts at this path, wanted or made */
    PathUse *sources;                 /* the newest of the volumes that live at this path */
    unsigned held_targets;            /* beneath this path */
    unsigned held_sources;            /* at or beneath it */
    unsigned makers; /* the mounts that will remove this folder if they leave it empty */
    char name[];     /* the path's last component; "" for the root */
} PathNode;

/* One use of a path: by a mount as its target, or by a volume as a source. */
struct PathUse {
    union {
        struct Mount *mount;   /* if it is a target */
        struct Volume *volume; /* if not */
    };
    PathNode *node;
    PathUse *next, *previous; /* among the targets, or the sources, of that node */
    bool is_target;
    bool held;     /* the target is mounted, or the source is in use */
    unsigned made; /* how many of the path's last components Berth made */
};

#define FOR_EACH_USE(use, first)                                                                   \
    for (const PathUse *(use) = (first); (use) != NULL; (use) = (use)->next)

/* An empty tree, as a set of PathNodes. A node lasts while it, or one beneath it, has a use. */
GHashTable *paths_new(void);

/* NULL if nothing uses the path, or one beneath it. */
const PathNode *path_find(GHashTable *paths, const char *path);
/* The node's whole path, for g_free. */
char *path_of_node(const PathNode *node);

/* Moves the use to `path`, or out of the tree if that is NULL. A move resets `held` and `made`. */
void path_use_move(GHashTable *paths, PathUse *use, const char *path);
/* Moves it to where `other` is, which saves looking the path up. */
void path_use_join(GHashTable *paths, PathUse *use, const PathUse *other);

/* These set `held` and `made`, and update the counts in the nodes above. */
void path_use_hold(PathUse *use, bool held);
void path_use_set_made(PathUse *use, unsigned made);

/* The node after `node` in a walk over `top` and all beneath it; NULL at the end. */
const PathNode *path_walk(const PathNode *top, const PathNode *node);
