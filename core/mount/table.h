/* SPDX-License-Identifier: MIT */
/* The kernel's mount table. Reading it costs 27 ms at 10,000 mounts, so readers share a copy. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* One line of mountinfo. `number` and `parent` are the kernel's mount ids. */
typedef struct MountEntry {
    uint64_t number, parent;
    uint64_t device;
    char *root; /* within its filesystem */
    char *target;
    char *source;          /* "" if it has none */
    char *overlay_options; /* NULL unless it is an overlay */
    const char *where;     /* set by a scan: its namespace, for a message; "" if that is ours */
    bool read_only;
    bool remote;   /* network, FUSE or autofs, so access to it may hang */
    bool local;    /* of a type that is known to be this machine's alone; some are neither */
    bool reflinks; /* it is of a type that can share blocks between files */
    bool smb;      /* its type is cifs or smb3 */
    bool covered;  /* another mount is on top of it */
    char texts[];  /* storage for the strings above */
} MountEntry;

/*
 * Parses a mountinfo file into a table from mount id to MountEntry; NULL on failure. The caller
 * unrefs this table, and those of the next three functions.
 */
GHashTable *mount_table_read(const char *file, GError **error);

/* This namespace's table, read again if it has changed or is over a second old. */
GHashTable *mount_table_get(GError **error);

/* The same, read no earlier than that moment of the monotonic clock. */
GHashTable *mount_table_since(int64_t moment, GError **error);

/* The copy that was read last, which may be out of date or NULL. */
GHashTable *mount_table_last(void);

/* Whether `table` is that copy, and the kernel has told of no change since it was read. */
bool mount_table_is_current(const GHashTable *table);

/* NULL if there is no such mount, or `table` is NULL. */
const MountEntry *mount_table_find(GHashTable *table, uint64_t number);
