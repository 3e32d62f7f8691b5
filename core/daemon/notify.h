/* SPDX-License-Identifier: MIT */
/*
 * Tells a service manager that the daemon is ready, reloading, stopping or alive. Without
 * NOTIFY_SOCKET nothing is loaded, and without WATCHDOG_USEC there is no timer.
 */
#pragma once

#include "api/server.h"

/* Changes the environment, so it comes before the first thread. */
bool notify_start(GError **error);

/* Sends what has changed. Called after each turn of the main loop. */
void notify_update(const Server *server);
