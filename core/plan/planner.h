/* SPDX-License-Identifier: MIT */
/* The planner: one volume's desired and actual state in, its next step out. It changes nothing. */
#pragma once

#include "plan/state.h"

/* The step that a volume is to take next. */
typedef struct Plan {
    StepKind kind;
    Mount *mount;    /* for a step that concerns one mount */
    int64_t wake_at; /* with STEP_NONE: when a back-off ends, or 0 if only a change can help */
} Plan;

/* `now` is compared with the ends of back-offs. */
Plan plan_next(const Volume *volume, int64_t now);
