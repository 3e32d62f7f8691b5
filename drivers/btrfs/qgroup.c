/* SPDX-License-Identifier: MIT */
#include "qgroup.h"

#include <endian.h>
#include <errno.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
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
