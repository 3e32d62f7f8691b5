/* SPDX-License-Identifier: MIT */
/* The verify step, which compares the journal's mounts with the kernel's. */
#include "plan/steps/common.h"

#include "plan/desired.h"

static bool verify_is_due(const Volume *volume)
{
    return volume->needs_verify != VERIFY_NOT_NEEDED;
}

static void begin_verify(G_GNUC_UNUSED World *world, Step *step)
{
    step->before = step->volume->layers[LAYER_STAGE];
    if (step->volume->needs_verify == VERIFY_AFTER_DRIFT)
        step->volume->needs_verify = VERIFY_NOT_NEEDED; /* later drift asks for another verify */
    step_list_mounts(step);
}

static bool ends_with_umount(const Spec *workload)
{
    return workload != NULL && workload->origin == ORIGIN_HOLDER &&
           ((const MountSpec *)as_workload(workload)->mounts->pdata[0])->at != NULL;
}

static void note_presence(World *world, const MountCheck *check)
{
    static const char *const findings[] = {
        [PRESENCE_GONE] = "was unmounted by something else",
        [PRESENCE_COVERED] = "is covered by another's mount",
        [PRESENCE_ALTERED] = "was moved, made writable, or has lost its sub_path or device",
    };
    Mount *mount = check->mount;

    if (check->presence == PRESENCE_THERE && mount->id.number != check->id.number) {
        mount->id = check->id;
        world_mark_unsaved(world, TABLE_MOUNT, mount->key);
    }
    if (mount->state != STATE_DONE || check->presence == PRESENCE_THERE ||
        check->presence == PRESENCE_UNKNOWN)
        return;

    bool gone = check->presence == PRESENCE_GONE;
    if (gone && ends_with_umount(mount->workload->spec)) {
        world_emit(world, KIND_WORKLOAD, mount->workload->name, "unmounted", false,
                   "%s was unmounted, which ends this hold", mount->have->path);
        mount_set_have(world, mount, check->target, STATE_NONE);
        desired_end_holders(world, mount->workload->name);
        return;
    }
    world_emit(world, KIND_WORKLOAD, mount->workload->name, "drift", true, "mount \"%s\": %s %s",
               mount->name, mount->have->path, findings[check->presence]);
    mount_set_have(world, mount, check->target, gone ? STATE_NONE : STATE_UNCERTAIN);
}

static void finish_verify(World *world, Step *step)
{
    Volume *volume = step->volume;
    Presence presence = step->result.presence;

    if (volume->needs_verify == VERIFY_AFTER_RESTART)
        volume->needs_verify = volume->verify_again ? VERIFY_AFTER_DRIFT : VERIFY_NOT_NEEDED;
    volume->verify_again = false;
    if (volume->health == HEALTH_HUNG)
        volume->measure = MEASURE_QUICK;
    if (!volume_is_staged(volume)) {
        step_require_reopen(world, step);
    } else if (presence == PRESENCE_GONE || presence == PRESENCE_COVERED) {
        if (!volume->staged.existing)
            world_emit(world, KIND_VOLUME, volume->name, "drift", true,
                       "it is no longer what is mounted at %s", volume->staged.path);
        step_lose_stage(world, step);
    } else if (presence == PRESENCE_THERE) {
        volume->staged.root = step->result.mount_id;
        volume->health = volume->health == HEALTH_UNKNOWN ? HEALTH_HEALTHY : volume->health;
    }
    FOR_EACH(const MountCheck, check, step->checks)
        note_presence(world, check);
    volume_wake_mounts(world, volume);
}

const StepType verify_step = {.name = "verify",
                              .is_due = verify_is_due,
                              .priority = PRIORITY_FIRST,
                              .begin = begin_verify,
                              .finish = finish_verify,
                              .observes = true,
                              .checks_health = true};
