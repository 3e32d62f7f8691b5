/* SPDX-License-Identifier: MIT */
/*
 * The key `snapshots` at work: takes each volume's snapshots when they are due, and after a success
 * prunes the oldest. Nothing of this is journalled, as the snapshots say when the next is due.
 */
#pragma once

#include "api/private.h"

typedef struct Schedules Schedules;

/* The server's waiters must be gone before schedules_free. */
Schedules *schedules_new(Server *server);
void schedules_free(Schedules *schedules);

/* Call it after each turn. If the catalog has changed, the volumes are soon looked at again. */
void schedules_review(Schedules *schedules);

/* Whether any volume has a schedule. */
bool schedules_exist(const Schedules *schedules);

/* Why the volume lacks a snapshot that its schedule calls for, for g_free; NULL if it lacks none.
 */
char *schedules_explain_miss(const Schedules *schedules, const Volume *volume);

/* When the volume's newest snapshot was taken, in microseconds since 1970; 0 if it has none. */
int64_t newest_snapshot_time(const Catalog *catalog, const char *volume);
