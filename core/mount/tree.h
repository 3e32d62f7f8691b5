/* SPDX-License-Identifier: MIT */
/* Walks over a folder tree: by descriptor, following no link, and staying on one mount. */
#pragma once

#include "base/error.h"
#include "model/observed.h"
#include "mount/watch.h"

#include <sys/stat.h>

/* Removal and search go deeper. */
enum { TREE_DEPTH_LIMIT = 2048 };

/* Removes all that is in the folder. A mount within it is left alone, and is an error. */
bool tree_empty(int folder, Watch *watch, GError **error);

/* Removes the entry, and all beneath it. One that is not there is no error. */
bool tree_remove(int parent, const char *name, Watch *watch, GError **error);

/* Gives all to the group, the root last. Unless `always`, a root that is right ends it at once. */
bool tree_regroup(int root, uint32_t group, bool always, Watch *watch, GError **error);

/* Returns 0 to go on, or an errno. */
typedef int (*TreeExamine)(void *data, int parent, const char *name, const struct statx *entry);

/* Examines each entry, and last the root as ".". It ends at the first error. */
bool tree_search(int root, TreeExamine examine, void *data, Watch *watch, GError **error);

/* Counts the bytes and inodes in use. */
bool tree_count(int root, Usage *usage, Watch *watch, GError **error);
