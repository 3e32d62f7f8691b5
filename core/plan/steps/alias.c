/* SPDX-License-Identifier: MIT */
/* The alias step, after which a provision under a moved claim's plain name adopts its new volume.
 */
#include "plan/steps/common.h"

static void finish_alias(World *world, Step *step)
{
    if (error_reason(step->result.error) == REASON_UNSUPPORTED) {
        world_emit(world, KIND_VOLUME, step->volume->name, "warning", true,
                   "a reinstalled machine will not find it by its claim's name: %s",
                   step->result.error->message);
        step->result.outcome = OUTCOME_DONE;
    }
    if (step_is_done(step))
        step_edit_storage(world, step)->alias_due = false;
}

const StepType alias_step = {.name = "alias", .finish = finish_alias};
