/* SPDX-License-Identifier: MIT */
#include "pool.h"

#include "place.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/btrfs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* Tells the filesystem from all others that are mounted. NULL, with errno set, on failure. */
static const char *filesystem_id(berth_call *call, int folder, const struct statfs *disk)
{
    struct btrfs_ioctl_fs_info_args btrfs = {0};
    struct stat found;
    uint64_t uuid[2];

    if ((uint32_t)disk->f_type != BTRFS_SUPER_MAGIC)
        return fstat(folder, &found) == 0
                   ? berth->print(call, "filesystem:%" PRIx64, (uint64_t)found.st_dev)
                   : NULL;
    /* Each subvolume has a device number of its own, though all share the space. */
    if (ioctl(folder, BTRFS_IOC_FS_INFO, &btrfs) < 0)
        return NULL;
    memcpy(uuid, btrfs.fsid, sizeof uuid);
    return berth->print(call, "btrfs:%016" PRIx64 "%016" PRIx64, uuid[0], uuid[1]);
}

berth_status pool_measure(berth_call *call, int folder, const char *name, struct berth_pool *pool)
{
    struct statfs disk;
    const char *id = fstatfs(folder, &disk) == 0 ? filesystem_id(call, folder, &disk) : NULL;

    if (id == NULL)
        return berth->fail_errno(call, errno, "cannot examine the pool %s", name);
    pool->capacity = (uint64_t)disk.f_blocks * (uint64_t)disk.f_frsize;
    pool->used = (uint64_t)(disk.f_blocks - disk.f_bfree) * (uint64_t)disk.f_frsize;
    pool->available = (uint64_t)disk.f_bavail * (uint64_t)disk.f_frsize;
    berth->set_text(call, BERTH_KEY_POOL, name);
    berth->set_text(call, BERTH_KEY_ID, id);
    return BERTH_DONE;
}

berth_status pool_measure_local(berth_call *call, const struct berth_volume *volume,
                                const char *key, struct berth_pool *pool)
{
    SCOPED_PLACE(place);
    const char *path = NULL;
    int32_t folder = -1;
    berth_status status = BERTH_DONE;

    if ((volume->flags & BERTH_VOLUME_CLASS) != 0) {
        status = berth->open_pool(call, berth->text(volume->params, "pool"), &folder, &path);
        return status == BERTH_DONE ? pool_measure(call, folder, path, pool) : status;
    }
    status = place_open(call, volume, berth->text(volume->params, key), &place);
    return status == BERTH_DONE ? pool_measure(call, place.folder, place.path, pool) : status;
}

berth_status pool_complete_usage(berth_call *call, int folder, const char *path,
                                 struct berth_usage *usage)
{
    struct statfs disk;

    if (fstatfs(folder, &disk) < 0)
        return berth->fail_errno(call, errno, "cannot examine %s", path);

    uint64_t room = (uint64_t)disk.f_bavail * (uint64_t)disk.f_frsize;

    if (usage->capacity == 0)
        usage->capacity = (uint64_t)disk.f_blocks * (uint64_t)disk.f_frsize;
    /* A quota can be passed: by root on ext4, and by a limit that came later. */
    usage->available = usage->used < usage->capacity ? usage->capacity - usage->used : 0;
    if (usage->available > room)
        usage->available = room;
    usage->inodes = usage->inodes_used + disk.f_ffree;
    return BERTH_DONE;
}
