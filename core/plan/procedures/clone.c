/* SPDX-License-Identifier: MIT */
/*
 * The chore that fills a claim's new volume from its `from`: by its driver's clone of a snapshot if
 * it can, and else by copying. The volume keeps its own `from` until it is whole.
 */
#include "model/snapshot.h"
#include "plan/desired.h"
#include "plan/procedures/common.h"

static const char *from_of(const Procedure *procedure)
{
    return as_volume(procedure->target->spec)->from;
}

/* Whether the driver has cloned the volume, or storage that was there has been adopted. */
static bool is_filled(const Procedure *procedure)
{
    const VolumeSpec *target = as_volume(procedure->target->spec);

    return target->from == NULL || target->clone_of != NULL;
}

static bool find_source(World *world, Procedure *procedure)
{
    const char *from = from_of(procedure);

    if (!procedure_check_lasting(procedure, procedure->target))
        return false;
    if (is_filled(procedure)) {
        spec_replace(&procedure->snapshot,
                     world_find_snapshot(world, as_volume(procedure->target->spec)->clone_of));
        return true;
    }
    if (from[0] == '/')
        return true;
    /* Without its snapshot, the volume is still provisioned, as that may adopt an earlier copy. */
    if (strchr(from, '@') != NULL && snapshot_find_ready(world->catalog, from) == NULL &&
        volume_is_provisioning(procedure->target)) {
        procedure_need(world, procedure->target, NEED_STAGED);
        return procedure_is_ready(world, procedure);
    }
    if (strchr(from, '@') != NULL)
        return procedure_use_snapshot(world, procedure, from);
    if (!procedure_lock_named(world, procedure, (const char *const[]){from, NULL}))
        return false;
    procedure->source = procedure_locked(procedure, 1);
    return true;
}

static void choose_clone(World *world, const Procedure *procedure)
{
    g_autoptr(Spec) draft = spec_copy(procedure->target->spec);

    draft->as.volume.clone_of = g_strdup(as_snapshot(procedure->snapshot)->id);
    desired_put(world, draft);
}

static bool check_key(World *world, Procedure *procedure)
{
    return (procedure->source == NULL && is_filled(procedure)) || phase_check_key(world, procedure);
}

/* A clone would have its source's filesystem, so the files are copied for a claim with another. */
static bool asks_for_other_fs(const World *world, const Procedure *procedure)
{
    const Spec *claim = catalog_claim_of(world->catalog, procedure->target->name);
    const Spec *source = as_snapshot(procedure->snapshot)->taken_of;

    return claim != NULL && spec_uses_core_mounter(source) && claim_fs(claim, source) != source->fs;
}

/* If the driver turns out not to clone into this class, the provision step drops `clone_of`. */
static bool provision(World *world, Procedure *procedure)
{
    Volume *target = procedure->target;

    if (target->need == NEED_NOTHING && procedure->snapshot != NULL && !is_filled(procedure) &&
        !procedure->needs_old_key && !asks_for_other_fs(world, procedure) &&
        volume_can_clone(target, as_snapshot(procedure->snapshot)->taken_of))
        choose_clone(world, procedure);
    procedure_need(world, target, NEED_STAGED);
    return from_of(procedure) == NULL || procedure_is_ready(world, procedure);
}

static bool open_source(World *world, Procedure *procedure)
{
    return is_filled(procedure) || phase_open_source(world, procedure);
}

static bool check_empty(World *world, Procedure *procedure)
{
    return is_filled(procedure) || phase_check_empty(world, procedure);
}

static bool fill(World *world, Procedure *procedure)
{
    if (!procedure->stepped && is_filled(procedure)) {
        desired_end_clone(world, procedure->target);
        return true;
    }
    return procedure_run(world, procedure, procedure->target, STEP_COPY);
}

static const Phase clone_chore_phases[] = {find_source, phase_snapshot_source, check_key, provision,
                                           open_source, check_empty,           fill,      NULL};
const ProcedureType clone_chore = {.verb = "copy its source", .phases = clone_chore_phases};
