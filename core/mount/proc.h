/* SPDX-License-Identifier: MIT */
/* What /proc tells of other processes, and of the machine's mount namespaces. */
#pragma once

#include "mount/watch.h"

typedef struct Namespace {
    char *where;        /* for a message; "" if it is ours */
    GHashTable *mounts; /* as of mount_table_read */
} Namespace;

/* The paths of a folder's numbered entries; none if it cannot be read. */
GPtrArray *proc_list(const char *path);

/* "process 12 (sleep)", of /proc/12. */
char *proc_name(const char *process);

/* Of Namespace: those of all threads, and those that a bind keeps. Read since the step began. */
GPtrArray *namespaces_get(const Watch *watch);
