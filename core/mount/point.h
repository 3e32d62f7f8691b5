/* SPDX-License-Identifier: MIT */
/* Mount points. No link is followed on the way to one, so a path means what it says. */
#pragma once

#include "mount/fd.h"

/* How many of the path's last components do not exist. */
bool point_count_missing(const char *path, unsigned *missing, GError **error);

/* Makes the last `missing` components; the last is an empty file unless `folder`. */
bool point_make(const char *path, unsigned missing, bool folder, GError **error);

/* Removes up to `made` last components, as far as they are empty and not mounted on. */
void point_remove(const char *path, unsigned made);

/* Whether anything is mounted at the path, and what is on top. */
bool point_inspect(const char *path, bool *mounted, MountId *top, GError **error);

/* Whether the mount known as `id` is at the path. If it is there, its number is brought up to date.
 */
Presence point_presence(const char *path, MountId *id, GError **error);

/* Where the mount is now, if a folder above it has been renamed; else NULL. */
char *point_find_moved(const char *path, MountId id);

/* Whether the mount shows a file or folder that has since been removed. */
bool point_is_deleted(const char *path);

/* Unmounts what is on top. With `dead`, goes on to force and then to detach it. */
bool point_unmount(const char *path, bool dead, GError **error);
