/* SPDX-License-Identifier: MIT */
/* The node's status: counts of its objects, and each problem with its cause. */
#pragma once

#include "daemon/daemon.h"

/* The result of the `status` command. The caller owns it. */
json_t *status_view(const Daemon *daemon);

/* Prints it for --once, and gives the exit status. */
ExitStatus status_report(const Daemon *daemon);
