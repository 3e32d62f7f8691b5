/* SPDX-License-Identifier: MIT */
#include "mount/empty-image.h"

#include "mount/fd.h"
#include "mount/proc.h"

#include <linux/loop.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

/* These count a file's blocks from the moment of a write. A network's or FUSE's word may be old. */
static bool knows_its_holes(int fd)
{
    static const uint32_t types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     TMPFS_MAGIC};
    struct statfs disk;

    if (fstatfs(fd, &disk) < 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if ((uint32_t)disk.f_type == types[i])
            return true;
    }
    return false;
}

/* An O_PATH descriptor of the very file that the device has attached; or -1. */
static int find_image(const Device *device)
{
    g_autofree char *attribute = g_strdup_printf("/sys/dev/block/%d:%u/loop/backing_file",
                                                 LOOP_MAJOR, minor(device->number));
    g_autofree char *path = NULL;
    struct loop_info64 info = {0};
    struct stat found;

    if (ioctl(device->fd, LOOP_GET_STATUS64, &info) < 0 || proc_read_file(attribute, &path) != 0)
        return -1;

    /* The path may lead to another file by now. */
    g_auto(Fd) image = fd_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
    bool same = image >= 0 && fstat(image, &found) == 0 && S_ISREG(found.st_mode) &&
                found.st_dev == info.lo_device && found.st_ino == info.lo_inode;
    return same ? fd_steal(&image) : -1;
}

/* What was written to the device may still be in its page cache, and not yet in the image. */
static bool write_back(const Device *device)
{
    return sync_file_range(device->fd, 0, 0,
                           SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                               SYNC_FILE_RANGE_WAIT_AFTER) == 0;
}

bool device_has_empty_image(const Device *device)
{
    g_auto(Fd) image = major(device->number) == LOOP_MAJOR ? find_image(device) : -1;
    struct stat found;

    if (image < 0 || !knows_its_holes(image) || !write_back(device) || fstat(image, &found) < 0 ||
        found.st_blocks != 0 || (uint64_t)found.st_size < device->size)
        return false;

    /* The count of blocks is one number in the inode, so the map of them must agree. */
    g_autofree char *link = fd_path(image, NULL);
    g_auto(Fd) fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && lseek(fd, 0, SEEK_DATA) < 0 && errno == ENXIO;
}
