/* SPDX-License-Identifier: MIT */
/* `trim` gives one volume's free space back to its pool. */
#include "plan/procedures/common.h"

static bool trim_as_it_is(World *world, Procedure *procedure)
{
    procedure_need(world, procedure->target, NEED_STEADY);
    return procedure_run(world, procedure, procedure->target, STEP_TRIM);
}

/* A volume that is down is mounted for the purpose, but only once it is known to be thin. */
static bool stage_and_trim(World *world, Procedure *procedure)
{
    Volume *volume = procedure->target;

    if (volume->need == NEED_STEADY) {
        if (volume_is_staged(volume) || volume_is_shared(volume) ||
            !get_flag(procedure->status.report, REPORT_THIN))
            return true;
        json_object_clear(procedure->status.report);
        /* Mounting a blank volume would format it, and so take space rather than give it. */
        if (volume->storage == NULL || !format_was_made(&volume->storage->history)) {
            put_text(procedure->status.report, REPORT_SKIPPED, "it has never been mounted");
            return true;
        }
        procedure_need(world, volume, NEED_READABLE);
    }
    return procedure_run(world, procedure, volume, STEP_TRIM);
}

static const Phase phases[] = {phase_lock_target, trim_as_it_is, stage_and_trim, NULL};
const ProcedureType trim_procedure = {.verb = "trim", .phases = phases};
