/* SPDX-License-Identifier: MIT */
/* The node on one screen: its counts, and whatever is wrong with its cause. */
#pragma once

#include "daemon/daemon.h"

json_t *status_view(const Daemon *daemon);

/* Prints it for --once, and gives the exit status. */
ExitStatus status_report(const Daemon *daemon);
