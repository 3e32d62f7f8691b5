/* SPDX-License-Identifier: MIT */
/* What the process at the other end of a socket may do, by the kernel's word on who it is. */
#pragma once

#include <sys/types.h>

#define NO_GROUP ((gid_t)-1)

typedef enum Rights { RIGHTS_NONE, RIGHTS_LOOK, RIGHTS_ALL } Rights;

/* Root and the daemon's own user may do all. Members of `readers`, unless it is NO_GROUP, may look.
 */
Rights peer_rights(int socket, gid_t readers);
