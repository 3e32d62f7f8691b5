/* SPDX-License-Identifier: MIT */
/* The table of the control socket's commands, and those that act on one volume. */
#pragma once

#include "daemon/daemon.h"

/* From now on, clients are answered. */
void commands_serve(Daemon *daemon);

/* Carries out a request, from a client or from another part of the daemon. */
void commands_run(Daemon *daemon, Request *request);
