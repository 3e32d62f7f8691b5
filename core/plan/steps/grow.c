/* SPDX-License-Identifier: MIT */
/* The steps of a resize: expand grows the storage, and grow the device and its filesystem. */
#include "plan/steps/common.h"

#include "base/units.h"
#include "model/feasible.h"

static bool growth_is_due(const Volume *volume, StepKind kind)
{
    return volume_growth(volume) == kind && !volume_is_descending(volume) &&
           (volume_is_up(volume) || volume_may_start(volume));
}

static bool expand_is_due(const Volume *volume)
{
    return growth_is_due(volume, STEP_EXPAND);
}

static bool grow_is_due(const Volume *volume)
{
    return growth_is_due(volume, STEP_GROW);
}

/* The kernel says only "Invalid argument" of a size that it will never grow to. */
static void explain_failed_growth(Step *step)
{
    g_autofree char *cause =
        why_cannot_grow(step->spec, step->volume->storage->fitted, step->result.size);

    if (cause == NULL)
        return;
    g_clear_error(&step->result.error);
    error_set(&step->result.error, REASON_INVALID, "%s", cause);
}

static void finish_growth(World *world, Step *step)
{
    if (!step_is_done(step)) {
        if (step->kind == STEP_GROW)
            explain_failed_growth(step);
        step_back_off(world, step);
        return;
    }

    Storage *storage = step_edit_storage(world, step);
    g_autofree char *size = size_format(step->result.size);
    if (step->kind == STEP_GROW)
        storage->fitted = step->result.size;
    else if (storage->fitted == 0)
        storage->fitted = storage->size;
    storage->size = step->result.size;
    volume_clear_failure(step->volume, BACK_OFF_GROW);
    if (step->kind == STEP_GROW)
        STEP_EMIT(world, step, "grown", "grown to %s", size);
    else
        STEP_EMIT(world, step, "expanded", "its storage is now %s", size);
}

const StepType expand_step = {.name = "expand",
                              .is_due = expand_is_due,
                              .priority = PRIORITY_AFTER_SET_UP,
                              .finish = finish_growth,
                              .back_off = BACK_OFF_GROW};

const StepType grow_step = {.name = "grow",
                            .is_due = grow_is_due,
                            .priority = PRIORITY_AFTER_SET_UP,
                            .finish = finish_growth,
                            .back_off = BACK_OFF_GROW,
                            .length = LENGTH_LONG};
