/* SPDX-License-Identifier: MIT */
/* Follows a path to its filesystem's device, that device to its images, and so on down. */
#include "mount/beneath.h"

#include "mount/extents.h"
#include "mount/fd.h"
#include "mount/table.h"

#include <errno.h>
#include <string.h>
#include <sys/sysmacros.h>

/* The numbers by which one filesystem is known. They differ only on btrfs and its like. */
typedef struct Numbers {
    uint64_t of_mount, of_file;
    uint64_t of_disk; /* 0 if it is on no block device */
} Numbers;

static bool identify(int fd, Numbers *numbers, GError **error)
{
    g_autoptr(GHashTable) table = mount_table_get(error);
    struct statx file, source;

    if (table == NULL)
        return false;

    int code = fd_stat(fd, "", &file);
    if (code != 0)
        return error_set_errno(error, code, "cannot examine a filesystem");

    /* In a chroot, the table lacks the mount that has the root. */
    const MountEntry *mount = mount_table_find(table, file.stx_mnt_id);
    numbers->of_file = mount_id_of(&file).device;
    numbers->of_mount = mount != NULL ? mount->device : numbers->of_file;
    numbers->of_disk = major(numbers->of_mount) != 0 ? numbers->of_mount : 0;
    if (numbers->of_disk == 0 && mount != NULL && g_str_has_prefix(mount->source, "/dev/") &&
        path_stat(mount->source, &source) == 0 && S_ISBLK(source.stx_mode))
        numbers->of_disk = makedev(source.stx_rdev_major, source.stx_rdev_minor);
    return true;
}

bool filesystem_of(int fd, uint64_t *device, GError **error)
{
    Numbers numbers = {0};

    if (!identify(fd, &numbers, error))
        return false;
    *device = numbers.of_mount;
    return true;
}

static bool search_disk(const Numbers *wanted, uint64_t disk, bool *found, GError **error)
{
    g_autoptr(GArray) extents = g_array_new(false, false, sizeof(Extent));
    g_autoptr(GError) failure = NULL;

    /* A layer that has gone takes no writes. */
    if (major(disk) != 0 && !extents_add_device(extents, disk, &failure) &&
        error_reason(failure) != REASON_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    for (guint i = 0; i < extents->len && !*found; i++) {
        const Extent *image = &g_array_index(extents, Extent, i);

        if (image->inode == 0)
            continue;
        *found = image->device == wanted->of_mount || image->device == wanted->of_file;
        if (!*found && !search_disk(wanted, image->device, found, error))
            return false;
    }
    return true;
}

static int open_nearest(const char *path)
{
    g_autofree char *above = g_path_get_dirname(path);
    int fd = open(path, O_PATH | O_CLOEXEC);

    return fd < 0 && errno == ENOENT && strcmp(above, path) != 0 ? open_nearest(above) : fd;
}

bool filesystem_is_beneath(int filesystem, const char *path, bool *beneath, GError **error)
{
    g_auto(Fd) fd = open_nearest(path);
    Numbers wanted = {0}, top = {0};

    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s", path);
    if (!identify(filesystem, &wanted, error) || !identify(fd, &top, error))
        return false;
    *beneath = top.of_mount == wanted.of_mount;
    return *beneath || search_disk(&wanted, top.of_disk, beneath, error);
}
