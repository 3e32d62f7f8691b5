/* SPDX-License-Identifier: MIT */
/* Notices what happens behind the daemon's back: changes of the mount table, and ill health. */
#pragma once

#include "daemon/daemon.h"

typedef struct Monitor Monitor;

Monitor *monitor_new(Daemon *daemon, GError **error);
void monitor_free(Monitor *monitor);

/* Has every change so far looked at without delay, and gives a mark for monitor_has_seen. */
uint64_t monitor_hurry(Monitor *monitor);
bool monitor_has_seen(const Monitor *monitor, uint64_t mark);

/* Has the volume's health checked, if it is staged. */
void monitor_ask_health(World *world, Volume *volume);
