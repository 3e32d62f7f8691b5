/* SPDX-License-Identifier: MIT */
/* Mount points. No link is followed on the way to one, so each has only one spelling. */
#pragma once

#include "mount/fd.h"

/* A mount point that is about to be used. Its parent is resolved once, and then held open. */
typedef struct Point {
    const char *path;
    const char *name; /* within `parent`; point_prepare() sets this and what follows */
    Fd parent;
    bool exists, folder, mounted;
} Point;

#define POINT_AT(where) ((Point){.path = (where), .parent = -1})

void point_close(Point *point);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Point, point_close)

/*
 * Makes the folders above the point, and fills in `point`. If more than `allowed` of the path's
 * last components do not exist, it makes none, sets `missing` to their number, and returns false
 * without setting `error`.
 */
bool point_prepare(Point *point, unsigned allowed, unsigned *missing, GError **error);

/* Makes the point if it does not exist: a folder, or else an empty file. */
bool point_ensure(const Point *point, bool folder, GError **error);

/* Seals the point (mount/seal.h) if Berth `made` it, and tells whether a mount would hide files. */
PointContents point_secure(const Point *point, bool made);

/* The same for a point that exists, and may be mounted on already. */
PointContents point_secure_beneath(const char *path, bool made);

/* Sets `top` to the mount that was just made on the point. Fails if there is none. */
bool point_identify(const Point *point, MountId *top, GError **error);

/* Makes the path's last component, as a folder. */
bool point_make(const char *path, GError **error);

/* Unseals and removes up to `made` last components, as far as they are empty and not mounted on. */
void point_remove(const char *path, unsigned made);

/* Whether it is certain that nothing exists at the path. */
bool point_is_absent(const char *path);

/* Finds the topmost mount at the path, if there is one. A missing path is no error. */
bool point_inspect(const char *path, bool *mounted, MountId *top, GError **error);

/* Whether the mount known as `id` is at the path. If so, its number is brought up to date. */
Presence point_presence(const char *path, MountId *id, GError **error);

/* The mount's new path if a folder above it was renamed, else NULL. The caller frees it. */
char *point_find_moved(const char *path, MountId id);

/* Whether the mount shows a file or folder that has since been removed. */
bool point_is_deleted(const char *path);

/*
 * Unmounts the topmost mount. If that fails and the mount is `dead`, tries MNT_FORCE and then
 * MNT_DETACH. The error for a busy mount names its holders.
 */
bool point_unmount(const char *path, bool dead, GError **error);

/*
 * The usual case of point_presence, point_unmount and point_remove, with the path resolved once.
 * False, with nothing changed, unless the mount known as `id` is on top and not busy.
 */
bool point_take_down(const char *path, MountId id, unsigned made);
