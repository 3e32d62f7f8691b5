/* SPDX-License-Identifier: MIT */
/* The loop at the centre: plan what is dirty, journal it, hand it to the workers, answer waiters.
 */
#pragma once

#include "daemon/daemon.h"

void engine_init(Daemon *daemon);
void engine_clear(Daemon *daemon);

/* Has the engine take a turn once the main loop has dealt with all that is ready. */
void engine_wake(Daemon *daemon);

/* Commits all that is unsaved, with `change`, which may be NULL. */
bool engine_commit(Daemon *daemon, const Change *change, GError **error);

/* Hands a step that the journal has to a worker; or with `refusal`, ends it undone. */
void engine_launch(Daemon *daemon, Step *step, const GError *refusal);

/* { done, total } of the volume's running step; NULL if it has reported none. */
json_t *engine_progress(const Daemon *daemon, const Volume *volume);
