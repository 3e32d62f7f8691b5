/* SPDX-License-Identifier: MIT */
/* Makes bind mounts with open_tree, mount_setattr and move_mount, and resolves sub-paths. */
#include "mount/bind.h"

#include "mount/idmap.h"

#include <string.h>
#include <sys/mount.h>

#define BENEATH (RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_XDEV)

typedef struct BindOption {
    const char *name;
    uint64_t set, clear;
} BindOption;

static const BindOption bind_options[] = {
    {"nosuid", MOUNT_ATTR_NOSUID, 0},
    {"nodev", MOUNT_ATTR_NODEV, 0},
    {"noexec", MOUNT_ATTR_NOEXEC, 0},
    {"nodiratime", MOUNT_ATTR_NODIRATIME, 0},
    {"nosymfollow", MOUNT_ATTR_NOSYMFOLLOW, 0},
    {"noatime", MOUNT_ATTR_NOATIME, MOUNT_ATTR__ATIME},
    {"relatime", MOUNT_ATTR_RELATIME, MOUNT_ATTR__ATIME},
    {"strictatime", MOUNT_ATTR_STRICTATIME, MOUNT_ATTR__ATIME},
};

/* Makes `path` and its parents with the owner and mode of the volume's root. Returns an errno. */
static int make_beneath(int root, const char *path)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_auto(Fd) parent = fd_open(root, above, O_PATH | O_DIRECTORY, BENEATH);
    struct stat top;

    if (parent < 0 && errno == ENOENT && strcmp(above, ".") != 0) {
        int code = make_beneath(root, above);

        if (code != 0)
            return code;
        parent = fd_open(root, above, O_PATH | O_DIRECTORY, BENEATH);
    }
    if (parent < 0 || fstat(root, &top) < 0)
        return errno;
    if (mkdirat(parent, name, top.st_mode & ALLPERMS) < 0)
        return errno == EEXIST ? 0 : errno;

    g_auto(Fd) made = fd_open(parent, name, O_DIRECTORY, BENEATH | RESOLVE_NO_SYMLINKS);
    /* An NFS server with root_squash refuses the chown, and its anonymous user stays the owner. */
    if (made < 0 || (fchown(made, top.st_uid, top.st_gid) < 0 && errno != EPERM))
        return errno;
    return fchmod(made, top.st_mode & ALLPERMS) < 0 ? errno : 0;
}

int bind_open_beneath(int root, const char *sub_path, bool create, GError **error)
{
    int fd = fd_open(root, sub_path, O_PATH, BENEATH);
    int code = fd < 0 ? errno : 0;

    if (code == ENOENT && create && (code = make_beneath(root, sub_path)) == 0) {
        fd = fd_open(root, sub_path, O_PATH, BENEATH);
        code = fd < 0 ? errno : 0;
    }
    if (code == EXDEV || code == ELOOP)
        error_set(error, REASON_DENIED,
                  "sub_path \"%s\" leads outside the volume, through a link or a mount", sub_path);
    else if (code != 0)
        error_set_errno(error, code, "cannot open sub_path \"%s\"", sub_path);
    return fd;
}

static struct mount_attr attributes_for(bool read_only, char *const *options)
{
    /* The bind is private, or a later mount in it would propagate to the source and other binds. */
    struct mount_attr attributes = {.attr_set = read_only ? MOUNT_ATTR_RDONLY : 0,
                                    .propagation = MS_PRIVATE};

    for (; options != NULL && *options != NULL; options++) {
        for (size_t i = 0; i < G_N_ELEMENTS(bind_options); i++) {
            const BindOption *known = &bind_options[i];

            if (strcmp(*options, known->name) == 0) {
                attributes.attr_set = (attributes.attr_set & ~known->clear) | known->set;
                attributes.attr_clr |= known->clear;
            }
        }
    }
    return attributes;
}

static bool apply_idmap(int tree, const char *idmap, GError **error)
{
    g_auto(Fd) users = idmap_open_namespace(idmap, error);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)users};

    if (users < 0)
        return false;
    if (mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) == 0)
        return true;
    if (errno == EINVAL)
        return error_set(error, REASON_UNSUPPORTED,
                         "this kernel has no idmap for the volume's filesystem; remove that key, "
                         "or use ext4, XFS or btrfs");
    return error_set_errno(
        error, errno, "the kernel refuses its idmap, as it does if the source has one already");
}

bool bind_mount(int source, const Point *point, bool read_only, char *const *options,
                const char *idmap, GError **error)
{
    const char *target = point->path;
    struct mount_attr attributes = attributes_for(read_only, options);
    g_auto(Fd) tree = open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);

    if (tree >= 0 && idmap != NULL && !apply_idmap(tree, idmap, error))
        return error_prefix(error, "cannot mount at %s: ", target);
    if (tree >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) == 0 &&
        move_mount(tree, "", point->parent, point->name, MOVE_MOUNT_F_EMPTY_PATH) == 0)
        return true;
    if (errno == ENOSPC)
        return error_set(error, REASON_NO_SPACE,
                         "cannot mount at %s: there are too many mounts; raise fs.mount-max",
                         target);
    if (errno == EPERM)
        return error_set(error, REASON_DENIED, "cannot mount at %s: berthd must run as root",
                         target);
    return error_set_errno(error, errno, "cannot mount at %s", target);
}

bool bind_set_options(const char *target, char *const *options, GError **error)
{
    struct mount_attr attributes = attributes_for(false, options);
    g_auto(Fd) point = fd_open(AT_FDCWD, target, O_PATH, RESOLVE_NO_SYMLINKS);

    return (point >= 0 &&
            mount_setattr(point, "", AT_EMPTY_PATH, &attributes, sizeof attributes) == 0) ||
           error_set_errno(error, errno, "cannot set the options of %s", target);
}

bool bind_make_read_only(const char *target, GError **error)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    g_auto(Fd) point = fd_open(AT_FDCWD, target, O_PATH, RESOLVE_NO_SYMLINKS);

    if (point >= 0 && mount_setattr(point, "", AT_EMPTY_PATH, &attributes, sizeof attributes) == 0)
        return true;
    if (errno == EBUSY)
        return error_set(error, REASON_IN_USE,
                         "%s was made writable, and stays so while a file is open for writing",
                         target);
    return error_set_errno(error, errno, "cannot make %s read-only again", target);
}
