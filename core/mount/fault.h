/* SPDX-License-Identifier: MIT */
/*
 * Faults of a local filesystem that the mount table does not show. Nothing is written to find
 * them, since a write would hang on a frozen filesystem and change a sound one.
 */
#pragma once

#include "mount/fd.h"

/* From the mildest to the gravest. */
typedef enum Fault {
    FAULT_ABSENT,
    FAULT_ERRORS,    /* it has recorded errors, and still takes writes */
    FAULT_READ_ONLY, /* it refuses writes after an error */
    FAULT_SHUT_DOWN, /* it refuses reads too */
} Fault;

/*
 * Examines the filesystem that has `path`. Only ext4, XFS and btrfs can have a fault, and a
 * path that does not exist has none.
 */
bool fault_find(const char *path, Fault *fault, GError **error);
