/* SPDX-License-Identifier: MIT */
/* The commands that act on one volume: retry, remount, format and forget. */
#pragma once

#include "daemon/daemon.h"

void operations_retry(Daemon *daemon, Request *request);
void operations_remount(Daemon *daemon, Request *request);

/* These two take effect only if their reply says that they succeeded or have begun. */
void operations_format(Daemon *daemon, Request *request);
void operations_forget(Daemon *daemon, Request *request);
