/* SPDX-License-Identifier: MIT */
/* The state and run folders: made, locked, and the run folder's files made again if removed. */
#pragma once

#include "daemon/daemon.h"

typedef struct Folders Folders;

/*
 * Creates and locks both, and resolves symbolic links in the daemon's two paths. NULL on failure.
 */
Folders *folders_acquire(Daemon *daemon, GError **error);
void folders_release(Folders *folders);
