/* SPDX-License-Identifier: MIT */
/* The listeners that the groups `docker` and `metrics` switch on. */
#pragma once

#include "daemon/daemon.h"

/* Brings them in line with the catalog. One that cannot start warns `request`, which may be NULL.
 */
void services_configure(Daemon *daemon, Request *request);

/* From a group's name to why it is not served. */
json_t *services_failures(const Daemon *daemon);

void services_stop(Daemon *daemon);
