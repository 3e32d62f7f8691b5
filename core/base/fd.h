/* SPDX-License-Identifier: MIT */
/* File descriptors that close themselves, and writes that outlast a power cut. */
#pragma once

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* `g_auto(Fd) fd = open(...)` closes itself, and leaves errno alone. */
typedef int Fd;

static inline void fd_clear(Fd *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_clear)

/* Takes the descriptor out of `*fd`, which then closes nothing. */
static inline int fd_steal(Fd *fd)
{
    int stolen = *fd;

    *fd = -1;
    return stolen;
}

/* Whether the peer of a unix socket is root or this process's own user. Sets `*pid` to its id. */
static inline bool fd_peer_is_trusted(int fd, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    *pid = peer.pid;
    return peer.uid == 0 || peer.uid == geteuid();
}

/* Writes the file whole or not at all, and waits for the disk. */
bool write_durably(const char *path, const char *text, GError **error);

/* Calls fsync on a folder, which makes changes to its entries durable. */
bool sync_folder(const char *path, GError **error);
