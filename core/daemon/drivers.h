/* SPDX-License-Identifier: MIT */
/* The daemon's side of its drivers: how each runs, and what they say from their own threads. */
#pragma once

#include "daemon/daemon.h"

void drivers_listen(Daemon *daemon);
void drivers_stop_listening(void);

/* After a reload: isolates those that the configuration says to, and refreshes applied objects. */
void drivers_configure(Daemon *daemon);

/* The `restart` command. */
void drivers_restart(Daemon *daemon, Request *request);

/* Each driver, loaded or failed, as clients see it. */
json_t *drivers_view(const Daemon *daemon);
