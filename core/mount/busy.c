/* SPDX-License-Identifier: MIT */
/* Finds out whether a file is in use, by asking for a lease on it or connecting to it. */
#include "mount/busy.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>

#define ZFS_MAGIC 0x2fc12fc1U
#define BCACHEFS_MAGIC 0xca451a4eU

enum { LEASE_TRIES = 7 };

/* Over a network a lease means something else, and on FUSE an open may fetch the whole file. */
int busy_can_tell(int fd, bool *can_tell)
{
    static const uint32_t local[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,     F2FS_SUPER_MAGIC, ZFS_MAGIC,
        BCACHEFS_MAGIC,   TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC,
    };
    struct statfs filesystem;

    if (fstatfs(fd, &filesystem) < 0)
        return errno;
    *can_tell = false;
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        *can_tell = *can_tell || (uint32_t)filesystem.f_type == local[i];
    return 0;
}

/* The kernel grants a write lease only on a file that is open nowhere else. Closing ends it. */
static int try_lease(int folder, const char *name)
{
    g_auto(Fd) fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);

    /* An open by another process signals the holder of a lease, so pick a harmless signal. */
    if (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
        return errno;
    return 0;
}

int busy_regular_file(int folder, const char *name, const struct statx *file)
{
    int code = try_lease(folder, name);

    /* The kernel closes the image of a loop device a moment after it was detached. */
    for (unsigned tries = 0; code == EAGAIN && tries < LEASE_TRIES; tries++) {
        g_usleep(500UL << tries);
        code = try_lease(folder, name);
    }
    switch (code) {
    case EAGAIN:
        return EBUSY;
    case ENOKEY: /* it is encrypted, and nobody can open it */
    case EINVAL: /* leases are turned off */
        return 0;
    case EACCES: /* another user's file takes CAP_LEASE, which containers lack */
        return file->stx_uid != geteuid() ? 0 : code;
    default:
        return code;
    }
}

/* A datagram socket makes no connection, so the listener notices nothing. */
int busy_socket(int folder, const char *name)
{
    g_auto(Fd) file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_auto(Fd) probe = file >= 0 ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

    if (probe < 0)
        return errno;

    g_autofree char *path = fd_path(file, NULL);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    /* EPROTOTYPE means a bound socket of another type, and EPERM one that has a peer. */
    if (connect(probe, (const struct sockaddr *)&address, sizeof address) == 0 ||
        errno == EPROTOTYPE || errno == EPERM)
        return EBUSY;
    return errno == ECONNREFUSED ? 0 : errno;
}
