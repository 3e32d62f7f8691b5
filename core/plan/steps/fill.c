/* SPDX-License-Identifier: MIT */
/* The steps that read or write all that a staged volume holds. Procedures order them. */
#include "plan/steps/common.h"

#include "plan/desired.h"
#include "plan/procedures/common.h"

const StepType check_empty_step = {
    .name = "check-empty", .begin = step_find_tenant, .observes = true};

static void begin_empty(World *world, Step *step)
{
    step_find_tenant(world, step);
    if (step->volume->procedure->snapshot != NULL)
        step_mark_restoring(world, step);
}

static void finish_empty(World *world, Step *step)
{
    if (step->snapshot != NULL)
        step_review_restoring(world, step);
    if (step_is_done(step))
        step_edit_storage(world, step)->dirty = false;
}

const StepType empty_step = {
    .name = "empty", .begin = begin_empty, .finish = finish_empty, .length = LENGTH_LONG};

static void begin_fill(World *world, Step *step)
{
    const Procedure *procedure = step->volume->procedure;

    step_edit_storage(world, step)->dirty = true;
    if (step->kind == STEP_IMPORT)
        step->fd = procedure->request.fd;
    else if (procedure->source != NULL)
        step_add_source(world, step, procedure->source);
    else
        step->folder = g_strdup(as_volume(step->volume->spec)->from);
}

/* A step that was called off counts as failed even if it got to its end, and so is undone. */
static void finish_fill(World *world, Step *step)
{
    Volume *volume = step->volume;
    bool whole = step_is_done(step) && !step->cancelled;

    if (whole || step->result.outcome == OUTCOME_TRY_AGAIN)
        step_edit_storage(world, step)->dirty = false;
    if (!whole)
        return;
    if (volume->storage->restoring != NULL)
        step_end_restore(world, step);
    else if (step->kind == STEP_IMPORT)
        STEP_EMIT(world, step, "imported", "filled from an archive");
    else if (volume->spec != NULL && as_volume(volume->spec)->from != NULL)
        desired_end_clone(world, volume);
}

const StepType copy_step = {
    .name = "copy", .begin = begin_fill, .finish = finish_fill, .length = LENGTH_LONG};
const StepType import_step = {
    .name = "import", .begin = begin_fill, .finish = finish_fill, .length = LENGTH_LONG};

static void begin_export(G_GNUC_UNUSED World *world, Step *step)
{
    step->fd = step->volume->procedure->request.fd;
    step->live = step->volume->procedure->request.live;
}

const StepType export_step = {
    .name = "export", .begin = begin_export, .length = LENGTH_LONG, .observes = true};
