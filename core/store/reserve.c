/* SPDX-License-Identifier: MIT */
#include "store/reserve.h"

#include "base/fd.h"
#include "base/units.h"

#include <sys/statvfs.h>

#define SLICE (64 * KIB)
#define BASE_SIZE (4 * MIB)
#define LOW_MARK (512 * KIB)
#define TIGHT_MARK (64 * MIB)

enum { LARGEST_SHARE = 8, MAX_DOUBLINGS = 16 };

typedef struct Space {
    uint64_t reserved;  /* the file's size */
    uint64_t free;      /* includes the blocks that only root may use */
    uint64_t available; /* what any user may use */
    uint64_t total;
} Space;

/* Returns a descriptor, or -1. A filesystem that reports no size gets no reserve. */
static int open_reserve(const char *folder, Space *space)
{
    g_autofree char *path = g_build_filename(folder, "journal.reserve", NULL);
    g_auto(Fd) fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct statvfs disk;
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0 || fstatvfs(fd, &disk) < 0 || disk.f_blocks == 0)
        return -1;
    *space =
        (Space){(uint64_t)file.st_size, (uint64_t)disk.f_bfree * disk.f_frsize,
                (uint64_t)disk.f_bavail * disk.f_frsize, (uint64_t)disk.f_blocks * disk.f_frsize};
    return fd_steal(&fd);
}

/* The reserve grows with the journal, most of which a boot's first commit may rewrite. */
bool reserve_fill(const char *folder, uint64_t journal_size)
{
    Space space;
    g_auto(Fd) fd = open_reserve(folder, &space);

    if (fd < 0)
        return false;

    uint64_t wanted = MIN(BASE_SIZE + journal_size, space.total / LARGEST_SHARE) / SLICE * SLICE;
    /* Each slice is allocated by itself, as btrfs frees an extent only as a whole. */
    for (uint64_t size = space.reserved / SLICE * SLICE; size < wanted; size += SLICE) {
        /* The last slice stays free, for the next commit and for the drivers' records. */
        if (space.free < 2 * SLICE || fallocate(fd, 0, (off_t)size, (off_t)SLICE) < 0)
            return false;
        space.free -= SLICE;
    }
    return true;
}

/* Frees little at a time, since whatever filled the disk may take what the journal does not use. */
bool reserve_release(const char *folder, unsigned attempt)
{
    Space space;
    g_auto(Fd) fd = open_reserve(folder, &space);
    uint64_t part = SLICE << MIN(attempt, MAX_DOUBLINGS);

    return fd >= 0 && space.reserved > 0 &&
           ftruncate(fd, (off_t)(space.reserved - MIN(part, space.reserved))) == 0;
}

bool reserve_is_low(const char *folder)
{
    Space space;
    g_auto(Fd) fd = open_reserve(folder, &space);

    return fd >= 0 && space.reserved + space.available < MIN(LOW_MARK, space.total / 2);
}

bool reserve_disk_is_tight(const char *folder)
{
    struct statvfs disk;

    return statvfs(folder, &disk) == 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize <
               MIN(TIGHT_MARK, (uint64_t)disk.f_blocks * disk.f_frsize / LARGEST_SHARE);
}
