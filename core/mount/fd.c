/* SPDX-License-Identifier: MIT */
/* Small wrappers for openat2, statx and fsync, which the rest of this folder builds on. */
#include "mount/fd.h"

#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum { RACE_TRIES = 64 };

int fd_open(int folder, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve};
    long fd = -1;

    /* A confined walk gives up if any mount or rename happens meanwhile. */
    for (int tries = 0; tries < RACE_TRIES; tries++) {
        fd = syscall(SYS_openat2, folder, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN)
            break;
    }
    return (int)fd;
}

static const char *descriptors = "/proc/self/fd";

void fd_folder_is_root(void)
{
    descriptors = "";
}

char *fd_path(int fd, const char *name)
{
    return name != NULL ? g_strdup_printf("%s/%d/%s", descriptors, fd, name)
                        : g_strdup_printf("%s/%d", descriptors, fd);
}

char *fd_real_path(int fd)
{
    g_autofree char *link = fd_path(fd, NULL);

    return g_file_read_link(link, NULL);
}

char *fd_entry_path(int folder, const char *name)
{
    g_autofree char *path = fd_real_path(folder);

    return g_canonicalize_filename(name, path != NULL && path[0] == '/' ? path : "/");
}

static int examine(int folder, const char *name, int flags, struct statx *found)
{
    flags |= AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
    return statx(folder, name, flags, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, found) < 0
               ? errno
               : 0;
}

int fd_stat(int folder, const char *name, struct statx *found)
{
    return examine(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, found);
}

int path_stat(const char *path, struct statx *found)
{
    return examine(AT_FDCWD, path, 0, found);
}

MountId mount_id_of(const struct statx *found)
{
    return (MountId){makedev(found->stx_dev_major, found->stx_dev_minor), found->stx_ino,
                     found->stx_mnt_id, 0};
}

bool is_mount_root(const struct statx *found)
{
    return (found->stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}
