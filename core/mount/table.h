/* SPDX-License-Identifier: MIT */
/* The kernel's mount table. Reading it costs 27 ms at 10,000 mounts, so readers share a copy. */
#pragma once

#include "model/error.h"

#include <stdint.h>

typedef struct MountEntry {
    uint64_t number, parent;
    uint64_t device;
    char *root; /* within its filesystem */
    char *target;
    char *source;
    bool covered; /* another mount is on top of it */
} MountEntry;

/* From mount numbers to MountEntry; NULL on failure. */
GHashTable *mount_table_read(const char *file, GError **error);

/* This namespace's table, read again only if it has changed. For g_hash_table_unref. */
GHashTable *mount_table_get(GError **error);

const MountEntry *mount_table_find(GHashTable *table, uint64_t number);
