/* SPDX-License-Identifier: MIT */
/* `rekey`, and the phases in which a restore or a copy makes sure of a snapshot's key. */
#include "base/text.h"
#include "model/encryption.h"
#include "model/snapshot.h"
#include "plan/procedures/common.h"

/* A driver's clone has the snapshot's header, so it is the copy's own key that must open that. */
static void choose_keys_for_clone(const World *world, const Volume *copy, Spec *view)
{
    const Spec *claim = catalog_claim_of(world->catalog, copy->name);
    const char *own = key_file_of(copy->spec);
    bool differs = own != NULL && strcmp(own, key_file_of(view)) != 0;

    text_set(&view->as.volume.old_key_file, differs ? key_file_of(view) : NULL);
    encryption_follow(view, own);
    if (claim != NULL && as_claim(claim)->old_key_file != NULL)
        text_set(&view->as.volume.old_key_file, as_claim(claim)->old_key_file);
}

void procedure_choose_keys(const World *world, const Procedure *procedure, Spec *view)
{
    if (view->encryption == NULL)
        return;
    if (procedure->type == &clone_chore)
        choose_keys_for_clone(world, procedure->target, view);
    else if (procedure->type == &restore_procedure || procedure->request.old_key_file != NULL)
        text_set(&view->as.volume.old_key_file, procedure->request.old_key_file);
}

bool phase_check_key(World *world, Procedure *procedure)
{
    if (procedure->snapshot == NULL ||
        as_snapshot(procedure->snapshot)->taken_of->encryption == NULL)
        return true;
    if (procedure->source == NULL) {
        procedure_add_view(world, procedure);
        procedure_need(world, procedure->source, NEED_OPEN);
    }
    if (!procedure_run(world, procedure, procedure->source, STEP_CHECK_KEY))
        return false;
    procedure_unlock(world, procedure, procedure->source);
    return true;
}

bool phase_rekey(World *world, Procedure *procedure)
{
    procedure_need(world, procedure->target, NEED_OPEN);
    return procedure_run(world, procedure, procedure->target, STEP_REKEY);
}

static bool check_target(G_GNUC_UNUSED World *world, Procedure *procedure)
{
    const Volume *volume = procedure->target;
    const Spec *current = volume_current(volume);

    if (volume->spec->encryption == NULL)
        return procedure_fail(procedure, REASON_INVALID, "it is not encrypted");
    if (current->encryption == NULL || g_strcmp0(current->storage, volume->spec->storage) != 0)
        return procedure_fail(procedure, REASON_IN_USE,
                              "it has a change pending; run `berthctl remount %s` first",
                              volume->name);
    return !spec_is_read_only(current) ||
           procedure_fail(procedure, REASON_DENIED, "it is read-only, and so is its header");
}

/* A snapshot has a copy of the header, with the keys of its time. */
static bool list_older_snapshots(World *world, Procedure *procedure)
{
    const Volume *volume = procedure->target;
    g_autoptr(GPtrArray) snapshots = catalog_sorted(world->catalog, KIND_SNAPSHOT);

    FOR_EACH(const Spec, snapshot, snapshots) {
        const SnapshotSpec *record = as_snapshot(snapshot);

        if (g_strcmp0(record->volume, volume->name) == 0 && record->taken_of->encryption != NULL &&
            record->created <= volume->storage->history.rekeyed &&
            snapshot_find_ready(world->catalog, snapshot->name) != NULL)
            g_ptr_array_add(procedure->status.made, g_strdup(snapshot->name));
    }
    /* It may have been waiting for its key. */
    volume_retry(world, procedure->target);
    return true;
}

static const Phase rekey_phases[] = {phase_lock_target, check_target, phase_rekey,
                                     list_older_snapshots, NULL};
const ProcedureType rekey_procedure = {
    .verb = "rekey", .phases = rekey_phases, .any_contents = true};
