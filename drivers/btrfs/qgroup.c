/* SPDX-License-Identifier: MIT */
#include "qgroup.h"

#include "../lib/sysfs.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <stdlib.h>
#include <sys/ioctl.h>

static int read_item(const Subvolume *subvolume, uint32_t type, void *item, size_t size)
{
    uint64_t offset = type == BTRFS_QGROUP_STATUS_KEY ? 0 : subvolume->id;
    const Search search = {BTRFS_QUOTA_TREE_OBJECTID, 0, type, offset, offset};
    int error = item_find(subvolume->fd, &search, item, size, &offset);

    return error == ENOENT ? 0 : error;
}

berth_status qgroup_read(berth_call *call, const Subvolume *subvolume, Qgroup *qgroup)
{
    struct btrfs_qgroup_status_item state = {0};
    struct btrfs_qgroup_info_item info = {0};
    struct btrfs_qgroup_limit_item limit = {0};
    int error = read_item(subvolume, BTRFS_QGROUP_STATUS_KEY, &state, sizeof state);

    if (error == 0)
        error = read_item(subvolume, BTRFS_QGROUP_INFO_KEY, &info, sizeof info);
    if (error == 0)
        error = read_item(subvolume, BTRFS_QGROUP_LIMIT_KEY, &limit, sizeof limit);
    if (error != 0)
        return berth->fail_errno(call, error, "cannot read the qgroup of %s", subvolume->path);

    uint64_t flags = le64toh(state.flags);
    bool limited = (le64toh(limit.flags) & BTRFS_QGROUP_LIMIT_MAX_RFER) != 0;

    *qgroup = (Qgroup){
        .enabled = (flags & BTRFS_QGROUP_STATUS_FLAG_ON) != 0,
        .inconsistent = (flags & BTRFS_QGROUP_STATUS_FLAG_INCONSISTENT) != 0 &&
                        (flags & BTRFS_QGROUP_STATUS_FLAG_RESCAN) == 0,
        .used = le64toh(info.rfer),
        .limit = limited ? le64toh(limit.max_rfer) : 0,
    };
    return BERTH_DONE;
}

uint64_t qgroup_pending(berth_call *call, const Subvolume *subvolume)
{
    struct btrfs_ioctl_fs_info_args info = {0};
    const char *folder = "/sys/fs/btrfs/";

    if (ioctl(subvolume->fd, BTRFS_IOC_FS_INFO, &info) < 0)
        return 0;
    /* The folder's name is the filesystem's UUID. */
    for (size_t i = 0; i < sizeof info.fsid; i++) {
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;

        folder = berth->print(call, "%s%s%02x", folder, starts_group ? "-" : "", info.fsid[i]);
    }

    const char *name = berth->print(call, "qgroups/0_%" PRIu64 "/rsv_data", subvolume->id);
    const char *bytes = sysfs_read(call, folder, name);

    return bytes != NULL ? strtoull(bytes, NULL, 10) : 0;
}

berth_status qgroup_set_limit(berth_call *call, const Subvolume *subvolume, uint64_t bytes)
{
    struct btrfs_ioctl_qgroup_limit_args arguments = {
        .qgroupid = subvolume->id,
        .lim = {.flags = BTRFS_QGROUP_LIMIT_MAX_RFER, .max_rfer = bytes != 0 ? bytes : UINT64_MAX},
    };

    if (ioctl(subvolume->fd, BTRFS_IOC_QGROUP_LIMIT, &arguments) == 0)
        return BERTH_DONE;
    return BERTH_OUTCOME(
        berth->fail_errno(call, errno, "cannot limit the size of %s", subvolume->path));
}

berth_status qgroup_raise_limit(berth_call *call, const Subvolume *subvolume, uint64_t bytes,
                                Qgroup *qgroup)
{
    berth_status status = qgroup_read(call, subvolume, qgroup);

    if (status != BERTH_DONE || qgroup->limit >= bytes)
        return status;
    qgroup->limit = bytes;
    return qgroup->enabled ? qgroup_set_limit(call, subvolume, bytes) : BERTH_DONE;
}
