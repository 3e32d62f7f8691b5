/* SPDX-License-Identifier: MIT */
/*
 * Who holds a mount, a device or a folder. Each function returns a list for a message, or NULL if
 * nothing does. A search that fails never returns NULL: its text then says what went wrong.
 */
#pragma once

#include "mount/watch.h"

/* Processes that use the mount. */
char *users_of_mount(uint64_t number);

/* Those, and mounts within it. */
char *holders_of_mount(uint64_t number);

/*
 * Mounts of the device's filesystem or of its node, but those at `own_targets`, which may be NULL;
 * without these, also whatever has it or one of its partitions open.
 */
char *holders_of_device(const char *device, const char *const *own_targets, const Watch *watch);

/* Whatever uses the folder or anything in it. `path` may also be a regular file, such as an image.
 */
char *holders_of_folder(const char *path, Watch *watch);

/* Other namespaces' own mounts of what this mount shows, or of anything in it. */
char *holders_of_copies(uint64_t number, const Watch *watch);
