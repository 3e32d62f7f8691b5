/* SPDX-License-Identifier: MIT */
/* The image file behind a loop volume. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* Makes the image whole or not at all. One that is there already is left as it is. */
berth_status image_create(berth_call *call, const char *path, uint64_t bytes, bool thick);

/* Opens a regular file, and never creates one. */
berth_status image_open(berth_call *call, const char *path, bool read_only, int *fd);

/* The lock lasts while anything has this open file, a loop device included. */
berth_status image_lock(berth_call *call, const char *path, int fd, bool shared);

/* Grows the image to at least `bytes`, and gives the size that it has then. */
berth_status image_grow(berth_call *call, const char *path, int fd, bool thick, uint64_t *bytes);

/* Whether every block of the image can be written, even if its disk is full. */
bool image_is_reserved(const char *path);

/* Whether the image can safely be read and written past the page cache of its filesystem. */
bool image_takes_direct_io(berth_call *call, int fd);

/* Turns every byte into a zero, keeping the size. */
berth_status image_erase(berth_call *call, const char *path, int fd, bool thick);

/* These two return 0 or an errno. This one is for btrfs, which allows it only on an empty file. */
int image_turn_off_copy_on_write(int fd);

/* Allocates the image's holes. */
int image_reserve(int fd);
