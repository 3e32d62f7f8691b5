/* SPDX-License-Identifier: MIT */
/* The device mapper's ioctls that ask for a mapping's state, and remove it. */
#include "mount/mapper.h"

#include "base/fd.h"

#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MAPPER_FOLDER "/dev/mapper/"

enum { BUSY_TRIES = 10 };

/* Returns an errno; ENXIO if there is no such mapping. */
static int ask(unsigned long command, const char *name, struct dm_ioctl *answer)
{
    g_auto(Fd) control = open(MAPPER_FOLDER "control", O_RDWR | O_CLOEXEC);

    *answer = (struct dm_ioctl){.version = {DM_VERSION_MAJOR}, .data_size = sizeof *answer};
    g_strlcpy(answer->name, name, sizeof answer->name);
    if (control < 0)
        return errno == ENOENT || errno == ENODEV ? ENXIO : errno;
    return ioctl(control, command, answer) < 0 ? errno : 0;
}

bool mapping_find(const char *name, Mapping *mapping, GError **error)
{
    struct dm_ioctl answer;
    int code = ask(DM_DEV_STATUS, name, &answer);

    if (code != 0 && code != ENXIO)
        return error_set(error, REASON_OTHER, "cannot ask the device mapper for %s: %s", name,
                         g_strerror(code));
    *mapping = (Mapping){
        .exists = code == 0,
        .live = code == 0 && (answer.flags & (DM_ACTIVE_PRESENT_FLAG | DM_SUSPEND_FLAG)) ==
                                 DM_ACTIVE_PRESENT_FLAG,
        .number = answer.dev,
    };
    /* The kernel makes this node at once, unless /dev is a container's copy. */
    g_snprintf(mapping->path, sizeof mapping->path, "/dev/dm-%u", minor(answer.dev));

    struct stat node;
    if (stat(mapping->path, &node) < 0 || node.st_rdev != mapping->number)
        g_snprintf(mapping->path, sizeof mapping->path, MAPPER_FOLDER "%s", name);
    return true;
}

bool mapping_is_on(const Mapping *mapping, const Device *device)
{
    g_autofree char *link =
        g_strdup_printf("/sys/dev/block/%u:%u/holders/dm-%u", major(device->number),
                        minor(device->number), minor(mapping->number));

    return mapping->exists && access(link, F_OK) == 0;
}

bool mapping_remove(const char *name, GError **error)
{
    g_autofree char *path = g_strconcat(MAPPER_FOLDER, name, NULL);
    struct dm_ioctl answer;
    struct stat node;
    int code = ask(DM_DEV_REMOVE, name, &answer);

    /* udev and blkid open a device briefly whenever it changes. */
    for (unsigned tries = 0; code == EBUSY && tries < BUSY_TRIES; tries++) {
        g_usleep(1000UL << tries);
        code = ask(DM_DEV_REMOVE, name, &answer);
    }
    if (code != 0 && code != ENXIO)
        return error_set_errno(error, code, "cannot remove %s", path);
    /* udev removes its own link. Without udev, libcryptsetup has made a node. */
    if (lstat(path, &node) == 0 && S_ISBLK(node.st_mode) && unlink(path) < 0)
        return error_set_errno(error, errno, "cannot remove %s", path);
    return true;
}
