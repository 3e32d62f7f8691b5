/* SPDX-License-Identifier: MIT */
/*
 * `export` and `import`. An import journals the storage's mark `dirty` before it writes, and a
 * chore empties a volume that is left with that mark.
 */
#include "plan/procedures/common.h"

static bool find_source(World *world, Procedure *procedure)
{
    const char *name = procedure->request.names[0];

    if (strchr(name, '@') != NULL)
        return procedure_use_snapshot(world, procedure, name);
    if (!procedure_lock_named(world, procedure, procedure->request.names))
        return false;
    procedure->source = procedure_locked(procedure, 0);
    return true;
}

static bool pack(World *world, Procedure *procedure)
{
    if (!procedure_run(world, procedure, procedure->source, STEP_EXPORT))
        return false;
    if (procedure->source->spec != NULL && procedure->source->spec->encryption != NULL)
        procedure->status.warning = g_strdup_printf(
            "\"%s\" is encrypted, but its archive is in the clear", procedure->request.names[0]);
    return true;
}

static const Phase export_phases[] = {find_source, phase_snapshot_source, phase_open_source, pack,
                                      NULL};
const ProcedureType export_procedure = {.verb = "export", .phases = export_phases};

static bool check_writable(G_GNUC_UNUSED World *world, Procedure *procedure)
{
    return !spec_is_read_only(procedure->target->spec) ||
           procedure_fail(procedure, REASON_DENIED, "it is read-only");
}

bool phase_check_empty(World *world, Procedure *procedure)
{
    procedure_need(world, procedure->target, NEED_STAGED);
    return procedure_run(world, procedure, procedure->target, STEP_CHECK_EMPTY);
}

static bool unpack(World *world, Procedure *procedure)
{
    return procedure_run(world, procedure, procedure->target, STEP_IMPORT);
}

static const Phase import_phases[] = {phase_lock_target, check_writable, phase_check_idle,
                                      phase_check_empty, unpack,         NULL};
const ProcedureType import_procedure = {.verb = "import", .phases = import_phases, .lengthy = true};

static bool empty(World *world, Procedure *procedure)
{
    procedure_need(world, procedure->target, NEED_STAGED);
    return procedure_run(world, procedure, procedure->target, STEP_EMPTY);
}

static const Phase empty_chore_phases[] = {empty, NULL};
const ProcedureType empty_chore = {.verb = "remove what an unfinished copy left in it",
                                   .phases = empty_chore_phases};
