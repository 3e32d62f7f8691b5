/* SPDX-License-Identifier: MIT */
/* Subvolumes, through the kernel's ioctls. Functions that return an int give 0 or an errno. */
#pragma once

#include "../lib/place.h"

#include <stddef.h>

/* The first item of a tree of btrfs that has this id and type, and an offset in the range. */
typedef struct Search {
    uint64_t tree, id;
    uint32_t type;
    uint64_t first, last;
} Search;

/* Copies the start of the item, and gives its offset. ENOENT if it or its tree does not exist. */
int item_find(int fd, const Search *search, void *item, size_t size, uint64_t *offset);

/* An open subvolume. */
typedef struct Subvolume {
    int fd;
    const char *path;
    uint64_t id;
    uint8_t uuid[16], parent_uuid[16]; /* the parent is what it is a snapshot of */
} Subvolume;

/* `SCOPED_SUBVOLUME(subvolume)` declares one that is closed at the end of the block. */
#define SCOPED_SUBVOLUME(variable)                                                                 \
    __attribute__((cleanup(subvolume_close))) Subvolume variable = {.fd = -1}
void subvolume_close(const Subvolume *subvolume);

/* Opens the entry, which must be a subvolume and no link. */
berth_status subvolume_open(berth_call *call, const Place *place, Subvolume *subvolume);

/* Opens a volume, whose path may lead through links. */
berth_status subvolume_open_volume(berth_call *call, const struct berth_volume *volume,
                                   Subvolume *subvolume);

/* Opens the place of a class's new volume, in a pool that must be on btrfs. */
berth_status subvolume_open_pool(berth_call *call, const struct berth_volume *class, Place *place);

/* Makes an empty subvolume at the place. */
int subvolume_create(const Place *place);

/* Makes a snapshot at the place, at one instant. It is on disk when this returns. */
int subvolume_snapshot(const Subvolume *source, const Place *place, bool read_only);

/* Takes its read-only flag off, if it has that. */
berth_status subvolume_make_writable(berth_call *call, const Subvolume *subvolume);

/* Fails if another subvolume is within it, since a snapshot would leave that out. */
berth_status subvolume_check_whole(berth_call *call, const Subvolume *subvolume);

/* Removes the subvolume at the place, and those within it. One that is not there is no error. */
berth_status subvolume_remove(berth_call *call, const Place *place);

/* Waits until the changes to subvolumes and limits are on disk, but not for files' data. */
berth_status filesystem_commit(berth_call *call, int fd, const char *path);
