/* SPDX-License-Identifier: MIT */
/* Walks over a folder tree: by descriptor, following no link, and staying on one mount. */
#pragma once

#include "base/error.h"
#include "model/observed.h"
#include "mount/watch.h"

#include <sys/stat.h>

/* The deepest that a walk recurses. Removal and search handle deeper trees in further passes. */
enum { TREE_DEPTH_LIMIT = 2048 };

/*
 * Whether the folder has no entry but an empty lost+found. One with recovered files in it counts as
 * data, so tree_empty() destroys nothing that was there when this said yes.
 */
bool tree_is_empty(int folder, bool *empty, GError **error);

/* Fails if the folder is one of the system's, which tree_empty() refuses. */
bool tree_may_empty(int folder, GError **error);

/* Removes all that is in the folder. A mount within it is left alone, and is an error. */
bool tree_empty(int folder, Watch *watch, GError **error);

/* Removes the entry, and all beneath it. One that is not there is no error. */
bool tree_remove(int parent, const char *name, Watch *watch, GError **error);

/*
 * Gives the tree to `group`, with read and write access, and the root last. Unless `always`, it
 * does nothing if the root is right already, like Kubernetes's OnRootMismatch.
 */
bool tree_regroup(int root, uint32_t group, bool always, Watch *watch, GError **error);

/* Looks at one entry for tree_search(). It returns 0 to go on, or an errno to stop. */
typedef int (*TreeExamine)(void *data, int parent, const char *name, const struct statx *entry);

/* Calls `examine` for each entry, and last for the root as ".". Stops at the first error. */
bool tree_search(int root, TreeExamine examine, void *data, Watch *watch, GError **error);

/* Counts the bytes and inodes in use. */
bool tree_count(int root, Usage *usage, Watch *watch, GError **error);
