/* SPDX-License-Identifier: MIT */
/*
 * How steps change the state. A step is recorded as uncertain before it starts; once the journal
 * has that, a worker may carry it out; its result then settles the state.
 */
#pragma once

#include "plan/planner.h"

enum { FIRST_BACK_OFF_MS = 500, LONGEST_BACK_OFF_MS = 120000 };

/* The wait before the next try, which doubles with each failure. */
static inline uint64_t back_off_ms(unsigned earlier_failures)
{
    return MIN((uint64_t)FIRST_BACK_OFF_MS << MIN(earlier_failures, 16U), LONGEST_BACK_OFF_MS);
}

/* Counts a failure, and sets the time of the next try. */
void failure_back_off(World *world, Failure *failure, int64_t now);

/* Records the plan as begun, and returns its step. NULL if it needed no worker, and is done. */
Step *transition_begin(World *world, Volume *volume, Plan plan, int64_t now);

/* Applies the step's result to the state, and frees the step. */
void transition_finish(World *world, Step *step, int64_t now);

/* Takes the volume's mounts to be as journalled, in place of the verify step after a restart. */
void transition_confirm(World *world, Volume *volume);

/* Notes that the step is past its deadline. The volume stays locked until it returns. */
void transition_overdue(World *world, const Step *step, const char *message);
