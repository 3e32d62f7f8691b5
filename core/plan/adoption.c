/* SPDX-License-Identifier: MIT */
#include "plan/adoption.h"

#include "plan/explain.h"
#include "plan/operation.h"
#include "plan/steps/common.h"

const Mount *adoption_mount(const Volume *volume)
{
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        const Spec *workload = mount->workload->spec;

        if (mount->want != NULL && workload != NULL && workload->origin == ORIGIN_SHORTHAND)
            return mount;
    }
    return NULL;
}

static char *explain_blocker(const Mount *blocker)
{
    const MountTarget *place = blocker->have != NULL ? blocker->have : blocker->want;

    return g_strdup_printf("it lies beneath %s, which \"%s\" has not mounted yet; adopt that first",
                           place->path, volume_label(blocker->volume));
}

char *adoption_obstacle(const World *world G_GNUC_UNUSED, const Volume *volume)
{
    const Mount *mount = adoption_mount(volume);

    if (mount == NULL || volume->spec == NULL)
        return g_strdup("it has no `at`; give it the path of the mount to take over");
    if (mount->state == STATE_DONE)
        return NULL;
    if (volume_is_shared(volume))
        return g_strdup("it is a cluster's, and only the cluster decides where it is mounted");
    if (volume->spec->encryption != NULL)
        return g_strdup("it is encrypted, and Berth uses only a mapping of its own; unmount it and "
                        "run `cryptsetup close`, and Berth mounts it again");
    if (volume_is_withheld(volume))
        return g_strdup("it is stopped, or is being filled; see `berthctl status`");
    if (mount->state == STATE_UNCERTAIN && volume->running == NULL)
        return g_strdup("Berth's own mount of it may be there; see `berthctl status`");
    if (mount_rival(mount) != NULL)
        return g_strdup_printf("access is \"one-workload\", and workload \"%s\" has the volume",
                               mount_rival(mount)->workload->name);

    const Mount *blocker = mount_blocker(mount);
    if (blocker == NULL)
        blocker = volume_blocker(volume);
    return blocker != NULL ? explain_blocker(blocker) : explain_unreachable(volume);
}

bool adoption_is_due(const Mount *mount)
{
    const Volume *volume = mount->volume;

    return volume->operation == OPERATION_ADOPT && mount->state != STATE_DONE &&
           volume_is_staged(volume) && !volume_is_descending(volume) &&
           mount == adoption_mount(volume);
}

const char *adoption_path(const Volume *volume, StepKind kind)
{
    const StepType *type = step_type(kind);
    const Mount *mount = volume->operation == OPERATION_ADOPT ? adoption_mount(volume) : NULL;
    bool sets_up = type->back_off == BACK_OFF_UP && !type->observes && !type->teardown;

    return mount != NULL && sets_up ? mount->want->path : NULL;
}

void adoption_review(Volume *volume)
{
    if (volume->operation != OPERATION_ADOPT)
        return;

    const Mount *mount = adoption_mount(volume);
    if (mount == NULL || volume->spec == NULL)
        operation_abandon(volume, "its `at` was removed meanwhile");
    else if (mount->state == STATE_DONE)
        volume->operation = OPERATION_NONE;
}

/* The mount's state stays as it is: after a crash, the live mount is not Berth's to unmount. */
static void begin_adopt(World *world, Step *step)
{
    Mount *mount = step->mount;

    step->target = mount_target_ref(mount->want);
    step->before = mount->state;
    step->made = mount->had_at.made;
    step->in_use = step->volume->held > 0;
    mount_set_have(world, mount, mount->want, mount->state);
    mount_changed(world, mount);
}

static void finish_adopt(World *world, Step *step)
{
    Mount *mount = step->mount;
    Volume *volume = step->volume;

    if (step->result.staged.path != NULL) {
        staged_copy(&volume->staged, &step->result.staged);
        replace_json(&volume->facts[LAYER_STAGE], g_steal_pointer(&step->result.facts));
        world_mark_unsaved(world, TABLE_STATE, volume->name);
    }
    if (!step_is_done(step)) {
        if (step->before == STATE_NONE && mount->had_at.made == 0)
            mount_set_have(world, mount, NULL, STATE_NONE);
        step_back_off(world, step);
        return;
    }
    mount_set_have(world, mount, step->target, STATE_DONE);
    mount->id = step->result.mount_id;
    failure_clear(&mount->failure);
    world_emit(world, KIND_WORKLOAD, mount->workload->name, "adopted", false,
               "mount \"%s\": the mount at %s is now that of volume \"%s\"", mount->name,
               mount->have->path, volume->name);
    mount_set_point(world, mount, step->result.point);
}

const StepType adopt_step = {.name = "adopt", .begin = begin_adopt, .finish = finish_adopt};
