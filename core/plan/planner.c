/* SPDX-License-Identifier: MIT */
#include "plan/planner.h"

#include "plan/adoption.h"
#include "plan/condition.h"
#include "plan/layer.h"
#include "plan/operation.h"

/* Chooses the step, unless there is none or it is backing off. */
static bool choose(Plan *plan, StepKind kind, const Failure *failure, int64_t now)
{
    if (kind == STEP_NONE)
        return false;
    if (failure->retry_at <= now || step_type(kind)->observes) {
        plan->kind = kind;
        return true;
    }
    if (plan->wake_at == 0 || failure->retry_at < plan->wake_at)
        plan->wake_at = failure->retry_at;
    return false;
}

/*
 * Returns `kind` once nothing is held beneath `node`, which a mount would hide and an unmount
 * strand. Until then, mounts beneath are asked to leave, and volumes are waited for.
 */
static StepKind once_clear(const Mount *mount, const PathNode *node, StepKind kind)
{
    if (node->held_sources > 0)
        return STEP_NONE;
    if (node->held_targets > 0)
        return mount->clearing ? STEP_NONE : STEP_CLEAR;
    return kind;
}

static StepKind mount_step(const Mount *mount)
{
    if (mount_must_leave(mount))
        return mount->state == STATE_NONE ? STEP_UNPUBLISH
                                          : once_clear(mount, mount->had_at.node, STEP_UNPUBLISH);
    if (adoption_is_due(mount))
        return STEP_ADOPT;
    if (mount->want == NULL || !volume_can_publish(mount->volume))
        return STEP_NONE;
    if (mount->state == STATE_DONE)
        return mount_target_equal(mount->want, mount->have) ? STEP_NONE : STEP_REGROUP;
    if (mount->state == STATE_UNCERTAIN)
        return STEP_PUBLISH;
    if (mount_blocker(mount) != NULL || mount_rival(mount) != NULL)
        return STEP_NONE;
    return once_clear(mount, mount->wanted_at.node, STEP_PUBLISH);
}

static StepKind down_step(const Volume *volume)
{
    const LayerType *top = layer_top(volume);
    bool needs_bare_device =
        operation_types[volume->operation].needs_device || volume->need == NEED_DEVICE;

    if (top == NULL || volume->held > 0)
        return STEP_NONE;
    if (!volume_is_wanted(volume) || volume_is_descending(volume) ||
        (volume->rolling_back && !top->remote) ||
        (top->id == LAYER_UNLOCK && volume_needs_new_header(volume)) ||
        (needs_bare_device && top->above_device))
        return top->down;
    return STEP_NONE;
}

static StepKind up_step(const Volume *volume)
{
    const Spec *spec = volume_current(volume);

    if (!volume_is_wanted(volume) || volume_is_staged(volume) || volume_is_descending(volume) ||
        volume_is_provisioning(volume) || down_step(volume) != STEP_NONE)
        return STEP_NONE;
    if (!volume_holds_sources(volume) && !volume_may_start(volume))
        return STEP_NONE;

    FOR_EACH_LAYER(layer) {
        if (volume->need == NEED_OPEN && layer->id > LAYER_OPEN)
            break;
        if (volume->layers[layer->id] == STATE_DONE ||
            (layer->applies != NULL && !layer->applies(spec)))
            continue;
        if (layer->above_device && volume->need == NEED_DEVICE)
            break;

        StepKind first = layer->prepare != NULL ? layer->prepare(volume) : STEP_NONE;
        return first != STEP_NONE ? first : layer->up;
    }
    return STEP_NONE;
}

/* The few kinds of step that say for themselves when they are due; it ends in STEP_NONE. */
static gpointer list_self_timed(gpointer list)
{
    StepKind *next = list;

    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        if (step_type(kind)->is_due != NULL)
            *next++ = kind;
    }
    return list;
}

static StepKind due_step(const Volume *volume, Priority priority)
{
    static GOnce once = G_ONCE_INIT;
    static StepKind self_timed[STEP_KIND_COUNT];

    for (const StepKind *kind = g_once(&once, list_self_timed, self_timed); *kind != STEP_NONE;
         kind++) {
        if (step_type(*kind)->priority == priority && step_type(*kind)->is_due(volume))
            return *kind;
    }
    return STEP_NONE;
}

static bool choose_for(Plan *plan, const Volume *volume, StepKind kind, int64_t now)
{
    return choose(plan, kind, &volume->failures[step_type(kind)->back_off], now);
}

Plan plan_next(const Volume *volume, int64_t now)
{
    Plan plan = {0};

    if (volume->paused)
        return (Plan){.kind = volume->order};
    if (volume->running != NULL || volume->cluster.in_driver_call ||
        choose_for(&plan, volume, due_step(volume, PRIORITY_FIRST), now))
        return plan;
    FOR_EACH_LINK(Mount, mount, &volume->unsettled) {
        if (choose(&plan, mount_step(mount), &mount->failure, now)) {
            plan.mount = mount;
            return plan;
        }
    }
    if (choose_for(&plan, volume, down_step(volume), now))
        return plan;
    if (volume_may_advance(volume) &&
        (choose_for(&plan, volume, due_step(volume, PRIORITY_AFTER_TEARDOWN), now) ||
         choose_for(&plan, volume, up_step(volume), now) ||
         choose_for(&plan, volume, due_step(volume, PRIORITY_AFTER_SET_UP), now) ||
         choose_for(&plan, volume, due_step(volume, PRIORITY_AFTER_GROWTH), now)))
        return plan;

    /* procedures_advance starts a chore again, in the turn that this asks for. */
    int64_t chore_at = volume->failures[BACK_OFF_CHORE].retry_at;
    if (chore_at > now && (plan.wake_at == 0 || chore_at < plan.wake_at))
        plan.wake_at = chore_at;
    plan.kind = due_step(volume, PRIORITY_LAST);
    return plan;
}
