/* SPDX-License-Identifier: MIT */
/* The provision step, which makes the storage of a volume that the binder has drafted. */
#include "plan/steps/common.h"

#include "plan/desired.h"

static bool provision_is_due(const Volume *volume)
{
    return volume_is_provisioning(volume) && !volume_is_up(volume) && volume_may_start(volume);
}

static void begin_provision(World *world, Step *step)
{
    step->before = step->volume->provision;
    step->volume->provision = STATE_UNCERTAIN;
    world_mark_unsaved(world, TABLE_STATE, step->volume->name);
}

static void finish_provision(World *world, Step *step)
{
    Volume *volume = step->volume;
    StepResult *result = &step->result;

    world_mark_unsaved(world, TABLE_STATE, volume->name);
    if (step_is_done(step) &&
        desired_provisioned(world, volume, result->provisioned, &result->error)) {
        bool adopted = result->existed && step->before == STATE_NONE;
        bool own = !spec_is_shared(step->spec);

        volume->provision = own ? STATE_NONE : STATE_UNCERTAIN;
        if (own && result->size != 0 && spec_has(volume->spec, TRAIT_EXPAND))
            step_edit_storage(world, step)->size = result->size;
        STEP_EMIT(world, step, adopted ? "adopted" : "provisioned", "%s",
                  adopted ? "adopted the storage of that name, with its data" : "provisioned");
        return;
    }
    volume->provision = step_is_done(step) ? STATE_NONE : step_state_after_set_up(step);
    world->rebind = true;
    step_back_off(world, step);
}

const StepType provision_step = {.name = "provision",
                                 .is_due = provision_is_due,
                                 .priority = PRIORITY_BEFORE_SET_UP,
                                 .begin = begin_provision,
                                 .finish = finish_provision,
                                 .back_off = BACK_OFF_LIFE};
