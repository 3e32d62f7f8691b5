/* SPDX-License-Identifier: MIT */
#include "disk.h"

#include "../lib/device.h"
#include "../lib/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { APPEAR_MS = 30000, RELEASE_MS = 1000 };

const char *disk_node(berth_call *call, const char *name)
{
    return berth->print(call, "/dev/%s", name);
}

static berth_status ask_for_lun(berth_call *call, Path *path)
{
    /* A session's device lies in the folder of its SCSI host. */
    const char *pattern =
        berth->print(call, "%s/device/../scsi_host/host*", path_session_folder(call, path));
    const char *host = sysfs_match(call, pattern, 0);

    if (host == NULL)
        return path_fail(call, path, 0, "the session has ended");
    berth_status status =
        sysfs_write(call, host, "scan", berth->print(call, "- - %" PRIu64, path->lun));
    path_look(call, path);
    return status;
}

/* The node is in /dev a moment before it can be opened. */
static bool is_ready(berth_call *call, const Path *path)
{
    int fd = path->disk != NULL ? open(disk_node(call, path->disk), O_RDONLY | O_CLOEXEC) : -1;

    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

berth_status disk_scan(berth_call *call, Path *path)
{
    uint32_t left_ms = APPEAR_MS;

    berth_status status = path->unit == NULL ? ask_for_lun(call, path) : BERTH_DONE;
    if (status != BERTH_DONE)
        return status;
    /* The scan is over when its write returns; only the disk driver works in the background. */
    if (path->unit == NULL)
        return path_fail(call, path, BERTH_NOT_FOUND,
                         berth->print(call, "no such LUN: %s shows this initiator no LUN %" PRIu64,
                                      path->iqn, path->lun));
    if (!sysfs_is(call, path->unit, "type", "0"))
        return path_fail(call, path, BERTH_NOT_FOUND,
                         berth->print(call, "LUN %" PRIu64 " is not a disk", path->lun));
    while (!is_ready(call, path)) {
        if (!sysfs_wait(call, &left_ms))
            return path_fail(call, path, 0, "the LUN's disk did not appear; is sd_mod loaded?");
        path_look(call, path);
    }
    return BERTH_DONE;
}

berth_status disk_delete(berth_call *call, Path *path)
{
    if (path_works(call, path)) {
        int fd = open(disk_node(call, path->disk), O_RDONLY | O_CLOEXEC);

        /* A LUN that was taken away can never be flushed, and must still be let go. */
        if (fd < 0 || fsync(fd) < 0)
            berth->log(call, BERTH_LOG_WARNING, "cannot flush /dev/%s", path->disk);
        if (fd >= 0)
            close(fd);
    }

    berth_status status = sysfs_write(call, path->unit, "delete", "1");
    path_look(call, path);
    return status;
}

bool disk_is_claimed(berth_call *call, const char *name)
{
    uint32_t left_ms = RELEASE_MS;

    do {
        int error = device_try_exclusive(disk_node(call, name), O_NONBLOCK);

        /* Any other failure leaves it unknown whether the disk is in use, so it counts as such. */
        if (error == 0 || error == ENOENT || error == ENXIO || error == ENOMEDIUM)
            return false;
    } while (sysfs_wait(call, &left_ms));
    return true;
}

bool disk_is_read_only(berth_call *call, const char *name)
{
    return sysfs_is(call, berth->print(call, "/sys/block/%s", name), "ro", "1");
}
