/* SPDX-License-Identifier: MIT */
/* The mount calls of Linux 5.2 and 5.12. glibc has them from 2.36, and musl does not. */
#pragma once

#include_next <sys/mount.h>

#ifndef HAVE_MOUNT_SETATTR
#include <fcntl.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* <linux/mount.h> has some of these, depending on its age. */
#include <linux/mount.h>
#ifndef MOUNT_ATTR_IDMAP
#define MOUNT_ATTR_IDMAP 0x00100000
#endif
#ifndef MOUNT_ATTR_NOSYMFOLLOW
#define MOUNT_ATTR_NOSYMFOLLOW 0x00200000
#endif
#ifndef MOUNT_ATTR_SIZE_VER0
struct mount_attr {
    uint64_t attr_set, attr_clr, propagation, userns_fd;
};
#endif

static inline int open_tree(int folder, const char *path, unsigned flags)
{
    return (int)syscall(SYS_open_tree, folder, path, flags);
}

static inline int move_mount(int from_folder, const char *from, int to_folder, const char *to,
                             unsigned flags)
{
    return (int)syscall(SYS_move_mount, from_folder, from, to_folder, to, flags);
}

static inline int mount_setattr(int folder, const char *path, unsigned flags,
                                struct mount_attr *attributes, size_t size)
{
    return (int)syscall(SYS_mount_setattr, folder, path, flags, attributes, size);
}
#endif
