/* SPDX-License-Identifier: MIT */
#include "device.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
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
                       "belongs to another device; see `lsblk %s`",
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
