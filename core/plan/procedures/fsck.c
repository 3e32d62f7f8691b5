/* SPDX-License-Identifier: MIT */
/* `fsck` checks the filesystem of a volume that is down, or takes a snapshot and repairs it. */
#include "plan/procedures/common.h"

static bool check_target(World *world, Procedure *procedure)
{
    Volume *volume = procedure->target;
    const char *name = volume_label(volume);

    if (volume->spec->served_by != NULL && !spec_uses_core_mounter(volume->spec))
        return procedure_fail(procedure, REASON_UNSUPPORTED,
                              "it is no filesystem that Berth mounts from a device");
    if (volume->held > 0)
        return procedure_fail(procedure, REASON_IN_USE,
                              "it is mounted; run `berthctl stop %s` first", name);
    if (procedure->request.repair && spec_is_read_only(volume->spec))
        return procedure_fail(procedure, REASON_DENIED, "it is read-only");
    if (procedure->request.repair && volume->spec->fs == FS_BTRFS)
        return procedure_fail(procedure, REASON_UNSUPPORTED, NO_BTRFS_REPAIR);
    procedure_need(world, volume, NEED_DOWN);
    return true;
}

static bool go_down(World *world, Procedure *procedure)
{
    return procedure_is_ready(world, procedure);
}

static bool wants_snapshot(const Procedure *procedure)
{
    return procedure->request.repair && !procedure->request.no_snapshot &&
           get_text(procedure->status.report, REPORT_NO_SNAPSHOT) == NULL;
}

static bool estimate_snapshot(World *world, Procedure *procedure)
{
    const Spec *spec = procedure->target->spec;

    if (procedure->stepped || (wants_snapshot(procedure) && spec_has(spec, TRAIT_SNAPSHOT)))
        return procedure_run(world, procedure, procedure->target, STEP_ESTIMATE);
    if (wants_snapshot(procedure))
        put_text(procedure->status.report, REPORT_NO_SNAPSHOT, "its driver takes none");
    return true;
}

static bool keep_contents(World *world, Procedure *procedure)
{
    if (!wants_snapshot(procedure))
        return true;
    if (procedure->advice == NULL)
        procedure->advice = g_strdup("nothing was changed; --no-snapshot repairs it without one");
    return procedure_take_snapshots(world, procedure, procedure->target, "before-repair-", false);
}

static bool run_tools(World *world, Procedure *procedure)
{
    procedure_need(world, procedure->target, NEED_DEVICE);
    if (procedure->advice == NULL && procedure->status.made->len > 0)
        procedure->advice = g_strdup_printf("`berthctl restore %s` goes back to what it held",
                                            (const char *)procedure->status.made->pdata[0]);
    return procedure_run(world, procedure, procedure->target, STEP_FSCK);
}

/* Damage is a failure of the command, though not of the check. */
static bool conclude(G_GNUC_UNUSED World *world, Procedure *procedure)
{
    ProcedureStatus *status = &procedure->status;
    const char *state = get_text(status->report, REPORT_STATE);
    const char *name = volume_label(procedure->target);

    if (get_flag(status->report, REPORT_LOG_DROPPED))
        status->warning = g_strdup("its log was too damaged to be replayed, so the last changes "
                                   "before it went down may be lost");
    if (g_strcmp0(state, "clean") != 0 && g_strcmp0(get_text(status->report, "fs"), "btrfs") == 0)
        return error_set(&status->error, REASON_OTHER, "\"%s\" is damaged; " NO_BTRFS_REPAIR, name);
    if (g_strcmp0(state, "unreplayed") == 0)
        return error_set(&status->error, REASON_OTHER,
                         "\"%s\" was not unmounted cleanly, so what was found may be no damage; "
                         "`berthctl fsck %s --repair` replays its log, and repairs what remains",
                         name, name);
    if (g_strcmp0(state, "damaged") == 0)
        return error_set(&status->error, REASON_OTHER,
                         "\"%s\" is damaged; nothing was changed; run `berthctl fsck %s --repair`",
                         name, name);
    return true;
}

static const Phase phases[] = {phase_lock_target, check_target, go_down,  estimate_snapshot,
                               keep_contents,     run_tools,    conclude, NULL};
const ProcedureType fsck_procedure = {.verb = "fsck", .phases = phases, .lengthy = true};
