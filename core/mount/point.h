/* SPDX-License-Identifier: MIT */
/* Mount points. No link is followed on the way to one, so a path means what it says. */
#pragma once

#include "mount/fd.h"

/* A place that is about to be mounted on. Its folder is reached by path only once. */
typedef struct Point {
    const char *path;
    const char *name; /* in `parent`; point_approach sets these and the rest */
    Fd parent;
    bool exists, folder, mounted;
} Point;

#define POINT_AT(where) ((Point){.path = (where), .parent = -1})

void point_close(Point *point);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Point, point_close)

/*
 * Makes the folders above the point, and looks at it. If more than `allowed` of the path's last
 * components do not exist, it makes none, sets `missing` to their number, and fails with no error.
 */
bool point_approach(Point *point, unsigned allowed, unsigned *missing, GError **error);

/* Makes the point if it does not exist: a folder, or else an empty file. */
bool point_provide(const Point *point, bool folder, GError **error);

/* Seals the point if Berth has `made` it, and tells whether a mount would hide anything. */
PointContents point_secure(const Point *point, bool made);

/* The same for a point that exists, and may be mounted on already. */
PointContents point_secure_beneath(const char *path, bool made);

/* What has just been mounted on it. */
bool point_identify(const Point *point, MountId *top, GError **error);

/* Makes the path's last component, as a folder. */
bool point_make(const char *path, GError **error);

/* Unseals and removes up to `made` last components, as far as they are empty and not mounted on. */
void point_remove(const char *path, unsigned made);

bool point_is_absent(const char *path);

/* Whether anything is mounted at the path, and what is on top. */
bool point_inspect(const char *path, bool *mounted, MountId *top, GError **error);

/* Whether the mount known as `id` is at the path. If so, its number is brought up to date. */
Presence point_presence(const char *path, MountId *id, GError **error);

/* Where the mount is now, if a folder above it has been renamed; else NULL. */
char *point_find_moved(const char *path, MountId id);

/* Whether the mount shows a file or folder that has since been removed. */
bool point_is_deleted(const char *path);

/* Unmounts what is on top. With `dead`, goes on to force and then to detach it. */
bool point_unmount(const char *path, bool dead, GError **error);
