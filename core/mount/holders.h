/* SPDX-License-Identifier: MIT */
/*
 * Who holds a mount, a device or a folder. A container keeps its copy of a mount after ours is
 * gone, so every mount namespace is looked at; steps that began before a look share it.
 * Each returns a list for a message, or NULL if nothing does.
 */
#pragma once

#include "mount/watch.h"

/* Processes that use the mount. */
char *users_of_mount(uint64_t number);

/* Those, and mounts within it. */
char *holders_of_mount(uint64_t number);

/*
 * Mounts of the device's filesystem or of its node, but those at `own_targets`, which may be NULL;
 * without these, also the processes that have it open.
 */
char *holders_of_device(const char *device, const char *const *own_targets, const Watch *watch);

/* Mounts of the folder or of anything in it, and processes that have any of it open. */
char *holders_of_folder(const char *path, const Watch *watch);

/* Other namespaces' own mounts of what this mount shows, or of anything in it. */
char *holders_of_copies(uint64_t number, const Watch *watch);
