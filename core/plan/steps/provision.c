/* SPDX-License-Identifier: MIT */
/* The provision step, which makes the storage of a volume that the binder has drafted. */
#include "plan/steps/common.h"

#include "plan/desired.h"

static bool provision_is_due(const Volume *volume)
{
    /* The volume of a claim with `from` waits until its chore has chosen how to fill it. */
    return volume_is_provisioning(volume) && !volume_is_up(volume) && volume_may_start(volume) &&
           (as_volume(volume->spec)->from == NULL || volume->need == NEED_STAGED);
}

/* A clone has its snapshot's filesystem, and its size too unless the claim asks for one. */
static void prepare_clone(const World *world, Step *step)
{
    const Spec *claim = catalog_claim_of(world->catalog, step->volume->name);
    g_autoptr(Spec) spec = spec_copy(step->spec);

    spec->fs = as_snapshot(step->snapshot)->taken_of->fs;
    if (claim != NULL && claim->size == 0 && step->snapshot->size != 0)
        step->size = spec->size = step->snapshot->size;
    spec_replace(&step->spec, spec);
}

static void begin_provision(World *world, Step *step)
{
    const Spec *claim = catalog_claim_of(world->catalog, step->volume->name);

    step->validate = claim != NULL && claim->params != NULL;
    step->snapshot = spec_ref(world_find_snapshot(world, as_volume(step->spec)->clone_of));
    if (step->snapshot != NULL)
        prepare_clone(world, step);
    step->before = step->volume->provision;
    step->volume->provision = STATE_UNCERTAIN;
    world_mark_unsaved(world, TABLE_STATE, step->volume->name);
}

static void note_clone(World *world, Step *step)
{
    step_inherit_history(world, step);
    if (spec_uses_core_mounter(step->spec)) {
        make_uuid(world->random, step->uuid, sizeof step->uuid);
        step_edit_storage(world, step)->fresh_uuid = g_strdup(step->uuid);
    }
}

/* A driver may be unable to read the params of storage that it adopts, and only repeat its class's.
 */
static void note_params(World *world, Step *step, bool adopted)
{
    Storage *storage = step_edit_storage(world, step);

    step_note_applied(world, step, step->result.provisioned);
    storage->modifying = adopted && storage->applied != NULL;
}

/* Drops `clone_of` if the driver cannot clone into the claim's class. Its files are copied then. */
static bool fall_back_to_copy(World *world, const Step *step)
{
    Volume *volume = step->volume;

    if (step->snapshot == NULL || volume->provision != STATE_NONE ||
        as_volume(volume->spec)->from == NULL ||
        error_reason(step->result.error) != REASON_UNSUPPORTED)
        return false;
    desired_forget_clone_of(world, volume);
    return true;
}

static void finish_provision(World *world, Step *step)
{
    Volume *volume = step->volume;
    StepResult *result = &step->result;

    world_mark_unsaved(world, TABLE_STATE, volume->name);
    if (step_is_done(step) &&
        desired_provisioned(world, volume, result->provisioned, &result->error)) {
        bool adopted = result->existed && (step->before == STATE_NONE || step->snapshot != NULL);
        bool own = !spec_is_shared(step->spec);

        volume->provision = own ? STATE_NONE : STATE_UNCERTAIN;
        if (own && result->size != 0 && spec_has(volume->spec, TRAIT_EXPAND))
            step_edit_storage(world, step)->size = result->size;
        if (own && as_volume(volume->spec)->modifiable != NULL)
            note_params(world, step, adopted);
        if (step->snapshot != NULL && !adopted)
            note_clone(world, step);
        /* Storage that was adopted is never written to. */
        if (own && (adopted || as_volume(volume->spec)->from == NULL) &&
            !as_volume(volume->spec)->temporary)
            desired_end_clone(world, volume);
        STEP_EMIT(world, step, adopted ? "adopted" : "provisioned", "%s",
                  adopted ? "adopted the storage of that name, with its data" : "provisioned");
        return;
    }
    volume->provision = step_is_done(step) ? STATE_NONE : step_state_after_set_up(step);
    world->rebind = true;
    if (!fall_back_to_copy(world, step))
        step_back_off(world, step);
}

const StepType provision_step = {.name = "provision",
                                 .is_due = provision_is_due,
                                 .priority = PRIORITY_AFTER_TEARDOWN,
                                 .begin = begin_provision,
                                 .finish = finish_provision,
                                 .back_off = BACK_OFF_LIFECYCLE};
