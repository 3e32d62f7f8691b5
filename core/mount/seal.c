/* SPDX-License-Identifier: MIT */
/* Puts the seal on a mount point, and takes it off. */
#include "mount/seal.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

enum { WRITE_BITS = S_IWUSR | S_IWGRP | S_IWOTH };

mode_t seal_mode(mode_t mode)
{
    return (mode & ALLPERMS & ~(mode_t)WRITE_BITS) | S_ISVTX;
}

static bool has_seal_mode(mode_t mode)
{
    return (S_ISDIR(mode) || S_ISREG(mode)) && (mode & (S_ISVTX | WRITE_BITS)) == S_ISVTX;
}

bool seal_is_on(const struct statx *entry)
{
    return has_seal_mode(entry->stx_mode) && (entry->stx_attributes & STATX_ATTR_IMMUTABLE) != 0;
}

/* Whether the error says that this filesystem, or this process, can never make the change. */
static bool is_unsupported(int code)
{
    return code == ENOTTY || code == EOPNOTSUPP || code == ENOSYS || code == EINVAL ||
           code == EPERM || code == EACCES || code == EROFS;
}

/* Returns an errno. */
static int set_immutable(int fd, bool immutable)
{
    int flags = 0;

    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0)
        return is_unsupported(errno) ? 0 : errno;
    if (((flags & FS_IMMUTABLE_FL) != 0) == immutable)
        return 0;
    flags ^= FS_IMMUTABLE_FL;
    return ioctl(fd, FS_IOC_SETFLAGS, &flags) < 0 ? errno : 0;
}

int seal_apply(int fd)
{
    struct statx entry;
    int code = fd_stat(fd, "", &entry);

    if (code != 0 || (entry.stx_attributes & STATX_ATTR_IMMUTABLE) != 0)
        return code;
    if (!has_seal_mode(entry.stx_mode) && fchmod(fd, seal_mode(entry.stx_mode)) < 0)
        code = errno;
    if (code == 0)
        code = set_immutable(fd, true);
    return is_unsupported(code) ? 0 : code;
}

int seal_loosen(int fd)
{
    struct statx entry;
    int code = fd_stat(fd, "", &entry);

    return code == 0 && has_seal_mode(entry.stx_mode) ? set_immutable(fd, false) : code;
}

int seal_lift(int parent, const char *name)
{
    struct statx entry;
    int code = fd_stat(parent, name, &entry);

    if (code != 0 || is_mount_root(&entry) || !has_seal_mode(entry.stx_mode))
        return code;

    g_auto(Fd) fd = fd_open(parent, name, O_RDONLY | O_NONBLOCK | O_NOCTTY,
                            RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    code = fd < 0 ? errno : set_immutable(fd, false);
    if (code == 0 && fchmod(fd, (entry.stx_mode & ALLPERMS & ~(mode_t)S_ISVTX) | S_IWUSR) < 0)
        code = errno;
    return code;
}
