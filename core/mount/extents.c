/* SPDX-License-Identifier: MIT */
/* Follows a block device through sysfs, down to the disks and images that hold its bytes. */
#include "mount/extents.h"

#include "base/each.h"
#include "mount/fd.h"
#include "mount/proc.h"

#include <linux/loop.h>
#include <linux/major.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

enum { SECTOR = 512 };

static char *sysfs_path(uint64_t device, const char *name)
{
    return g_strdup_printf("/sys/dev/block/%u:%u/%s", major(device), minor(device), name);
}

/* An `optional` attribute that does not exist is no error, and leaves `*text` NULL. */
static bool read_sysfs(uint64_t device, const char *name, bool optional, char **text,
                       GError **error)
{
    g_autofree char *path = sysfs_path(device, name);
    int code = proc_read_file(path, text);

    return code == 0 || (optional && (code == ENOENT || code == ENOTDIR)) ||
           error_set_errno(error, code, "cannot read %s", path);
}

static bool list_folder(uint64_t device, const char *name, GPtrArray *names, GError **error)
{
    g_autofree char *path = sysfs_path(device, name);
    int code = proc_list(path, names);

    return code == 0 || error_set_errno(error, code, "cannot list %s", path);
}

/* Reads the "MAJOR:MINOR" of the device whose folder is `folder` in that of `device`. */
static bool read_number(uint64_t device, const char *folder, uint64_t *number, GError **error)
{
    g_autofree char *name = g_strconcat(folder, "/dev", NULL);
    g_autofree char *text = NULL;
    char *colon = NULL;

    if (!read_sysfs(device, name, false, &text, error))
        return false;

    unsigned high = (unsigned)g_ascii_strtoull(text, &colon, 10);
    if (*colon != ':')
        return error_set(error, REASON_OTHER, "sysfs gives \"%s\" as a device number", text);
    *number = makedev(high, (unsigned)g_ascii_strtoull(colon + 1, NULL, 10));
    return true;
}

/* Maps an extent onto the device beneath, at `offset`. A `length` of 0 is no limit. */
static Extent shifted(Extent extent, uint64_t offset, uint64_t length)
{
    if (length != 0)
        extent.end = MIN(extent.end, length);
    extent.start += offset;
    if (extent.end != EXTENT_NO_END)
        extent.end += offset;
    return extent;
}

static bool descend(GArray *extents, Extent extent, GError **error);

static bool descend_to_disk(GArray *extents, Extent partition, const char *start, GError **error)
{
    g_autofree char *size = NULL;

    if (!read_sysfs(partition.device, "size", false, &size, error))
        return false;

    Extent disk = shifted(partition, g_ascii_strtoull(start, NULL, 10) * SECTOR,
                          g_ascii_strtoull(size, NULL, 10) * SECTOR);
    return read_number(partition.device, "..", &disk.device, error) &&
           descend(extents, disk, error);
}

static bool descend_to_image(GArray *extents, Extent loop, GError **error)
{
    g_autofree char *link =
        g_strdup_printf("/sys/dev/block/%u:%u", major(loop.device), minor(loop.device));
    g_autofree char *folder = NULL;
    int code = proc_read_link(link, &folder);

    if (code != 0)
        return error_set_errno(error, code, "cannot read %s", link);

    g_autofree char *name = g_path_get_basename(folder);
    g_autofree char *node = g_build_filename("/dev", name, NULL);
    g_auto(Fd) fd = open(node, O_RDONLY | O_CLOEXEC);
    struct loop_info64 info = {0};
    code = fd < 0 || ioctl(fd, LOOP_GET_STATUS64, &info) < 0 ? errno : 0;
    if (code == EIO || code == ESTALE || code == ENOTCONN)
        return error_set(error, REASON_NOT_FOUND, "cannot reach the image of %s: %s", node,
                         g_strerror(code));
    if (code != 0)
        return code == ENXIO || error_set_errno(error, code, "cannot examine %s", node);

    Extent image = shifted(loop, info.lo_offset, info.lo_sizelimit);
    if (info.lo_rdevice != 0) {
        image.device = info.lo_rdevice;
        return descend(extents, image, error);
    }
    image.device = info.lo_device;
    image.inode = info.lo_inode;
    g_array_append_val(extents, image);
    return true;
}

/* Device mapper, RAID and bcache say which devices they are on, but not where. */
static bool descend_to_members(GArray *extents, uint64_t device, GError **error)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);

    if (!list_folder(device, "slaves", members, error))
        return false;
    FOR_EACH(const char, name, members) {
        g_autofree char *folder = g_strconcat("slaves/", name, NULL);
        Extent member = {.end = EXTENT_NO_END};

        if (!read_number(device, folder, &member.device, error) || !descend(extents, member, error))
            return false;
    }
    return true;
}

static bool descend(GArray *extents, Extent extent, GError **error)
{
    g_autofree char *start = NULL;

    g_array_append_val(extents, extent);
    if (!read_sysfs(extent.device, "start", true, &start, error))
        return false;
    if (start != NULL)
        return descend_to_disk(extents, extent, start, error);
    if (major(extent.device) == LOOP_MAJOR)
        return descend_to_image(extents, extent, error);
    return descend_to_members(extents, extent.device, error);
}

bool extents_add_device(GArray *extents, uint64_t number, GError **error)
{
    return descend(extents, (Extent){.device = number, .end = EXTENT_NO_END, .exact = true}, error);
}

static bool extent_overlaps(const Extent *left, const Extent *right)
{
    return left->device == right->device && left->inode == right->inode &&
           left->start < right->end && right->start < left->end && (left->exact || right->exact);
}

bool extents_overlap(const GArray *left, const GArray *right)
{
    for (guint i = 0; i < left->len; i++) {
        for (guint j = 0; j < right->len; j++) {
            if (extent_overlaps(&g_array_index(left, Extent, i), &g_array_index(right, Extent, j)))
                return true;
        }
    }
    return false;
}

bool partitions_list(uint64_t disk, GArray *numbers, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    if (!list_folder(disk, "", names, error))
        return false;
    FOR_EACH(const char, name, names) {
        g_autofree char *attribute = g_strconcat(name, "/partition", NULL);
        g_autofree char *index = NULL;
        uint64_t number = 0;

        /* A partition's name ends in its number. */
        if (g_ascii_isdigit(name[strlen(name) - 1]) &&
            !read_sysfs(disk, attribute, true, &index, error))
            return false;
        if (index == NULL)
            continue;
        if (!read_number(disk, name, &number, error))
            return false;
        g_array_append_val(numbers, number);
    }
    return true;
}
