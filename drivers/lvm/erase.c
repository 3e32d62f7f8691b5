/* SPDX-License-Identifier: MIT */
#include "erase.h"

#include "../lib/place.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A stride is what a slow disk does in a second or two, between looks at the deadline. */
enum { STRIDE = 256 << 20, BLOCK = 1 << 20, ALIGNMENT = 4096 };

/* Each of these takes a range of the device, and returns 0 or an errno. */

static int write_zeroes(int fd, uint64_t start, uint64_t length)
{
    const uint64_t range[] = {start, length};

    return ioctl(fd, BLKZEROOUT, range) < 0 ? errno : 0;
}

/* A hole is punched only on a disk that promises to read zeroes there, and takes it no time. */
static int erase_thick(int fd, uint64_t start, uint64_t length)
{
    if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)length) == 0)
        return 0;
    return write_zeroes(fd, start, length);
}

/*
 * Written zeroes would fill the pool. A discard frees whole chunks only, and a pool may ignore
 * it, so the range is then read, and what is left is overwritten.
 */
static int erase_thin(int fd, uint64_t start, uint64_t length)
{
    const uint64_t range[] = {start, length};
    char *block = aligned_alloc(ALIGNMENT, BLOCK);
    int error = block == NULL ? ENOMEM : 0;

    if (error == 0 && ioctl(fd, BLKDISCARD, range) < 0 && errno != EOPNOTSUPP)
        error = errno;
    for (uint64_t done = 0; error == 0 && done < length; done += BLOCK) {
        size_t size = length - done < BLOCK ? (size_t)(length - done) : BLOCK;
        ssize_t got = pread(fd, block, size, (off_t)(start + done));

        if (got != (ssize_t)size)
            error = got < 0 ? errno : EIO;
        else if (block[0] != 0 || memcmp(block, block + 1, size - 1) != 0)
            error = write_zeroes(fd, start + done, size);
    }
    free(block);
    return error;
}

berth_status erase(berth_call *call, const char *vg, const char *name, const Mapping *mapping)
{
    bool thin = strcmp(mapping->target, "thin") == 0;
    const char *pool = thin ? mapper_pool_of(call, vg, mapping) : NULL;
    SCOPED_FD int fd = open(mapping->path, O_RDWR | O_EXCL | O_DIRECT | O_CLOEXEC);
    uint64_t bytes = 0;
    int error = 0;

    if (fd < 0 || ioctl(fd, BLKGETSIZE64, &bytes) < 0)
        return berth->fail_errno(call, errno, "cannot open %s to zero it", name);
    for (uint64_t done = 0; error == 0 && done < bytes; done += STRIDE) {
        uint64_t length = bytes - done < STRIDE ? bytes - done : STRIDE;

        berth->progress(call, done, bytes);
        if (berth->cancelled(call))
            error = ECANCELED;
        else
            error = thin ? erase_thin(fd, done, length) : erase_thick(fd, done, length);
    }
    if (pool != NULL)
        mapper_commit_pool(call, vg, pool);
    if (error == 0 && fsync(fd) < 0)
        error = errno;
    if (error == 0)
        return BERTH_DONE;
    return BERTH_UNCERTAIN | BERTH_REASON(berth->fail_errno(call, error, "cannot zero %s", name));
}
