/* SPDX-License-Identifier: MIT */
/* The read-only commands. Each takes over the request. */
#pragma once

#include "daemon/daemon.h"

void query_status(Daemon *daemon, Request *request);
void query_get(Daemon *daemon, Request *request);
void query_describe(Daemon *daemon, Request *request);
void query_path(Daemon *daemon, Request *request);
void query_events(Daemon *daemon, Request *request);
void query_metrics(Daemon *daemon, Request *request);
