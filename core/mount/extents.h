/* SPDX-License-Identifier: MIT */
/* Which bytes of which disks and files a block device maps to, through every layer beneath it. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define EXTENT_NO_END UINT64_MAX

/* A range of bytes of a block device or a file. `end` is exclusive, and may be EXTENT_NO_END. */
typedef struct Extent {
    uint64_t device; /* a block device, or the filesystem of a file */
    uint64_t inode;  /* 0 for a block device */
    uint64_t start, end;
    bool exact; /* otherwise it is some part of that range, as a logical volume is of its disk */
} Extent;

/*
 * Adds the extents of a block device to an array of Extent. REASON_NOT_FOUND means that a layer has
 * gone or is broken; those above it have been added.
 */
bool extents_add_device(GArray *extents, uint64_t number, GError **error);

/*
 * Whether two arrays of Extent share a byte. Two inexact extents count as disjoint, since the
 * kernel or LVM has allocated them.
 */
bool extents_overlap(const GArray *left, const GArray *right);

/* Adds the numbers of a disk's partitions to an array of uint64_t. */
bool partitions_list(uint64_t disk, GArray *numbers, GError **error);
