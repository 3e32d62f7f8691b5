/* SPDX-License-Identifier: MIT */
/* What the bundled drivers ask of a block device's node in /dev. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* Opens the node with `flags`, makes one ioctl, and closes it. Returns 0 or an errno. */
int device_ioctl(const char *path, int flags, unsigned long request, void *argument);

/*
 * Opens the node exclusively, with `flags` besides, and closes it. Returns 0 or an errno: EBUSY if
 * it is mounted, is swap or belongs to another device.
 */
int device_try_exclusive(const char *path, int flags);

/* Fails if the device is mounted, is swap or belongs to another device. */
berth_status device_check_unused(berth_call *call, const char *path);

/* Whether the kernel refuses writes to it. */
berth_status device_is_read_only(berth_call *call, const char *path, bool *read_only);

/* Whether the device's filesystem is mounted at `target`, which may be NULL. */
bool device_is_mounted_at(const char *path, const char *target);

/* Sets or clears the kernel's read-only flag, as `blockdev --setro` does. */
berth_status device_set_read_only(berth_call *call, const char *path, bool read_only);
