/* SPDX-License-Identifier: MIT */
/* Detects drift: watches the mount table, and schedules periodic health checks. */
#pragma once

#include "engine/engine.h"

typedef struct Monitor Monitor;

/* Begins to read the mount table at once. NULL if that cannot be watched. */
Monitor *monitor_new(Engine *engine, GError **error);
/* Call it after engine_start, before its first turn. No table is compared until then. */
void monitor_start(Monitor *monitor);
void monitor_free(Monitor *monitor);

/*
 * Scans pending mount table changes without the usual delay. Returns a mark for monitor_has_seen.
 */
uint64_t monitor_scan_now(Monitor *monitor);
/* Whether every change up to `mark` has been scanned. */
bool monitor_has_seen(const Monitor *monitor, uint64_t mark);
