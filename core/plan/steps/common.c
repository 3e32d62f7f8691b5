/* SPDX-License-Identifier: MIT */
#include "plan/steps/common.h"

#include "base/text.h"
#include "plan/operation.h"
#include "plan/transitions.h"

void step_list_mount(Step *step, Mount *mount)
{
    step_add_check(step, (MountCheck){.mount = mount,
                                      .target = mount->have,
                                      .id = mount->id,
                                      .made = mount->had_at.made > 0,
                                      .point = mount->point,
                                      .presence = PRESENCE_UNKNOWN});
}

void step_list_mounts(Step *step)
{
    FOR_EACH_LINK(Mount, mount, &step->volume->mounts) {
        if (mount->state != STATE_NONE)
            step_list_mount(step, mount);
    }
}

static Failure *failure_of(const Step *step)
{
    if (step->mount != NULL)
        return &step->mount->failure;
    return volume_edit_failure(step->volume, step_type(step->kind)->back_off);
}

void step_note_failure(World *world, const Step *step, const char *message)
{
    Failure *failure = failure_of(step);

    failure->reason = error_reason(step->result.error);
    if (g_strcmp0(failure->message, message) == 0)
        return;
    if (step->mount != NULL)
        world_emit(world, KIND_WORKLOAD, step->mount->workload->name, "failed", true,
                   "mount \"%s\": %s", step->mount->name, message);
    else
        world_emit(world, KIND_VOLUME, step->volume->name, "failed", true, "%s failed: %s",
                   step_type(step->kind)->name, message);
    text_set(&failure->message, message);
}

void failure_back_off(World *world, Failure *failure, int64_t now)
{
    uint64_t wait_ms = back_off_ms(failure->count++);
    double jitter = g_rand_double_range(world->random, 0.8, 1.0);

    failure->retry_at = now + (int64_t)((double)wait_ms * 1000 * jitter);
}

/* Only their own steps fail a format or an adoption; a step that began earlier does not. */
static bool serves_operation(const Step *step)
{
    if (step->volume->operation == OPERATION_ADOPT)
        return step->live_path != NULL;
    return step->volume->operation != OPERATION_FORMAT || step->forced;
}

void step_back_off(World *world, Step *step)
{
    Failure *failure = failure_of(step);

    step_note_failure(world, step, step->result.error->message);
    failure_back_off(world, failure, step->ended);
    if (step->volume->operation != OPERATION_NONE) {
        if (serves_operation(step))
            operation_abandon(step->volume, step->result.error->message);
        failure->retry_at = step->ended;
    }
}

StepState step_state_after_set_up(const Step *step)
{
    if (step_is_done(step))
        return STATE_DONE;
    return step->result.outcome == OUTCOME_UNCERTAIN ? STATE_UNCERTAIN : step->before;
}

void step_set_layer(World *world, Step *step, Layer layer, StepState state)
{
    step->volume->layers[layer] = state;
    if (state == STATE_NONE)
        replace_json(&step->volume->facts[layer], NULL);
    world_mark_unsaved(world, TABLE_STATE, step->volume->name);
}

void step_require_reopen(World *world, Step *step)
{
    if (step->volume->layers[LAYER_OPEN] == STATE_DONE)
        step_set_layer(world, step, LAYER_OPEN, STATE_UNCERTAIN);
    if (step->volume->layers[LAYER_UNLOCK] == STATE_DONE)
        step_set_layer(world, step, LAYER_UNLOCK, STATE_UNCERTAIN);
    step->volume->verdict = VERDICT_NONE;
}

void step_lose_stage(World *world, Step *step)
{
    step_set_layer(world, step, LAYER_STAGE, STATE_UNCERTAIN);
    step_require_reopen(world, step);
}

void step_fail_set_up(World *world, Step *step)
{
    Volume *volume = step->volume;

    /* The format step says so itself, once it has written anything. */
    if (step->forced && volume->has_new_header &&
        strstr(step->result.error->message, FORMAT_LOSS) == NULL)
        g_prefix_error(&step->result.error, FORMAT_LOSS);
    step_require_reopen(world, step);
    volume->rolling_back =
        (step->result.outcome == OUTCOME_FAILED || step->result.must_close) && volume->held == 0;
    volume->missing = error_reason(step->result.error) == REASON_NOT_FOUND;
    step_back_off(world, step);
    /* A rekey that came meanwhile needs only the device, and may be the cure for this failure. */
    if (volume->need == NEED_OPEN && step->kind != STEP_ATTACH && step->kind != STEP_OPEN)
        volume_retry(world, volume);
}
