/* SPDX-License-Identifier: MIT */
/*
 * Reads a tree for a copy or an archive: each folder before what is in it, at any depth, following
 * no link and staying on one mount.
 */
#pragma once

#include "mount/entry.h"

/*
 * Takes one entry. `contents` is a regular file's descriptor, open for reading. It is -1 for any
 * other type, for a hard link, and for a file that is mounted on, which then has the size 0.
 */
typedef bool (*EntryVisit)(void *data, const Entry *entry, int contents, GError **error);

/*
 * Calls `visit` for the folder `root`, which may be O_PATH, and for all beneath it, until one call
 * fails. A mount point appears empty, and an entry that is removed meanwhile is left out.
 */
bool tree_read(int root, EntryVisit visit, void *data, GError **error);
