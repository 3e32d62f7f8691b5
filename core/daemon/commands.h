/* SPDX-License-Identifier: MIT */
/* The table of the control socket's commands, with the fields that each takes. */
#pragma once

#include "daemon/daemon.h"

/* Starts answering clients on the control socket. */
void commands_serve(Daemon *daemon);
