/* SPDX-License-Identifier: MIT */
/*
 * `restore` keeps what a volume holds as a snapshot, and then rolls it back. The storage's mark
 * `restoring` is journalled before the first change, and has a chore redo the rest after a crash.
 */
#include "model/encryption.h"
#include "model/snapshot.h"
#include "plan/procedures/common.h"

/* A snapshot from before a move is of other storage, so its files are copied instead. */
static bool can_roll_back(const Procedure *procedure)
{
    const Spec *volume = procedure->target->spec;

    return spec_has(volume, TRAIT_ROLL_BACK) &&
           encrypted_alike(volume, as_snapshot(procedure->snapshot)->taken_of) &&
           g_strcmp0(as_snapshot(procedure->snapshot)->taken_of->storage, volume->storage) == 0;
}

/* Another volume whose storage is among the files of this one, and so goes back with them. */
static const Volume *find_nested(const Volume *volume)
{
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        const PathNode *top = mount->wanted_at.node;

        for (const PathNode *node = top; node != NULL; node = path_walk(top, node)) {
            FOR_EACH_USE(use, node->sources) {
                if (use->volume->spec != NULL)
                    return use->volume;
            }
        }
    }
    return NULL;
}

static bool lock_source_of_snapshot(World *world, Procedure *procedure)
{
    const char *name = procedure->request.names[0];

    if (strchr(name, '@') == NULL)
        return procedure_fail(
            procedure, REASON_INVALID,
            "name a snapshot, as in %s@NAME; `berthctl get snapshots %s` lists them", name, name);
    if (!procedure_use_snapshot(world, procedure, name))
        return false;

    const char *volume = as_snapshot(procedure->snapshot)->volume;
    if (catalog_find(world->catalog, KIND_VOLUME, volume) == NULL)
        return procedure_fail(procedure, REASON_INVALID,
                              "the volume that it was taken of is gone; `berthctl create claim "
                              "NAME --from %s` gets its data back",
                              name);
    if (!procedure_lock_named(world, procedure, (const char *const[]){volume, NULL}))
        return false;

    Volume *target = procedure->target = procedure_locked(procedure, 0);
    if (target->held > 0)
        return procedure_fail(procedure, REASON_IN_USE,
                              "\"%s\" is mounted; run `berthctl stop %s` first",
                              volume_label(target), volume_label(target));
    if (spec_is_read_only(target->spec))
        return procedure_fail(procedure, REASON_DENIED, "\"%s\" is read-only",
                              volume_label(target));
    if (!can_roll_back(procedure) && spec_uses_core_mounter(target->spec) && target->size != 0 &&
        as_snapshot(procedure->snapshot)->used > MAX(target->size, target->storage->size))
        return procedure_fail(procedure, REASON_NO_SPACE,
                              "its files do not fit in \"%s\"; give that a larger size first",
                              volume_label(target));
    if (find_nested(target) != NULL)
        procedure->status.warning =
            g_strdup_printf("\"%s\" has its storage within \"%s\", and so is restored with it",
                            volume_label(find_nested(target)), volume_label(target));
    procedure_need(world, target, NEED_DOWN);
    return true;
}

static bool keep_contents(World *world, Procedure *procedure)
{
    if (procedure->advice == NULL)
        procedure->advice = g_strdup_printf("nothing was changed, and `berthctl create claim NAME "
                                            "--from %s` gets the data back elsewhere",
                                            procedure->snapshot->name);
    if (!procedure_take_snapshots(world, procedure, procedure->target, "before-restore-", false))
        return false;
    if (snapshot_find_ready(world->catalog, procedure->status.made->pdata[0]) == NULL) {
        g_ptr_array_set_size(procedure->status.made, 0);
        g_free(procedure->status.warning);
        procedure->status.warning = g_strdup("its storage was gone, so there was nothing to keep");
    }
    return true;
}

static bool find_marked_snapshot(World *world, Procedure *procedure)
{
    spec_replace(&procedure->snapshot,
                 world_find_snapshot(world, procedure->target->storage->restoring));
    return procedure->snapshot != NULL ||
           procedure_fail(procedure, REASON_NOT_FOUND, "its snapshot is gone; restore another");
}

static bool prepare(World *world, Procedure *procedure)
{
    procedure_need(world, procedure->target, can_roll_back(procedure) ? NEED_DOWN : NEED_STAGED);
    return can_roll_back(procedure) || phase_open_source(world, procedure);
}

/* The usual advice for a volume that does not mount is to restore it, which is no help here. */
static bool await_target(World *world, Procedure *procedure)
{
    const Volume *target = procedure->target;

    if (can_roll_back(procedure))
        return true;
    if (procedure->advice == NULL && spec_uses_core_mounter(target->spec)) {
        procedure->advice = g_strdup_printf(
            "this snapshot is of other storage, so its files are copied, and the volume must mount "
            "for that; if it cannot, run `berthctl format %s`, and restore again",
            target->name);
        procedure->always_advises = true;
    }
    return procedure_is_ready(world, procedure);
}

static void advise_going_back(Procedure *procedure)
{
    if (procedure->advice == NULL && procedure->status.made->len > 0)
        procedure->advice = g_strdup_printf("`berthctl restore %s` goes back to what it held",
                                            (const char *)procedure->status.made->pdata[0]);
}

static bool make_room(World *world, Procedure *procedure)
{
    advise_going_back(procedure);
    return can_roll_back(procedure) ||
           procedure_run(world, procedure, procedure->target, STEP_EMPTY);
}

static bool put_back(World *world, Procedure *procedure)
{
    advise_going_back(procedure);
    return procedure_run(world, procedure, procedure->target,
                         procedure->source == NULL ? STEP_ROLL_BACK : STEP_COPY);
}

/* A roll-back has brought back the snapshot's header, with the key of its time. */
static bool renew_key(World *world, Procedure *procedure)
{
    return !procedure->needs_old_key || !can_roll_back(procedure) || phase_rekey(world, procedure);
}

static const Phase restore_phases[] = {lock_source_of_snapshot,
                                       phase_check_key,
                                       keep_contents,
                                       prepare,
                                       await_target,
                                       make_room,
                                       put_back,
                                       renew_key,
                                       NULL};
const ProcedureType restore_procedure = {
    .verb = "restore", .phases = restore_phases, .any_contents = true};

static const Phase restore_chore_phases[] = {find_marked_snapshot, prepare, make_room, put_back,
                                             NULL};
const ProcedureType restore_chore = {.verb = "finish its restore", .phases = restore_chore_phases};
