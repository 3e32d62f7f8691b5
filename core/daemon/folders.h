/* SPDX-License-Identifier: MIT */
/* The state and run folders: made, locked, and the run folder's files made again if removed. */
#pragma once

#include "daemon/daemon.h"

typedef struct Folders Folders;

/* Also replaces the daemon's two paths with the real ones. */
Folders *folders_take(Daemon *daemon, GError **error);
void folders_release(Folders *folders);
