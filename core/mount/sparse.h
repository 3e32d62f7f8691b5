/* SPDX-License-Identifier: MIT */
/* The data and the holes of files and devices. Functions that return an int return an errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* How much to read or write in one call. */
enum { SPARSE_BUFFER_BYTES = 256 * 1024 };

/* Some bytes of a file. `end` is exclusive. */
typedef struct Range {
    off_t start, end;
} Range;

/* Examines a regular file or a block device. A device's size is in `st_size` too. */
int sparse_stat(int fd, struct stat *status);

/*
 * Moves `range`, which starts as all zero, to the next run of data. After the last one, both its
 * start and its end are the file's size. A device has no holes.
 */
int sparse_next(int fd, const struct stat *status, Range *range);

/* Whether all of the bytes are zero. */
bool sparse_is_zero(const void *bytes, size_t length);

/* Reads exactly `length` bytes. Those beyond the end of a file that has shrunk are zeroes. */
int sparse_read(int fd, void *bytes, size_t length, off_t offset);

/* Writes exactly `length` bytes. With `skip_zeroes`, blocks that are all zero are left out. */
int sparse_write(int fd, const void *bytes, size_t length, off_t offset, bool skip_zeroes);

/*
 * Makes up to SPARSE_BUFFER_BYTES of a device read as zeroes. It writes only what is not zero
 * already, so thin storage stays thin, and unlike a discard it leaves thick storage reserved.
 */
int sparse_clear(int fd, size_t length, off_t offset);
