/* SPDX-License-Identifier: MIT */
/*
 * Recovery from a damaged journal. The old one is set aside, and a new one gets the readable rows
 * and a "damaged" mark. While it has the mark, objects can be declared and read, but no step runs.
 */
#pragma once

#include "engine/engine.h"

/* Whether the journal is marked as damaged. */
bool engine_is_damaged(const Engine *engine);

/* Why no step runs and what the admin should do, or NULL if not damaged. The caller frees it. */
char *engine_damage_notice(const Engine *engine);

/*
 * Repairs the state and removes the mark. It adds lines to `notes` that say what it did. If it
 * fails, it either sets `error`, or adds to `obstacles` what the admin must settle first.
 */
bool engine_recover(Engine *engine, GPtrArray *notes, GPtrArray *obstacles, GError **error);
