/* SPDX-License-Identifier: MIT */
/*
 * The reconcile loop. Each turn plans the dirty volumes, journals their steps, hands those to the
 * workers, and answers waiters.
 */
#pragma once

#include "daemon/daemon.h"

void engine_init(Daemon *daemon);
void engine_clear(Daemon *daemon);

/* Schedules a turn, to run once the main loop has handled the events that are ready. */
void engine_wake(Daemon *daemon);

/* Commits all that is unsaved, with `change`, which may be NULL. */
bool engine_commit(Daemon *daemon, const Change *change, GError **error);

/*
 * Hands a step to a worker. With `refusal`, a step that needs the journal is not run, but ends with
 * that error and is retried later.
 */
void engine_launch(Daemon *daemon, Step *step, const GError *refusal);

/* { done, total } of the volume's running step; NULL if it has reported none. */
json_t *engine_progress(const Daemon *daemon, const Volume *volume);
