/* SPDX-License-Identifier: MIT */
/* Gives the copy of a filesystem a UUID of its own, which btrfs needs before Linux 6.7 to mount it.
 */
#pragma once

#include "model/spec.h"
#include "mount/device.h"
#include "mount/watch.h"

/*
 * False for XFS, whose copies are mounted with "nouuid" instead. A new UUID would rewrite its whole
 * log, which takes 64 MiB in every clone, and leaves the filesystem broken if it is interrupted.
 */
bool identity_can_change(Filesystem fs);

/*
 * Replays the filesystem's log if it must, sets the UUID, and reads it back from the disk. The
 * device must be writable, locked (device_lock) and not mounted. After an interruption, call it
 * again with the same UUID; until then the device may show either UUID.
 */
bool identity_set(Filesystem fs, const Device *device, const char *uuid, const Watch *watch,
                  GError **error);
