/* SPDX-License-Identifier: MIT */
/*
 * Who holds a mount, a device or a folder. Each function returns a list as text for a message,
 * which the caller frees, or NULL if there are no holders. A search that fails never returns NULL:
 * its text then says what went wrong.
 */
#pragma once

#include "mount/watch.h"

/* The processes that use the mount with that mount id. */
char *users_of_mount(uint64_t number);

/* Those processes, and the mounts within the mount. */
char *holders_of_mount(uint64_t number);

/*
 * The mounts of the device's filesystem or of its node, except those at `own_targets`. If
 * `own_targets` is NULL, also whatever has the device or one of its partitions open.
 */
char *holders_of_device(const char *device, const char *const *own_targets, const Watch *watch);

/* All those of the device, but only if it still has some after most of a second. */
char *holders_of_device_lasting(const char *device, const Watch *watch);

/*
 * Whatever uses the folder or anything in it. `path` may also be a regular file, such as an image.
 * The search extends the watch's deadline as long as it makes progress.
 */
char *holders_of_folder(const char *path, Watch *watch);

/* Other namespaces' mounts of this mount's files, except the copies that propagation made. */
char *holders_of_copies(uint64_t number, const Watch *watch);
