/* SPDX-License-Identifier: MIT */
/* The listeners that the groups `docker` and `metrics` switch on. */
#pragma once

#include "daemon/daemon.h"

/*
 * Starts and stops them to match the catalog. A failure adds a warning to `request`, unless NULL.
 */
void services_configure(Daemon *daemon, Request *request);

/* A new JSON object from the name of each group that failed to start to its error. */
json_t *services_failures(const Daemon *daemon);

void services_stop(Daemon *daemon);
