/* SPDX-License-Identifier: MIT */
/*
 * Volumes that are one entry of a folder: an image, or a folder of their own. All else that Berth
 * keeps there starts with ".berth-", as no volume's name can, so provision never adopts it.
 */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>
#include <sys/types.h>

/* `SCOPED_FD int fd` is closed at the end of its block, unless it is negative. */
#define SCOPED_FD __attribute__((cleanup(close_scoped)))
void close_scoped(const int *fd);

/* An entry and its folder. The strings belong to the call. */
typedef struct Place {
    int folder;       /* open for reading; -1 if it is not */
    const char *path; /* the folder's */
    const char *name; /* the entry's */
    bool pooled;      /* the folder is a pool, and not one of the admin's own */
} Place;

/* `SCOPED_PLACE(place)` declares one whose folder is closed at the end of the block. */
#define SCOPED_PLACE(variable) __attribute__((cleanup(place_close))) Place variable = {.folder = -1}
void place_close(const Place *place);

/* The folder that an absolute path lies in. */
const char *path_parent(berth_call *call, const char *path);

/* Whether something is mounted there. */
bool path_is_mount_point(const char *path);

/* The mount point of the filesystem that has the path; NULL if that is the root. */
const char *path_mount_point(berth_call *call, const char *path);

/* Fails if anything is mounted within the folder: replacing that would carry the mount away. */
berth_status path_check_no_mount_within(berth_call *call, const char *path);

/* Gives a new root its owner and mode, whatever the umask. Closes `fd`; returns 0 or an errno. */
int root_finish(int fd, const struct berth_volume *volume, mode_t fallback);

/* Opens the place of the volume that is at `path`. A pool that has lost its mark is an error. */
berth_status place_open(berth_call *call, const struct berth_volume *volume, const char *path,
                        Place *place);

/* Opens the place where a class's `pool` has the entry `name`, or the one that it is an alias of.
 */
berth_status place_open_in_pool(berth_call *call, const char *pool, const char *name, Place *place);

/* The place of a throw-away clone, whose volume is called `name`. It shares the source's folder. */
Place place_for_clone(berth_call *call, const Place *source, const char *name);

/* The entry's full path. */
const char *place_path(berth_call *call, const Place *place);

/* Renames an entry of `folder` to the place, which must be free. Returns 0 or an errno. */
int place_fill(const Place *place, int folder, const char *name);

/* Removes the entry, all beneath it, and its alias. One that is not there is no error. */
berth_status place_remove(berth_call *call, const Place *place);

/* Makes `alias` stand for the entry, instead of any earlier alias of it. */
berth_status place_set_alias(berth_call *call, const Place *place, const char *alias);

/* If the place's name is an alias of an entry that exists, changes it to that entry's. */
berth_status place_follow_alias(berth_call *call, Place *place);
