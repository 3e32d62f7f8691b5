/* SPDX-License-Identifier: MIT */
/*
 * A scan lists what is in use on the machine: the files that processes and the kernel refer to, and
 * the mounts of every namespace. It takes as long as the machine is busy, so steps share one. A
 * scan that meets an error goes on, to name what it can, but proves nothing to be free.
 */
#pragma once

#include "mount/fd.h"
#include "mount/proc.h"
#include "mount/table.h"

/* Each depth includes those before it. */
typedef enum ScanDepth { SCAN_FILES, SCAN_MOUNTS, SCAN_OVERLAYS, SCAN_DEPTH_COUNT } ScanDepth;

/* One use of a file. A number that is not known is 0. */
typedef struct Reference {
    const char *holder; /* for a message */
    uint64_t device, inode;
    uint64_t mount;
    uint64_t block_device; /* that the file is a node of */
    const char *path;      /* only where the numbers do not tell which folder the file is in */
    const struct Reference *next; /* with the same inode number */
} Reference;

/* A file as an overlay shows it, which is without the device and inode that it really has. */
typedef struct OverlayFile {
    const char *holder;
    uint64_t overlay;               /* the overlay's own device */
    int64_t created;                /* see file_creation_time() */
    const char *name;               /* NULL for the overlay's root */
    const struct OverlayFile *next; /* created at the same time */
} OverlayFile;

typedef struct Namespace {
    const char *where;  /* for a message; "" if it is ours */
    GHashTable *mounts; /* as of mount_table_read() */
} Namespace;

typedef struct Scan {
    ScanDepth depth;
    int64_t began, ended;
    char *failure; /* the first error; NULL if the scan is complete */

    GPtrArray *references;
    GHashTable *by_inode; /* to the first Reference */
    GPtrArray *overlay_files;
    GHashTable *by_creation; /* to the first OverlayFile */
    GPtrArray *namespaces;

    GStringChunk *texts;
    GHashTable *visited; /* a set of the namespaces and overlays that have been read */
    const char *own_namespace;
    bool may_trace;
} Scan;

/* A scan that began after `since` and has just ended, so it may be another thread's. */
const Scan *scan_get(ScanDepth depth, int64_t since);
void scan_unref(const Scan *scan);
typedef const Scan SharedScan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedScan, scan_unref)

/* In nanoseconds; the time of the last change where the filesystem keeps no other. */
int64_t file_creation_time(const struct statx *file);

/* ---- For the parts of a scan */

/* A text that lives as long as the scan. */
const char *scan_print(Scan *scan, const char *format, ...) G_GNUC_PRINTF(2, 3);

void scan_fail(Scan *scan, int code, const char *path);

/* The same, but it is no failure if the thread has ended. */
void scan_fail_thread(Scan *scan, const Thread *thread, int code, const char *path);

/* The same for one of the thread's links, which may be shielded. */
void scan_fail_link(Scan *scan, const Thread *thread, int code, const char *link);

void scan_add_reference(Scan *scan, const Reference *reference);

/* references.c */
void scan_folders(Scan *scan, const Thread *thread);
void scan_descriptors(Scan *scan, const Thread *thread);
void scan_mappings(Scan *scan, const Thread *thread);
void scan_loop_devices(Scan *scan);
void scan_swap(Scan *scan);

/* namespaces.c */
void scan_namespace(Scan *scan, const Thread *thread);
void scan_hidden_namespace(Scan *scan, const Thread *thread);
void scan_namespace_descriptor(Scan *scan, const Thread *thread, const char *link);

/* overlay.c. `root` is the root folder of the namespace that has the mount. */
void scan_overlay(Scan *scan, const MountEntry *mount, int root, const char *where);
