/* SPDX-License-Identifier: MIT */
#include "device.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUSY_TRIES = 20, PAUSE_US = 5000 };

int device_ioctl(const char *path, int flags, unsigned long request, void *argument)
{
    int fd = open(path, flags | O_CLOEXEC);

    if (fd < 0)
        return errno;
    int error = ioctl(fd, request, argument) < 0 ? errno : 0;
    close(fd);
    return error;
}

int device_try_exclusive(const char *path, int flags)
{
    int fd = open(path, flags | O_RDONLY | O_EXCL | O_CLOEXEC);

    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

static bool is_same_device(const char *left, const char *right)
{
    struct stat first;
    struct stat second;

    return left[0] == '/' && stat(left, &first) == 0 && stat(right, &second) == 0 &&
           S_ISBLK(first.st_mode) && first.st_rdev == second.st_rdev;
}

/* By the mount's source, which may be a link, since btrfs gives its mounts numbers of their own. */
bool device_is_mounted_at(const char *path, const char *target)
{
    FILE *table = target != NULL ? setmntent("/proc/self/mounts", "re") : NULL;
    char line[2 * PATH_MAX];
    struct mntent entry;
    bool found = false;

    if (table == NULL)
        return false;
    while (!found && getmntent_r(table, &entry, line, sizeof line) != NULL)
        found = strcmp(entry.mnt_dir, target) == 0 && is_same_device(entry.mnt_fsname, path);
    endmntent(table);
    return found;
}

berth_status device_check_unused(berth_call *call, const char *path)
{
    /* A filesystem that was just unmounted lets go of its device a moment later. */
    for (int tries = 0; tries < BUSY_TRIES; tries++) {
        int error = device_try_exclusive(path, 0);

        if (error == 0)
            return BERTH_DONE;
        if (error != EBUSY)
            return berth->fail_errno(call, error, "cannot open %s", path);
        (void)usleep(PAUSE_US); /* a short pause only makes the next try sooner */
    }
    return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                       "%s is in use elsewhere: it or a partition of it is mounted, is swap, or "
                       "belongs to another device; see `lsblk %s`; `berthctl adopt` takes over a "
                       "mount at the volume's own path",
                       path, path);
}

berth_status device_is_read_only(berth_call *call, const char *path, bool *read_only)
{
    int value = 0;
    int error = device_ioctl(path, O_RDONLY, BLKROGET, &value);

    if (error != 0)
        return berth->fail_errno(call, error, "cannot examine %s", path);
    *read_only = value != 0;
    return BERTH_DONE;
}

berth_status device_set_read_only(berth_call *call, const char *path, bool read_only)
{
    int error = device_ioctl(path, O_RDONLY | O_NONBLOCK, BLKROSET, &(int){read_only});

    if (error != 0)
        return berth->fail_errno(call, error, "cannot make %s %s", path,
                                 read_only ? "read-only" : "writable again");
    return BERTH_DONE;
}
