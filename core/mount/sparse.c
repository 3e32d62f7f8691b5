/* SPDX-License-Identifier: MIT */
/* Finds holes with SEEK_DATA and SEEK_HOLE, and reads and writes around them. */
#include "mount/sparse.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4096 };

int sparse_stat(int fd, struct stat *status)
{
    if (fstat(fd, status) < 0)
        return errno;
    if (S_ISBLK(status->st_mode))
        status->st_size = lseek(fd, 0, SEEK_END);
    else if (!S_ISREG(status->st_mode))
        return ENOTBLK;
    return status->st_size < 0 ? errno : 0;
}

int sparse_next(int fd, const struct stat *status, Range *range)
{
    off_t size = status->st_size;
    bool has_no_holes = !S_ISREG(status->st_mode) || (size <= BLOCK_BYTES && status->st_blocks > 0);

    if (has_no_holes || range->end >= size) {
        *range = (Range){range->end, size};
        return 0;
    }
    off_t start = lseek(fd, range->end, SEEK_DATA);
    off_t end = start >= 0 ? lseek(fd, start, SEEK_HOLE) : -1;
    if (end < 0 && errno != ENXIO)
        return errno;
    /* A hole may have been punched at `start` meanwhile, and an empty range would mean the end. */
    *range =
        end < 0 ? (Range){size, size} : (Range){MIN(start, size), MIN(MAX(end, start + 1), size)};
    return 0;
}

bool sparse_is_zero(const void *bytes, size_t length)
{
    const char *first = bytes;

    return length == 0 || (first[0] == 0 && memcmp(first, first + 1, length - 1) == 0);
}

int sparse_read(int fd, void *bytes, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        char *rest = (char *)bytes + done;
        ssize_t count = TEMP_FAILURE_RETRY(pread(fd, rest, length - done, offset + (off_t)done));

        if (count < 0)
            return errno;
        if (count == 0) {
            memset(rest, 0, length - done);
            break;
        }
        done += (size_t)count;
    }
    return 0;
}

static int write_all(int fd, const char *bytes, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(fd, bytes + done, length - done, offset + (off_t)done));

        if (count <= 0)
            return count < 0 ? errno : ENOSPC;
        done += (size_t)count;
    }
    return 0;
}

/* How many of the first bytes are in blocks that are all zero, or in blocks that are not. */
static size_t run_length(const char *bytes, size_t length, bool zero)
{
    size_t run = 0;

    while (run < length && sparse_is_zero(bytes + run, MIN(BLOCK_BYTES, length - run)) == zero)
        run += BLOCK_BYTES;
    return MIN(run, length);
}

/* Writes `bytes` at those blocks where `pattern`, which is as long, is not zero. */
static int write_where(int fd, const char *bytes, const char *pattern, size_t length, off_t offset)
{
    size_t done = 0;
    int code = 0;

    while (code == 0 && done < length) {
        done += run_length(pattern + done, length - done, true);

        size_t run = run_length(pattern + done, length - done, false);
        code = write_all(fd, bytes + done, run, offset + (off_t)done);
        done += run;
    }
    return code;
}

int sparse_write(int fd, const void *bytes, size_t length, off_t offset, bool skip_zeroes)
{
    return skip_zeroes ? write_where(fd, bytes, bytes, length, offset)
                       : write_all(fd, bytes, length, offset);
}

int sparse_clear(int fd, size_t length, off_t offset)
{
    static char zeroes[SPARSE_BUFFER_BYTES];
    g_autofree char *present = g_malloc(length);
    int code = sparse_read(fd, present, length, offset);

    return code != 0 ? code : write_where(fd, zeroes, present, length, offset);
}
