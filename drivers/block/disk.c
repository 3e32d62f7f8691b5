/* SPDX-License-Identifier: MIT */
#include "disk.h"

#include "../lib/sysfs.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* The most telling first. */
static const struct {
    const char *file, *label;
} sources[] = {
    {"dm/uuid", "dm uuid"},      {"dm/name", "dm name"},
    {"md/uuid", "md uuid"},      {"wwid", "wwid"},
    {"device/wwid", "wwid"},     {"serial", "serial"},
    {"device/serial", "serial"}, {"loop/backing_file", "file"},
};

static const char *folder_of(berth_call *call, dev_t number)
{
    return berth->print(call, "/sys/dev/block/%u:%u", major(number), minor(number));
}

static const char *whole_disk(berth_call *call, const char *folder)
{
    return sysfs_read(call, folder, "partition") != NULL ? berth->print(call, "%s/..", folder)
                                                         : folder;
}

/* Which part of its disk or file the device is; "" for all of it. */
static const char *part_of(berth_call *call, const char *folder, const char *whole)
{
    const char *number = sysfs_read(call, folder, "partition");
    const char *start = sysfs_read(call, folder, "start");
    const char *offset = sysfs_read(call, whole, "loop/offset");
    const char *part = "";

    if (number != NULL && start != NULL)
        part = berth->print(call, "partition %s at sector %s of ", number, start);
    if (offset != NULL && strcmp(offset, "0") != 0)
        part = berth->print(call, "%soffset %s of ", part, offset);
    return part;
}

/* All that is known of a disk without a serial number is where it is plugged in. */
static const char *slot_of(berth_call *call, const char *whole)
{
    char place[PATH_MAX];

    if (realpath(berth->print(call, "%s/device", whole), place) == NULL &&
        realpath(whole, place) == NULL)
        return NULL;

    /* These are numbered in the order found, which may differ at the next boot. */
    static const char *const counted[] = {"/virtio", "/host"};
    const char *address = strchr(strrchr(place, '/'), ':');
    for (size_t i = 0; i < sizeof counted / sizeof *counted; i++) {
        const char *tail = strstr(place, counted[i]);

        if (tail != NULL)
            return berth->print(call, "%.*s%s", (int)(tail - place), place,
                                address != NULL ? address : "");
    }
    return berth->print(call, "%s", place);
}

static const char *identify(berth_call *call, const char *folder, const char *preferred)
{
    const char *whole = whole_disk(call, folder);
    const char *part = part_of(call, folder, whole);
    const char *best = NULL;

    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        const char *value = sysfs_read(call, whole, sources[i].file);

        if (value == NULL)
            continue;
        const char *identity = berth->print(call, "%s%s %s", part, sources[i].label, value);
        if (preferred != NULL && strcmp(identity, preferred) == 0)
            return identity;
        if (best == NULL)
            best = identity;
    }
    if (best != NULL)
        return best;

    const char *slot = slot_of(call, whole);
    return slot != NULL ? berth->print(call, "%sslot %s", part, slot) : NULL;
}

berth_status disk_find(berth_call *call, const char *path, const char *preferred, Disk *disk)
{
    char real[PATH_MAX];
    struct stat found;

    if (realpath(path, real) == NULL || stat(real, &found) < 0) {
        if (errno == ENOENT)
            return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "%s does not exist", path);
        return berth->fail_errno(call, errno, "cannot reach %s", path);
    }
    if (!S_ISBLK(found.st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "%s is not a block device%s", path,
                           S_ISREG(found.st_mode) ? "; for an image, use type \"loop-block\"" : "");

    const char *folder = folder_of(call, found.st_rdev);
    const char *sectors = sysfs_read(call, folder, "size");
    if (sectors == NULL && errno != ENOENT && errno != ENODEV)
        return berth->fail_errno(call, errno, "cannot read the size of %s", path);

    const char *identity = identify(call, folder, preferred);
    if (sectors == NULL || strcmp(sectors, "0") == 0 || identity == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "there is no disk behind %s",
                           path);
    *disk = (Disk){berth->print(call, "%s", real), found.st_rdev, identity};
    return BERTH_DONE;
}

berth_status disk_rescan(berth_call *call, const Disk *disk)
{
    const char *whole = whole_disk(call, folder_of(call, disk->number));
    berth_status status = sysfs_write(call, whole, "device/rescan", "1");

    return BERTH_REASON(status) == BERTH_NOT_FOUND ? BERTH_DONE : status;
}

const char *disk_boot_id(berth_call *call)
{
    const char *id = sysfs_boot_id(call);

    return id != NULL ? id : "unknown";
}
