/* SPDX-License-Identifier: MIT */
/* The state and run folders: made, locked, and the run folder's files made again if removed. */
#pragma once

#include "daemon/daemon.h"

/* Creates and locks both, and resolves symbolic links in the daemon's two paths. */
bool folders_acquire(Daemon *daemon, GError **error);

/* Gives up the locks. Call it after a failure of folders_acquire too. */
void folders_release(void);
