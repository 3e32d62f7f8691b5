/* SPDX-License-Identifier: MIT */
/* The steps of one mount. plan/planner.c says when each is due. */
#include "plan/steps/common.h"

#include "base/text.h"

/* A default target has two components of its own in the run folder: WORKLOAD/MOUNT. */
enum { DEFAULT_TARGET_DEPTH = 2 };

/* Forget the old fs_group: an interrupted regroup leaves some files in each of the two groups. */
static void forget_group(World *world, Mount *mount)
{
    g_autoptr(MountTarget) plain = mount_target_new(mount->have->path, mount->have->sub_path);

    plain->options = g_strdup(mount->have->options);
    plain->read_only = mount->have->read_only;
    plain->idmap = g_strdup(mount->have->idmap);
    mount_set_have(world, mount, plain, mount->state);
}

static bool comes_back(const Mount *mount)
{
    return mount->wanted_at.node == mount->had_at.node && volume_is_withheld(mount->volume) &&
           !mount_is_evicted(mount);
}

static void begin_mount_step(World *world, Step *step)
{
    Mount *mount = step->mount;
    bool leaving = step->kind == STEP_UNPUBLISH;

    step->before = mount->state;
    step->target = mount_target_ref(leaving ? mount->have : mount->want);
    if (step->kind == STEP_PUBLISH) {
        mount_set_have(world, mount, mount->want, STATE_UNCERTAIN);
        if (path_within(mount->have->path, world->run_dir))
            path_use_set_made(&mount->had_at, MAX(mount->had_at.made, DEFAULT_TARGET_DEPTH));
        if (step->before == STATE_NONE && mount->have->sub_path == NULL)
            mount->id = (MountId){step->staged.root.device, step->staged.root.inode, 0, 0};
    } else if (leaving && mount->state != STATE_NONE) {
        mount_set_have(world, mount, mount->have, STATE_UNCERTAIN);
    } else if (step->kind == STEP_REGROUP) {
        forget_group(world, mount);
    }
    if (!leaving && step->target->fs_group != ID_UNSET)
        step->length = LENGTH_LONG;
    step->mount_id = mount->id;
    /* The mount point stays, sealed, so that nothing is written there until the mount is back. */
    step->made = leaving && comes_back(mount) ? 0 : mount->had_at.made;
    mount_changed(world, mount);
}

/*
 * Lets the mount make `missing` folders. It also shares the folders above that other mounts made,
 * so that whichever mount leaves last removes them.
 */
static void allow_folders(Mount *mount, unsigned missing)
{
    const PathNode *node = mount->had_at.node;
    unsigned made = 0;

    while (node != NULL && (made < missing || (node->makers > 0 && node->targets == NULL))) {
        node = node->parent;
        made++;
    }
    path_use_set_made(&mount->had_at, made);
}

static void finish_publish(World *world, Step *step)
{
    Mount *mount = step->mount;
    StepState state = step_state_after_set_up(step);

    if (step->result.missing_folders > 0)
        allow_folders(mount, step->result.missing_folders);
    mount_set_have(world, mount,
                   state != STATE_NONE || mount->had_at.made > 0 ? step->target : NULL, state);
    if (step_is_done(step)) {
        mount->id = step->result.mount_id;
        failure_clear(&mount->failure);
        world_emit(world, KIND_WORKLOAD, mount->workload->name, "mounted", false,
                   "mount \"%s\": volume \"%s\" is at %s", mount->name, step->volume->name,
                   mount->have->path);
        mount->point = POINT_UNKNOWN; /* each new mount that hides files has an event */
        mount_set_point(world, mount, step->result.point);
    } else if (step->result.missing_folders == 0) {
        step_back_off(world, step);
    }
}

static void finish_regroup(World *world, Step *step)
{
    Mount *mount = step->mount;

    if (step_is_done(step))
        mount_set_have(world, mount, step->target, STATE_DONE);
    if (step_is_done(step) || mount_target_equal(mount->want, mount->have))
        failure_clear(&mount->failure);
    else
        step_back_off(world, step);
}

static void finish_unpublish(World *world, Step *step)
{
    Mount *mount = step->mount;

    if (!step_is_done(step)) {
        /*
         * Check health, since a busy mount may be forced off once its server is known to be dead.
         */
        if (step->volume->active != NULL && spec_has(step->volume->active, TRAIT_NETWORK))
            step->volume->measure = MEASURE_QUICK;
        /* A mount that is wanted again meanwhile has not failed, and is published at once. */
        if (mount_must_leave(mount))
            step_back_off(world, step);
        return;
    }
    if (step->before != STATE_NONE)
        world_emit(world, KIND_WORKLOAD, mount->workload->name, "unmounted", false,
                   "mount \"%s\": volume \"%s\" has left %s", mount->name, step->volume->name,
                   mount->have->path);
    mount_set_have(world, mount, step->made < mount->had_at.made ? mount->have : NULL, STATE_NONE);
    mount->point = POINT_UNKNOWN;
    failure_clear(&mount->failure);
}

static bool ask_to_clear(World *world, G_GNUC_UNUSED Volume *volume, Mount *mount)
{
    mount->clearing = true;
    mount_changed(world, mount);
    return true;
}

const StepType publish_step = {
    .name = "publish", .begin = begin_mount_step, .finish = finish_publish};

/* Each unmount waits for a grace period of the kernel's, which many can share. */
const StepType unpublish_step = {.name = "unpublish",
                                 .begin = begin_mount_step,
                                 .finish = finish_unpublish,
                                 .sleeps = true,
                                 .teardown = true};

/* Applies a changed fs_group under a mount that stays. */
const StepType regroup_step = {
    .name = "regroup", .begin = begin_mount_step, .finish = finish_regroup};

/* Asks the mounts beneath a path to leave. */
const StepType clear_step = {.name = "clear", .shortcut = ask_to_clear};
