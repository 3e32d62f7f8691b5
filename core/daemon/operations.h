/* SPDX-License-Identifier: MIT */
/* The commands that act on one volume: retry, remount, format and forget. */
#pragma once

#include "daemon/daemon.h"

void operations_retry(Daemon *daemon, Request *request);
void operations_remount(Daemon *daemon, Request *request);

/* Unless these two answer that they succeeded or have begun, they never take effect. */
void operations_format(Daemon *daemon, Request *request);
void operations_forget(Daemon *daemon, Request *request);
