/* SPDX-License-Identifier: MIT */
/* How a procedure takes volumes, has them brought into a state, and orders their steps. */
#include "plan/procedures/common.h"

#include "plan/explain.h"
#include "plan/layer.h"
#include "plan/planner.h"

static Volume *find_named(const World *world, Procedure *procedure, const char *name)
{
    const Spec *claim = catalog_find(world->catalog, KIND_CLAIM, name);
    Volume *volume = world_volume_called(world, name);

    if (volume != NULL && volume->spec != NULL && !as_volume(volume->spec)->temporary)
        return volume;
    if (claim != NULL) {
        g_autofree char *why = explain_claim(world, claim);

        procedure_fail(procedure, REASON_IN_USE, "claim \"%s\" has no volume%s%s", name,
                       why != NULL ? ": " : " yet", why != NULL ? why : "");
        return NULL;
    }

    g_autofree char *hint = catalog_hint(world->catalog, KIND_CLAIM, name);
    procedure_fail(procedure, REASON_NOT_FOUND, "there is no claim or volume \"%s\"%s", name, hint);
    return NULL;
}

/* Whether the procedure may have the volume now. If it never will, the procedure fails. */
static bool may_lock(const World *world, Procedure *procedure, const Volume *volume)
{
    const char *name = volume_label(volume);
    const Procedure *owner = volume->procedure;
    const char *trouble = volume->failures[BACK_OFF_CHORE].message;
    Chore chore = volume_chore(volume);

    if (volume_is_shared(volume) && procedure->type == &trim_procedure &&
        (!volume_is_staged(volume) || volume->cluster.permit != PERMIT_GIVEN))
        return procedure_fail(procedure, REASON_IN_USE,
                              "\"%s\" is the cluster's, so only the node that has it mounted trims "
                              "it, while that reaches etcd; `berthctl get attachments` names it",
                              name);
    if (volume_is_shared(volume) && procedure->type != &trim_procedure)
        return procedure_fail(
            procedure, REASON_UNSUPPORTED,
            "\"%s\" is the cluster's, and this works only on a node's own volumes", name);
    if (volume->cluster.permit == PERMIT_BARRED)
        return volume->cluster.wait != NULL &&
               procedure_fail(procedure, REASON_IN_USE, "%s", volume->cluster.wait);
    if (volume_is_provisioning(volume) || chore == CHORE_CLONE)
        return procedure_fail(procedure, REASON_IN_USE,
                              "\"%s\" is still being made; `berthctl wait` waits for it", name);
    if (volume_reclaim(volume) != RECLAIM_RETAIN)
        return procedure_fail(procedure, REASON_IN_USE, "\"%s\" is being reclaimed", name);
    if (owner != NULL && owner->type->lengthy && !procedure->is_chore)
        return procedure_fail(procedure, REASON_IN_USE,
                              "\"%s\" is busy with `berthctl %s`; try again when that has ended",
                              name, owner->type->verb);
    if (owner != NULL && owner->source == volume && volume->need != NEED_NOTHING &&
        volume->need != NEED_STEADY && !procedure->is_chore)
        return procedure_fail(
            procedure, REASON_IN_USE,
            "\"%s\" is being read by an export or a copy; try again when that has ended", name);
    if (owner != NULL || volume->operation != OPERATION_NONE)
        return false;
    if (chore == CHORE_NONE || chore == CHORE_ALIAS)
        return true;
    if (trouble == NULL && chore_is_due(world, volume))
        return false;
    return procedure->type->any_contents ||
           procedure_fail(procedure, REASON_IN_USE, "\"%s\" is not whole: %s", name,
                          trouble != NULL ? trouble
                                          : "its storage cannot be reached; see `berthctl status`");
}

bool procedure_lock_named(World *world, Procedure *procedure, const char *const *names)
{
    g_autoptr(GPtrArray) volumes = g_ptr_array_new();
    bool available = true;

    for (; *names != NULL; names++) {
        Volume *volume = find_named(world, procedure, *names);

        available = volume != NULL && may_lock(world, procedure, volume) && available;
        if (volume != NULL && !g_ptr_array_find(volumes, volume, NULL))
            g_ptr_array_add(volumes, volume);
    }
    FOR_EACH(Volume, volume, available ? volumes : NULL)
        procedure_lock(world, procedure, volume);
    return available;
}

void procedure_lock(World *world, Procedure *procedure, Volume *volume)
{
    Lock *lock = g_new(Lock, 1);

    *lock = (Lock){volume, spec_ref(volume->spec), spec_ref(volume->binding)};
    g_ptr_array_add(procedure->locks, lock);
    volume->procedure = procedure;
    volume_changed(world, volume);
}

Volume *procedure_locked(const Procedure *procedure, guint index)
{
    return ((const Lock *)procedure->locks->pdata[index])->volume;
}

void procedure_unlock(World *world, Procedure *procedure, Volume *volume)
{
    guint index = 0;

    while (procedure_locked(procedure, index) != volume)
        index++;
    g_ptr_array_remove_index(procedure->locks, index);
    if (volume->need != NEED_NOTHING && volume->need != NEED_STEADY)
        g_ptr_array_add(procedure->touched, g_strdup(volume->name));
    if (procedure->source == volume)
        procedure->source = NULL;
    if (procedure->target == volume)
        procedure->target = NULL;
    /* The binder leaves a locked draft alone, and may have a newer one. */
    world->rebind = world->rebind || volume_is_provisioning(volume);
    /* A mount that would not leave for the procedure has no reason to any more. */
    FOR_EACH_LINK(Mount, mount, &volume->mounts) {
        if (mount->want != NULL && (volume->need == NEED_DOWN || volume->need == NEED_STAGED))
            failure_clear(&mount->failure);
    }
    volume->procedure = NULL;
    volume->need = NEED_NOTHING;
    volume_wake_mounts(world, volume);
    volume_changed(world, volume);
}

void procedure_check_locks(Procedure *procedure)
{
    FOR_EACH(const Lock, lock, procedure->locks) {
        const Volume *volume = lock->volume;

        if (lock->spec == NULL)
            continue;
        if (volume->spec == NULL || volume->binding != lock->binding ||
            (lock->spec->storage != NULL &&
             g_strcmp0(lock->spec->storage, volume->spec->storage) != 0))
            procedure_fail(procedure, REASON_OTHER,
                           "volume \"%s\" was changed or removed meanwhile", volume->name);
    }
}

void procedure_need(World *world, Volume *volume, VolumeNeed need)
{
    if (volume->need == need)
        return;
    volume->need = need;
    volume_wake_mounts(world, volume);
    volume_changed(world, volume);
    volume_retry(world, volume);
}

static bool has_bare_device(const Volume *volume)
{
    FOR_EACH_LAYER(layer) {
        bool wanted = !layer->above_device &&
                      (layer->applies == NULL || layer->applies(volume_current(volume)));

        if (volume->layers[layer->id] != (wanted ? STATE_DONE : STATE_NONE))
            return false;
    }
    return !volume->rolling_back && !volume_is_descending(volume);
}

static bool is_as_needed(const Volume *volume)
{
    bool staged = volume_is_staged(volume) && !volume_is_descending(volume);

    switch (volume->need) {
    case NEED_STEADY:
        /* An outdated volume may still have other storage up than the one that it names. */
        return staged ||
               (!volume_is_open(volume) && !volume_is_outdated(volume) && volume_may_start(volume));
    case NEED_DOWN:
        return !volume_is_up(volume);
    case NEED_DEVICE:
        return has_bare_device(volume);
    case NEED_OPEN:
        return !volume_is_descending(volume) &&
               (staged || (volume->layers[LAYER_OPEN] == STATE_DONE && !volume->rolling_back));
    case NEED_READABLE:
        return staged;
    case NEED_STAGED:
        return staged && volume->held == 0 &&
               (volume_growth(volume) == STEP_NONE ||
                volume->failures[BACK_OFF_GROW].message != NULL);
    default:
        return true;
    }
}

bool volume_has_step(const World *world, const Volume *volume)
{
    return volume->running != NULL || plan_next(volume, world->now).kind != STEP_NONE;
}

static const Mount *find_failing_mount(const PathNode *top)
{
    for (const PathNode *node = top; node != NULL; node = path_walk(top, node)) {
        FOR_EACH_USE(use, node->targets) {
            if (use->mount->failure.message != NULL && mount_must_leave(use->mount))
                return use->mount;
        }
    }
    return NULL;
}

/* Why a volume that has no step to take will not get any further, for g_free; or NULL. */
static char *find_obstacle(const World *world, const Volume *volume)
{
    static const BackOffClass classes[] = {BACK_OFF_UP, BACK_OFF_DOWN, BACK_OFF_LIFECYCLE};
    const Mount *above = volume_blocker(volume);

    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
        if (volume->failures[classes[i]].message != NULL)
            return g_strdup(volume->failures[classes[i]].message);
    }
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        const Mount *failing = find_failing_mount(mount->had_at.node);

        if (failing != NULL)
            return g_strdup(failing->failure.message);
    }
    if (volume->need != NEED_DOWN && (volume->drained || volume->spec->served_by == NULL ||
                                      (above != NULL && !volume_has_step(world, above->volume))))
        return explain_unreachable(volume);
    return NULL;
}

bool procedure_is_ready(const World *world, Procedure *procedure)
{
    bool ready = true;

    FOR_EACH(const Lock, lock, procedure->locks) {
        const Volume *volume = lock->volume;
        bool idle = volume->running == NULL && volume->needs_verify == VERIFY_NOT_NEEDED;

        if (idle && is_as_needed(volume))
            continue;
        ready = false;

        g_autofree char *obstacle =
            idle && !volume_has_step(world, volume) ? find_obstacle(world, volume) : NULL;
        if (obstacle != NULL)
            procedure_fail(procedure, REASON_OTHER, "%s", obstacle);
    }
    return ready;
}

bool procedure_run(World *world, Procedure *procedure, Volume *volume, StepKind kind)
{
    if (procedure->stepped) {
        procedure->stepped = false;
        return true;
    }
    if (!procedure_is_ready(world, procedure))
        return false;
    FOR_EACH(const Lock, lock, procedure->locks)
        lock->volume->paused = true;
    volume->order = kind;
    volume_mark_dirty(world, volume);
    return false;
}

bool procedure_check_lasting(Procedure *procedure, const Volume *volume)
{
    return !spec_has(volume->spec, TRAIT_EPHEMERAL) ||
           (volume->wanted > 0 && procedure->type != &stop_procedure &&
            procedure->type != &move_procedure) ||
           procedure_fail(procedure, REASON_UNSUPPORTED,
                          "the %s driver keeps the data of \"%s\" only while it is mounted; "
                          "`berthctl export --live` copies it meanwhile",
                          volume->spec->served_by, volume_label(volume));
}

bool phase_lock_target(World *world, Procedure *procedure)
{
    if (!procedure_lock_named(world, procedure, procedure->request.names))
        return false;
    procedure->target = procedure_locked(procedure, 0);
    return true;
}
