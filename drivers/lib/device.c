/* SPDX-License-Identifier: MIT */
#include "device.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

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

berth_status device_set_read_only(berth_call *call, const char *path, bool read_only)
{
    int error = device_ioctl(path, O_RDONLY | O_NONBLOCK, BLKROSET, &(int){read_only});

    if (error != 0)
        return berth->fail_errno(call, error, "cannot make %s %s", path,
                                 read_only ? "read-only" : "writable again");
    return BERTH_DONE;
}
