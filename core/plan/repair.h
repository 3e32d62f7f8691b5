/* SPDX-License-Identifier: MIT */
/*
 * Makes a state that was salvaged from a damaged journal safe to act on. Any of its rows may be
 * missing or out of date, so what cannot be proved is refused, and nothing is guessed.
 */
#pragma once

#include "plan/state.h"

/* The caller fills in `mounted`, and provides the two arrays for repair_world to add to. */
typedef struct RepairReport {
    GHashTable *mounted;  /* from each mount point to the volume that it seems to show, or to "" */
    GPtrArray *notes;     /* lines: what was done */
    GPtrArray *obstacles; /* lines: what the admin must settle first */
} RepairReport;

/* False, with nothing changed, if there are obstacles. */
bool repair_world(World *world, const RepairReport *report);
