/* SPDX-License-Identifier: MIT */
/* Follows a path through a mount table, as the kernel would if it had no links. It does no I/O. */
#pragma once

#include "mount/table.h"

typedef struct MountLookup MountLookup;

/* Takes a reference to `table`. If that is NULL, every path leads nowhere. */
MountLookup *mount_lookup_new(GHashTable *table);
void mount_lookup_free(MountLookup *lookup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MountLookup, mount_lookup_free)

/* The mount that the absolute, normalised `path` is on; NULL if the table does not have it. */
const MountEntry *mount_lookup_find(const MountLookup *lookup, const char *path);

/* Whether the root of the mount `bind` is the file or folder that is at `source` now. */
bool mount_lookup_shows(const MountLookup *lookup, const MountEntry *bind, const char *source);
