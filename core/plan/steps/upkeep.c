/* SPDX-License-Identifier: MIT */
/* The steps of `trim` and `fsck`. Only their procedures order them, and read their reports. */
#include "plan/steps/common.h"

#include "base/units.h"
#include "plan/procedures/common.h"

#include <string.h>

static void finish_trim(World *world, Step *step)
{
    uint64_t freed = get_number(step->result.report, REPORT_FREED);
    g_autofree char *size = size_format(freed);

    if (freed > 0)
        STEP_EMIT(world, step, "trimmed", "gave %s back to its pool", size);
}

/* It needs no journal, and so works when a full pool has the state folder too. */
const StepType trim_step = {.name = "trim", .finish = finish_trim, .observes = true};

const StepType estimate_step = {.name = "estimate", .observes = true};

/* A repair that is cut short can leave more damage than it found, so it is not called off. */
static void begin_fsck(G_GNUC_UNUSED World *world, Step *step)
{
    Procedure *procedure = step->volume->procedure;

    step->repairs = procedure->request.repair;
    procedure->committed = step->repairs;
}

static void finish_fsck(World *world, Step *step)
{
    const char *state = get_text(step->result.report, REPORT_STATE);

    step->volume->procedure->committed = false;
    /* What the probe found before is no longer to be trusted. */
    step_require_reopen(world, step);
    if (state != NULL)
        world_emit(world, KIND_VOLUME, step->volume->name, "checked", strcmp(state, "clean") != 0,
                   "its filesystem is %s", state);
}

const StepType fsck_step = {
    .name = "fsck", .begin = begin_fsck, .finish = finish_fsck, .length = LENGTH_LONG};
