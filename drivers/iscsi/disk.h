/* SPDX-License-Identifier: MIT */
/* A LUN's SCSI disks. A `name` is the kernel's for a block device: "sda" or "dm-0". */
#pragma once

#include "path.h"

/* Makes the path's LUN appear, and no other. */
berth_status disk_scan(berth_call *call, Path *path);

/* Flushes the disk, if its target can be reached, and removes it from the kernel. */
berth_status disk_delete(berth_call *call, Path *path);

/* Whether it is mounted, is swap or belongs to another device, for longer than a moment. */
bool disk_is_claimed(berth_call *call, const char *name);

/* Whether the kernel refuses writes to it. */
bool disk_is_read_only(berth_call *call, const char *name);

/* Its path in /dev. */
const char *disk_node(berth_call *call, const char *name);
