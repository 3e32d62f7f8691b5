/* SPDX-License-Identifier: MIT */
/*
 * A scan lists what is in use on the machine: the files that processes and the kernel refer to, and
 * the mounts of every namespace. That is slow on a busy machine, so steps share a scan. After an
 * error a scan goes on, to name the holders that it can, but it no longer proves that anything is
 * unused.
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
    uint64_t block_device; /* the device's number, if the file is a block device node */
    const char *path;      /* only where the numbers do not tell which folder the file is in */
    const char *loop;      /* the node of the loop device, if that is what uses the file */
    const struct Reference *next; /* with the same inode number */
} Reference;

/* A file seen through an overlay, which hides the file's real device and inode. */
typedef struct OverlayFile {
    const char *holder;
    uint64_t overlay;               /* the overlay's own device */
    int64_t created;                /* see file_creation_time() */
    const char *name;               /* NULL for the overlay's root */
    const struct OverlayFile *next; /* created at the same time */
} OverlayFile;

/* A scan's result. It is reference-counted, and read-only once it is complete. */
typedef struct Scan {
    ScanDepth depth;
    int64_t began, ended;
    const char *failure; /* the first error; NULL if the scan is complete */

    GPtrArray *references;
    GHashTable *by_inode; /* to the first Reference */
    GPtrArray *overlay_files;
    GHashTable *by_creation; /* to the first OverlayFile */
    GPtrArray *mounts;       /* of MountEntry: every namespace's, as seen from each root folder */

    GStringChunk *texts;
    GHashTable *visited; /* a set of the processes, namespaces and overlays that have been read */
    const char *own_id, *own_namespace;
    bool may_trace;
    bool may_compare; /* the ids in /proc are those that kcmp takes */
} Scan;

/*
 * Returns a recent scan that began after `since` (monotonic microseconds), which may be shared with
 * other threads. Never NULL. Release it with scan_unref().
 */
const Scan *scan_get(ScanDepth depth, int64_t since);
void scan_unref(const Scan *scan);

/* In nanoseconds; the time of the last change where the filesystem keeps no other. */
int64_t file_creation_time(const struct statx *file);

/* ---- Only for the files that build a scan */

/* Formats a string that the scan owns. */
const char *scan_print(Scan *scan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Marks the scan as incomplete. Only the first cause is kept. */
void scan_fail_with(Scan *scan, const char *cause);

/* The same because `path` could not be read, with the errno `code`. */
void scan_fail(Scan *scan, int code, const char *path);

/* The same, but it is no failure if the thread has ended. */
void scan_fail_thread(Scan *scan, const Thread *thread, int code, const char *path);

/* The same for one of the thread's links, but a security module's denial is no failure. */
void scan_fail_link(Scan *scan, const Thread *thread, int code, const char *link);

/* Adds a copy of the reference, whose strings the scan must own. */
void scan_add_reference(Scan *scan, const Reference *reference);

/* In references.c, these add the files that one thread, the loop devices or swap refer to. */
void scan_folders(Scan *scan, const Thread *thread);
void scan_descriptors(Scan *scan, const Thread *thread);
void scan_mappings(Scan *scan, const Thread *thread);
void scan_loop_devices(Scan *scan);
void scan_swap(Scan *scan);

/* In namespaces.c, these add a thread's mounts, or those of a namespace that it has open. */
void scan_namespace(Scan *scan, const Thread *thread);
void scan_hidden_namespace(Scan *scan, const Thread *thread);
void scan_namespace_descriptor(Scan *scan, const Thread *thread, const char *link);

/* In overlay.c, this adds an overlay's layers. `root` is the root folder of its namespace. */
void scan_overlay(Scan *scan, const MountEntry *mount, int root);
