/* SPDX-License-Identifier: MIT */
/* `stop` takes volumes down and keeps them so; `start` ends that. */
#include "plan/desired.h"
#include "plan/procedures/common.h"

/* A volume of another procedure, or of none, that needs the mount at `top` to stay. */
static const Volume *find_dependant(const Procedure *procedure, const PathNode *top)
{
    for (const PathNode *node = top; node != NULL; node = path_walk(top, node)) {
        FOR_EACH_USE(use, node->sources) {
            if (use->held && use->volume->procedure != procedure)
                return use->volume;
        }
        /* A nested mount can make way for a while, but not for good. */
        if (procedure->type != &stop_procedure)
            continue;
        FOR_EACH_USE(use, node->targets) {
            if (use->held && use->mount->volume->procedure != procedure)
                return use->mount->volume;
        }
    }
    return NULL;
}

bool phase_check_idle(World *world, Procedure *procedure)
{
    for (; procedure->cursor < procedure->locks->len; procedure->cursor++) {
        Volume *volume = procedure_locked(procedure, procedure->cursor);

        if (!procedure_check_lasting(procedure, volume))
            return false;

        FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
            const Volume *other =
                mount->state != STATE_NONE ? find_dependant(procedure, mount->had_at.node) : NULL;

            if (other != NULL)
                return procedure_fail(procedure, REASON_IN_USE,
                                      "it is busy: \"%s\" is in use beneath %s; stop that too",
                                      volume_label(other), mount->have->path);
        }
        if ((volume->held > 0 || procedure->stepped) &&
            !procedure_run(world, procedure, volume, STEP_CHECK_IDLE))
            return false;
    }
    return true;
}

/* The mark is set last, so that a stop that fails or is called off undoes itself. */
static bool take_down(World *world, Procedure *procedure)
{
    FOR_EACH(const Lock, lock, procedure->locks)
        procedure_need(world, lock->volume, NEED_DOWN);
    if (!procedure_is_ready(world, procedure))
        return false;
    FOR_EACH(const Lock, lock, procedure->locks)
        desired_set_stopped(world, lock->volume, true);
    /* A copy may have been refused because its source was in use. */
    FOR_EACH_VALUE(Volume, volume, world->tended) {
        if (volume_chore(volume) == CHORE_CLONE)
            volume_retry(world, volume);
    }
    return true;
}

static bool clear_marks(World *world, Procedure *procedure)
{
    FOR_EACH(const Lock, lock, procedure->locks) {
        desired_set_stopped(world, lock->volume, false);
        g_ptr_array_add(procedure->touched, g_strdup(lock->volume->name));
    }
    return true;
}

static const Phase stop_phases[] = {phase_lock_target, phase_check_idle, take_down, NULL};
const ProcedureType stop_procedure = {
    .verb = "stop", .phases = stop_phases, .several = true, .any_contents = true};

static const Phase start_phases[] = {phase_lock_target, clear_marks, NULL};
const ProcedureType start_procedure = {
    .verb = "start", .phases = start_phases, .several = true, .any_contents = true};
