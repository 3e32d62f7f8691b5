/* SPDX-License-Identifier: MIT */
/*
 * Copies files, devices and trees: by reflink where the filesystem can, and otherwise byte by byte,
 * leaving out holes. A copy reports its progress in bytes through watch_advance(), and stops when
 * the watch is over. After a failure the target holds a part of the copy, which the caller removes.
 */
#pragma once

#include "base/error.h"
#include "mount/watch.h"

/* How to copy. All zero is the usual case. */
typedef struct CopyOptions {
    int64_t deadline;  /* monotonic microseconds, such as the end of a freeze; 0 for none */
    bool reflink_only; /* for copy_file(): fail with REASON_UNSUPPORTED rather than copy bytes */
    bool no_reflink;   /* share no blocks with the source, as a thick image must not */
    bool skip_sync;    /* the caller calls copy_sync() later, as it should after a thaw */
} CopyOptions;

/*
 * Copies the contents of a regular file or block device, which is open for reading. The target is
 * open for reading and writing. It is an empty regular file, or a block device that is at least as
 * large as the source. A reflink is atomic, and cannot be interrupted.
 */
bool copy_file(int source, int target, const CopyOptions *options, Watch *watch, GError **error);

/*
 * Copies all that is in the folder `source` into the empty folder `target`, and then gives `target`
 * the attributes of `source`. Either descriptor may be O_PATH. It keeps owners, modes, times, hard
 * and symbolic links, device nodes, holes, extended attributes, ACLs and capabilities, at any
 * depth. It follows no link, and copies a folder that is mounted on as an empty folder. A file that
 * disappears meanwhile is left out. A target that lies within the source is refused.
 */
bool copy_tree(int source, int target, const CopyOptions *options, Watch *watch, GError **error);

/* Makes the target of either function durable. The caller syncs the folder that names a file. */
bool copy_sync(int target, GError **error);

/* The work that a copy would take. */
typedef struct CopyEstimate {
    uint64_t bytes;   /* of data, without holes; a file with several names counts once */
    uint64_t extents; /* which is what a reflink's time depends on */
    uint64_t entries;
    bool reflink; /* whether a reflink will do */
} CopyEstimate;

/*
 * Measures a folder, regular file or block device, and finds out whether it can be reflinked into
 * the folder `destination`, which may be -1. It changes neither. To have a copy's progress as a
 * fraction, set the watch's `total` to `bytes`.
 */
bool copy_estimate(int source, int destination, CopyEstimate *estimate, Watch *watch,
                   GError **error);

/* How many microseconds that work takes on a slow local disk, to compare with a freeze's limit. */
int64_t copy_duration(const CopyEstimate *estimate);
