/* SPDX-License-Identifier: MIT */
/* The check-idle step, which makes sure that nothing uses a volume before it is taken down. */
#include "plan/steps/common.h"

#include "plan/operation.h"

static bool check_idle_is_due(const Volume *volume)
{
    return volume->operation == OPERATION_CHECK_IDLE && volume->needs_verify == VERIFY_NOT_NEEDED;
}

static void begin_check_idle(G_GNUC_UNUSED World *world, Step *step)
{
    step_list_mounts(step);
}

static void finish_check_idle(G_GNUC_UNUSED World *world, Step *step)
{
    if (step->ordered)
        return;
    if (step_is_done(step))
        step->volume->operation = OPERATION_REMOUNT;
    else
        operation_abandon(step->volume, step->result.error->message);
}

const StepType check_idle_step = {.name = "check-idle",
                                  .is_due = check_idle_is_due,
                                  .priority = PRIORITY_FIRST,
                                  .begin = begin_check_idle,
                                  .finish = finish_check_idle,
                                  .observes = true};
