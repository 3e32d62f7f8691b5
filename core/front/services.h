/* SPDX-License-Identifier: MIT */
/* The listeners that the configuration's groups `docker` and `metrics` switch on. */
#pragma once

#include "api/server.h"

/* Starts and stops them to match the configuration. A failure warns `request`, unless NULL. */
void services_configure(Server *server, Request *request);

/* Stops them all. */
void services_stop(void);
