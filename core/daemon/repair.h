/* SPDX-License-Identifier: MIT */
/* The commands that act on one volume: retry, remount, format and forget. */
#pragma once

#include "daemon/daemon.h"

void repair_retry(Daemon *daemon, Request *request);
void repair_remount(Daemon *daemon, Request *request);

/* Unless these two answer that they succeeded or have begun, they never take effect. */
void repair_format(Daemon *daemon, Request *request);
void repair_forget(Daemon *daemon, Request *request);
