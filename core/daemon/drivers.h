/* SPDX-License-Identifier: MIT */
/* The daemon's side of its drivers: isolation, restarts, and notifications from their threads. */
#pragma once

#include "daemon/daemon.h"

/* Forwards drivers' reconcile requests and process events to the main thread. */
void drivers_listen(Daemon *daemon);
void drivers_stop_listening(void);

/* After a reload: isolates those that the configuration says to, and refreshes applied objects. */
void drivers_configure(Daemon *daemon);

/* The `restart` command. */
void drivers_restart(Daemon *daemon, Request *request);

/* A new JSON array of the drivers, loaded or failed, as clients see them. */
json_t *drivers_view(const Daemon *daemon);
