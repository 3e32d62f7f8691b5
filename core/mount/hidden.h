/* SPDX-License-Identifier: MIT */
/* Files that a mount hides, because they are in its mount point. */
#pragma once

#include "model/manifest.h"
#include "model/observed.h"

/*
 * Whether a mount on this folder or file would hide anything; POINT_UNKNOWN on an error. `fd` must
 * be newly opened for reading.
 */
PointContents hidden_files_find(int fd);

/*
 * Warns of each `at` in the manifest that has files and is not mounted on yet. It reads local
 * disks, so it belongs on a worker, but it never enters a network or FUSE filesystem.
 */
void hidden_files_warn(const Manifest *manifest, Problems *problems);
