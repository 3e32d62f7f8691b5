/* SPDX-License-Identifier: MIT */
#include "subvolume.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { NESTING_LIMIT = 256 };

int item_find(int fd, const Search *search, void *item, size_t size, uint64_t *offset)
{
    struct btrfs_ioctl_search_header header;
    struct btrfs_ioctl_search_args request = {.key = {.tree_id = search->tree,
                                                      .min_objectid = search->id,
                                                      .max_objectid = search->id,
                                                      .min_type = search->type,
                                                      .max_type = search->type,
                                                      .min_offset = search->first,
                                                      .max_offset = search->last,
                                                      .max_transid = UINT64_MAX,
                                                      .nr_items = 1}};

    if (ioctl(fd, BTRFS_IOC_TREE_SEARCH, &request) < 0)
        return errno;
    if (request.key.nr_items == 0)
        return ENOENT;
    memcpy(&header, request.buf, sizeof header);
    memcpy(item, request.buf + sizeof header, size < header.len ? size : header.len);
    *offset = header.offset;
    return 0;
}

void subvolume_close(const Subvolume *subvolume)
{
    close_scoped(&subvolume->fd);
}

/* A btrfs that is not mounted leaves a folder that fails this. */
static berth_status check_btrfs(berth_call *call, int fd, const char *path)
{
    struct statfs disk;

    if (fstatfs(fd, &disk) < 0)
        return berth->fail_errno(call, errno, "cannot examine %s", path);
    if ((uint32_t)disk.f_type == BTRFS_SUPER_MAGIC)
        return BERTH_DONE;
    return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                       "%s is not on btrfs; mount one there, name a folder that is, or use type = "
                       "\"host-path\"",
                       path);
}

/* Completes a subvolume that has its path and, unless opening failed, its descriptor. */
static berth_status identify(berth_call *call, Subvolume *subvolume)
{
    struct btrfs_ioctl_get_subvol_info_args info = {0};
    const char *path = subvolume->path;
    struct stat root;

    if (subvolume->fd < 0 && errno == ENOENT)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "%s does not exist", path);
    if (subvolume->fd < 0 || fstat(subvolume->fd, &root) < 0)
        return berth->fail_errno(call, errno, "cannot open the subvolume %s", path);

    berth_status status = check_btrfs(call, subvolume->fd, path);

    if (status != BERTH_DONE)
        return status;
    if (root.st_ino != BTRFS_FIRST_FREE_OBJECTID)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s is a plain folder, not a subvolume; `btrfs subvolume create` makes "
                           "one, and type = \"host-path\" serves a folder",
                           path);
    if (ioctl(subvolume->fd, BTRFS_IOC_GET_SUBVOL_INFO, &info) < 0)
        return berth->fail_errno(call, errno, "cannot examine the subvolume %s", path);
    subvolume->id = info.treeid;
    memcpy(subvolume->uuid, info.uuid, sizeof subvolume->uuid);
    memcpy(subvolume->parent_uuid, info.parent_uuid, sizeof subvolume->parent_uuid);
    return BERTH_DONE;
}

berth_status subvolume_open(berth_call *call, const Place *place, Subvolume *subvolume)
{
    subvolume->path = place_path(call, place);
    subvolume->fd = openat(place->folder, place->name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return identify(call, subvolume);
}

berth_status subvolume_open_volume(berth_call *call, const struct berth_volume *volume,
                                   Subvolume *subvolume)
{
    subvolume->path = berth->text(volume->params, "path");
    subvolume->fd = open(subvolume->path, O_DIRECTORY | O_CLOEXEC);
    return identify(call, subvolume);
}

berth_status subvolume_open_pool(berth_call *call, const struct berth_volume *class, Place *place)
{
    const char *pool = berth->text(class->params, "pool");
    SCOPED_FD int fd = open(pool, O_DIRECTORY | O_CLOEXEC);

    /* This comes first, so that a bare mount point is not marked as a pool. */
    berth_status status = fd >= 0 ? check_btrfs(call, fd, pool) : BERTH_DONE;

    return status == BERTH_DONE ? place_open_in_pool(call, pool, class->name, place) : status;
}

/* Makes one of the ioctls that name an entry of the place's folder. */
static int call_on_entry(const Place *place, unsigned long request, int source, uint64_t flags)
{
    struct btrfs_ioctl_vol_args_v2 arguments = {.fd = source, .flags = flags};

    if (snprintf(arguments.name, sizeof arguments.name, "%s", place->name) > NAME_MAX)
        return ENAMETOOLONG;
    return ioctl(place->folder, request, &arguments) < 0 ? errno : 0;
}

int subvolume_create(const Place *place)
{
    return call_on_entry(place, BTRFS_IOC_SUBVOL_CREATE_V2, 0, 0);
}

int subvolume_snapshot(const Subvolume *source, const Place *place, bool read_only)
{
    return call_on_entry(place, BTRFS_IOC_SNAP_CREATE_V2, source->fd,
                         read_only ? BTRFS_SUBVOL_RDONLY : 0);
}

berth_status subvolume_make_writable(berth_call *call, const Subvolume *subvolume)
{
    uint64_t flags = 0;

    if (ioctl(subvolume->fd, BTRFS_IOC_SUBVOL_GETFLAGS, &flags) < 0)
        return berth->fail_errno(call, errno, "cannot examine the subvolume %s", subvolume->path);

    uint64_t writable = flags & ~BTRFS_SUBVOL_RDONLY;

    if (writable != flags && ioctl(subvolume->fd, BTRFS_IOC_SUBVOL_SETFLAGS, &writable) < 0)
        return berth->fail_errno(call, errno, "cannot make %s writable", subvolume->path);
    return BERTH_DONE;
}

/* Gives the id and name of a subvolume within that of `id`; ENOENT if there is none. */
static int find_child(int fd, uint64_t id, uint64_t *child, char name[NAME_MAX + 1])
{
    const Search search = {BTRFS_ROOT_TREE_OBJECTID, id, BTRFS_ROOT_REF_KEY, 0, UINT64_MAX};
    char item[sizeof(struct btrfs_root_ref) + NAME_MAX + 1] = "";
    int error = item_find(fd, &search, item, sizeof item - 1, child);

    memcpy(name, item + sizeof(struct btrfs_root_ref), NAME_MAX + 1);
    return error;
}

berth_status subvolume_check_whole(berth_call *call, const Subvolume *subvolume)
{
    char name[NAME_MAX + 1];
    int error = find_child(subvolume->fd, subvolume->id, &(uint64_t){0}, name);

    if (error == ENOENT)
        return BERTH_DONE;
    if (error != 0)
        return berth->fail_errno(call, error, "cannot look for subvolumes in %s", subvolume->path);
    return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                       "%s holds the subvolume \"%s\", which a snapshot would leave out; move that "
                       "elsewhere, or make it a plain folder",
                       subvolume->path, name);
}

/* An older kernel keeps a deleted subvolume's qgroup for good. A newer one refuses, and drops it.
 */
static void drop_qgroup(int fd, uint64_t id)
{
    (void)ioctl(fd, BTRFS_IOC_QGROUP_CREATE,
                &(struct btrfs_ioctl_qgroup_create_args){.create = 0, .qgroupid = id});
}

static int remove_children(int fd, uint64_t id, unsigned depth)
{
    char name[NAME_MAX + 1];
    uint64_t child = 0;
    int error = depth < NESTING_LIMIT ? find_child(fd, id, &child, name) : ELOOP;

    for (; error == 0; error = find_child(fd, id, &child, name)) {
        struct btrfs_ioctl_vol_args_v2 arguments = {.flags = BTRFS_SUBVOL_SPEC_BY_ID,
                                                    .subvolid = child};

        error = remove_children(fd, child, depth + 1);
        if (error != 0)
            return error;
        if (ioctl(fd, BTRFS_IOC_SNAP_DESTROY_V2, &arguments) < 0)
            return errno;
        drop_qgroup(fd, child);
    }
    return error == ENOENT ? 0 : error;
}

berth_status subvolume_remove(berth_call *call, const Place *place)
{
    SCOPED_SUBVOLUME(subvolume);
    berth_status status = subvolume_open(call, place, &subvolume);

    if (BERTH_REASON(status) == BERTH_NOT_FOUND)
        return BERTH_DONE;
    /* What is mounted there is another subvolume than the entry. */
    if (status == BERTH_DONE && path_is_mount_point(subvolume.path))
        return berth->fail(
            call, BERTH_FAILED | BERTH_IN_USE,
            "%s is a mount point, and nothing is removed through a mount; unmount it",
            subvolume.path);
    if (status == BERTH_DONE)
        status = path_check_no_mount_within(call, subvolume.path);
    if (status != BERTH_DONE)
        return status;

    int error = remove_children(place->folder, subvolume.id, 0);

    if (error == 0)
        error = call_on_entry(place, BTRFS_IOC_SNAP_DESTROY_V2, 0, 0);
    if (error != 0)
        return BERTH_UNCERTAIN |
               BERTH_REASON(berth->fail_errno(call, error, "cannot delete the subvolume %s",
                                              subvolume.path));
    drop_qgroup(place->folder, subvolume.id);
    return BERTH_DONE;
}

berth_status filesystem_commit(berth_call *call, int fd, const char *path)
{
    uint64_t transaction = 0;

    if (ioctl(fd, BTRFS_IOC_START_SYNC, &transaction) == 0 &&
        ioctl(fd, BTRFS_IOC_WAIT_SYNC, &transaction) == 0)
        return BERTH_DONE;
    return BERTH_UNCERTAIN | BERTH_REASON(berth->fail_errno(call, errno, "cannot sync %s", path));
}
