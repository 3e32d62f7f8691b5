/* SPDX-License-Identifier: MIT */
#include "api/peers.h"

#include "base/fd.h"

#include <sys/socket.h>

/* The limit of the kernel; that of musl is lower. */
enum { MOST_GROUPS = 65536 };

static bool is_member(int socket, gid_t group)
{
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    g_autofree gid_t *groups = g_new(gid_t, MOST_GROUPS);
    socklen_t groups_size = MOST_GROUPS * sizeof *groups;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) < 0 ||
        getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &groups_size) < 0)
        return false;
    for (size_t i = 0; i < groups_size / sizeof *groups; i++) {
        if (groups[i] == group)
            return true;
    }
    return peer.gid == group;
}

Rights peer_rights(int socket, gid_t readers)
{
    if (fd_peer_is_trusted(socket, &(pid_t){0}))
        return RIGHTS_ALL;
    return readers != NO_GROUP && is_member(socket, readers) ? RIGHTS_LOOK : RIGHTS_NONE;
}
