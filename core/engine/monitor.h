/* SPDX-License-Identifier: MIT */
/* Detects drift: watches the mount table, and schedules periodic health checks. */
#pragma once

#include "engine/engine.h"

typedef struct Monitor Monitor;

/* Starts the first scan at once. NULL if the mount table cannot be watched. */
Monitor *monitor_new(Engine *engine, GError **error);
void monitor_free(Monitor *monitor);

/*
 * Scans pending mount table changes without the usual delay. Returns a mark for monitor_has_seen.
 */
uint64_t monitor_scan_now(Monitor *monitor);
/* Whether every change up to `mark` has been scanned. */
bool monitor_has_seen(const Monitor *monitor, uint64_t mark);
