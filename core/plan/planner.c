/* SPDX-License-Identifier: MIT */
#include "plan/planner.h"

#include "plan/condition.h"

/* Chooses the step, unless there is none or it is backing off. */
static bool choose(Plan *plan, StepKind kind, const Failure *failure, int64_t now)
{
    if (kind == STEP_NONE)
        return false;
    if (failure->retry_at <= now) {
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
    bool all_the_way = !volume_is_wanted(volume) || volume_is_descending(volume);

    if (volume->held > 0)
        return STEP_NONE;
    if (volume->layers[LAYER_STAGE] != STATE_NONE)
        return all_the_way || volume->rolling_back || volume->operation == OPERATION_FORMAT
                   ? STEP_UNSTAGE
                   : STEP_NONE;
    if (volume->layers[LAYER_OPEN] != STATE_NONE)
        return all_the_way || volume->rolling_back ? STEP_CLOSE : STEP_NONE;
    return all_the_way && volume->layers[LAYER_ATTACH] != STATE_NONE ? STEP_DETACH : STEP_NONE;
}

/* Whether a volume that has nothing open may touch its storage now. */
static bool may_start(const Volume *volume)
{
    return volume->spec->served_by != NULL && !volume->drained && volume_blocker(volume) == NULL &&
           volume_rival(volume) == NULL;
}

static StepKind lifecycle_step(const Volume *volume)
{
    Reclaim reclaim = volume_reclaim(volume);

    if (volume->spec == NULL || volume_is_up(volume))
        return STEP_NONE;
    if (volume_is_provisioning(volume))
        return may_start(volume) ? STEP_PROVISION : STEP_NONE;
    if (reclaim == RECLAIM_RETAIN || volume->wanted > 0 || !may_start(volume))
        return STEP_NONE;
    return reclaim == RECLAIM_DELETE ? STEP_DELETE : STEP_RECYCLE;
}

static StepKind up_step(const Volume *volume)
{
    const Spec *spec = volume_current(volume);

    if (!volume_is_wanted(volume) || volume_is_staged(volume) || volume_is_descending(volume) ||
        volume_is_provisioning(volume) || down_step(volume) != STEP_NONE)
        return STEP_NONE;
    if (!volume_holds_sources(volume) && !may_start(volume))
        return STEP_NONE;
    if ((spec_has(spec, TRAIT_ATTACHER) || spec_is_shared(spec)) &&
        volume->layers[LAYER_ATTACH] != STATE_DONE)
        return STEP_ATTACH;
    if (spec_has(spec, TRAIT_ATTACHER) && volume->layers[LAYER_OPEN] != STATE_DONE)
        return STEP_OPEN;
    if (!spec_uses_core_mounter(spec))
        return STEP_STAGE;
    if (volume->operation == OPERATION_FORMAT || volume->verdict == VERDICT_FORMAT)
        return STEP_FORMAT;
    return volume->verdict == VERDICT_MOUNT ? STEP_STAGE : STEP_PROBE;
}

static StepKind grow_step(const Volume *volume)
{
    StepKind kind = volume_growth(volume);

    if (kind == STEP_NONE || volume_is_descending(volume))
        return STEP_NONE;
    return volume_is_up(volume) || may_start(volume) ? kind : STEP_NONE;
}

Plan plan_next(const Volume *volume, int64_t now)
{
    Plan plan = {0};

    if (volume->running != NULL || volume->cluster.in_driver_call)
        return plan;
    if (volume->needs_verify != VERIFY_NOT_NEEDED)
        return (Plan){.kind = STEP_VERIFY};
    if (volume->operation == OPERATION_CHECK_IDLE)
        return (Plan){.kind = STEP_CHECK_IDLE};
    FOR_EACH_LINK(Mount, mount, &volume->unsettled) {
        if (choose(&plan, mount_step(mount), &mount->failure, now)) {
            plan.mount = mount;
            return plan;
        }
    }
    if (choose(&plan, down_step(volume), &volume->failures[BACK_OFF_DOWN], now))
        return plan;
    if (volume_may_advance(volume) &&
        (choose(&plan, lifecycle_step(volume), &volume->failures[BACK_OFF_LIFE], now) ||
         choose(&plan, up_step(volume), &volume->failures[BACK_OFF_UP], now) ||
         choose(&plan, grow_step(volume), &volume->failures[BACK_OFF_GROW], now)))
        return plan;
    if (volume->measure != MEASURE_NONE)
        plan.kind = STEP_MEASURE;
    return plan;
}
