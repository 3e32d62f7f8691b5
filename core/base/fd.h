/* SPDX-License-Identifier: MIT */
/* File descriptors that close themselves. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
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
