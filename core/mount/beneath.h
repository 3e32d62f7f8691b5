/* SPDX-License-Identifier: MIT */
/* Which filesystems a path is stored on, directly or by way of loop devices. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The device that the mount table gives for the filesystem of `fd`. On btrfs, stat gives another.
 */
bool filesystem_of(int fd, uint64_t *device, GError **error);

/*
 * Whether a write to `path` ends up on the filesystem of the descriptor `filesystem`. A path that
 * does not exist is judged by the nearest folder above it that does.
 */
bool filesystem_is_beneath(int filesystem, const char *path, bool *beneath, GError **error);
