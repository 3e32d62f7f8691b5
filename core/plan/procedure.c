/* SPDX-License-Identifier: MIT */
/* The life of a procedure. Its kinds are in procedures/, a file each. */
#include "plan/procedure.h"

#include "base/text.h"
#include "plan/procedures/common.h"
#include "plan/transitions.h"

static const ProcedureType *const types[PROCEDURE_KIND_COUNT] = {
    [PROCEDURE_SNAPSHOT] = &snapshot_procedure, [PROCEDURE_STOP] = &stop_procedure,
    [PROCEDURE_START] = &start_procedure,       [PROCEDURE_RESTORE] = &restore_procedure,
    [PROCEDURE_EXPORT] = &export_procedure,     [PROCEDURE_IMPORT] = &import_procedure,
    [PROCEDURE_MOVE] = &move_procedure,         [PROCEDURE_TRIM] = &trim_procedure,
    [PROCEDURE_FSCK] = &fsck_procedure,         [PROCEDURE_REKEY] = &rekey_procedure,
};

static void lock_free(gpointer data)
{
    Lock *lock = data;

    spec_unref(lock->spec);
    spec_unref(lock->binding);
    g_free(lock);
}

Procedure *procedure_new(World *world, const ProcedureType *type)
{
    Procedure *procedure = g_new(Procedure, 1);

    *procedure = (Procedure){
        .type = type,
        .status.made = g_ptr_array_new_with_free_func(g_free),
        .status.report = json_object(),
        .locks = g_ptr_array_new_with_free_func(lock_free),
        .touched = g_ptr_array_new_with_free_func(g_free),
        .taking = spec_array_new(),
    };
    g_ptr_array_add(world->procedures, procedure);
    return procedure;
}

void procedure_free(Procedure *procedure)
{
    g_strfreev((char **)procedure->request.names);
    g_free((char *)procedure->request.name);
    g_free((char *)procedure->request.class_name);
    g_free((char *)procedure->request.old_key_file);
    g_clear_error(&procedure->status.error);
    g_ptr_array_unref(procedure->status.made);
    g_free(procedure->status.warning);
    json_decref(procedure->status.report);
    g_ptr_array_unref(procedure->locks);
    g_ptr_array_unref(procedure->touched);
    g_ptr_array_unref(procedure->taking);
    spec_unref(procedure->snapshot);
    g_free(procedure->advice);
    g_free(procedure);
}

bool procedure_fail(Procedure *procedure, Reason reason, const char *format, ...)
{
    va_list arguments;

    if (procedure->status.error != NULL)
        return false;
    va_start(arguments, format);
    g_autofree char *fault = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    /* A fault that names a command has its own way out. */
    bool advises = procedure->always_advises || strstr(fault, "`berthctl") == NULL;
    g_autofree char *cause = g_strjoin("; ", fault, advises ? procedure->advice : NULL, NULL);
    if (procedure->is_chore)
        return error_set(&procedure->status.error, reason, "cannot %s: %s", procedure->type->verb,
                         cause);

    g_autofree char *names = g_strjoinv("\", \"", (char **)procedure->request.names);
    return error_set(
        &procedure->status.error, reason, "cannot %s \"%s\"%s: %s", procedure->type->verb, names,
        procedure->committed ? " yet, but it has begun, and Berth keeps trying" : "", cause);
}

/* Gives all the locked volumes the step, or with NULL takes it from them. */
static void set_running(World *world, Procedure *procedure, Step *step)
{
    procedure->step = step;
    FOR_EACH(const Lock, lock, procedure->locks) {
        lock->volume->running = step;
        lock->volume->order = STEP_NONE;
        lock->volume->paused = false;
        volume_changed(world, lock->volume);
    }
}

void procedure_step_begun(World *world, Step *step)
{
    step->ordered = true;
    set_running(world, step->volume->procedure, step);
}

/* A source that turns out to have no snapshots is read itself, as if its driver had none. */
static bool can_do_without_snapshot(const Procedure *procedure, const Step *step)
{
    return step->result.no_snapshots && as_snapshot(procedure->taking->pdata[0])->temporary &&
           (step->volume->held == 0 || procedure->request.live);
}

void procedure_step_finished(World *world, Step *step)
{
    Procedure *procedure = step->volume->procedure;
    const GError *error = step->result.error;

    put_all(procedure->status.report, step->result.report);
    /* A restore has nothing to keep if the storage is gone, which is when it is needed most. */
    procedure->stepped = step_is_done(step) ||
                         (procedure->type == &restore_procedure && step->result.source_lost) ||
                         can_do_without_snapshot(procedure, step);
    if (!procedure->stepped)
        procedure_fail(procedure, error_reason(error), "%s", error->message);
    set_running(world, procedure, NULL);
}

/* An order counts only in the turn that gave it, as the state may change before the next. */
static void withdraw_order(World *world, const Procedure *procedure)
{
    FOR_EACH(const Lock, lock, procedure->locks) {
        if (lock->volume->paused)
            volume_mark_dirty(world, lock->volume);
        lock->volume->order = STEP_NONE;
        lock->volume->paused = false;
    }
}

static void cancel_step(World *world, const Procedure *procedure)
{
    if (procedure->step != NULL && !procedure->step->cancelled && !procedure->committed) {
        procedure->step->cancelled = true;
        volume_mark_dirty(world, procedure->step->volume);
    }
}

static void back_off_chore(World *world, Volume *volume, const GError *error)
{
    Failure *failure = volume_edit_failure(volume, BACK_OFF_CHORE);

    if (g_strcmp0(failure->message, error->message) != 0)
        world_emit(world, volume->snapshot != NULL ? KIND_SNAPSHOT : KIND_VOLUME, volume->name,
                   "failed", true, "%s", error->message);
    g_free(failure->message);
    failure->message = g_strdup(error->message);
    failure->reason = error_reason(error);
    failure_back_off(world, failure, world->now);
}

static void unlock_all(World *world, Procedure *procedure)
{
    const GError *error = procedure->status.error;

    if (procedure->is_chore && error != NULL)
        back_off_chore(world, procedure_locked(procedure, 0), error);
    else if (procedure->is_chore)
        volume_clear_failure(procedure_locked(procedure, 0), BACK_OFF_CHORE);
    procedure->committed = procedure->committed || error == NULL;
    procedure->ending = true;
    while (procedure->locks->len > 0)
        procedure_unlock(world, procedure, procedure_locked(procedure, 0));
    g_ptr_array_set_size(procedure->taking, 0);
    spec_replace(&procedure->snapshot, NULL);
}

/* Returns whether it has got any further. */
static bool advance(World *world, Procedure *procedure)
{
    const Phase *phases = procedure->type->phases;
    unsigned first = procedure->phase;

    if (procedure->ending)
        return false;
    withdraw_order(world, procedure);
    /* A step that has succeeded counts, whatever has become of its volume since. */
    if (!procedure->stepped || phases[procedure->phase + 1] != NULL)
        procedure_check_locks(procedure);
    if (procedure->step != NULL) {
        if (procedure->status.error != NULL)
            cancel_step(world, procedure);
        return false;
    }
    while (procedure->status.error == NULL && phases[procedure->phase] != NULL &&
           phases[procedure->phase](world, procedure)) {
        procedure->phase++;
        procedure->cursor = 0;
        g_clear_pointer(&procedure->advice, g_free);
        procedure->always_advises = false;
    }
    if (procedure->status.error != NULL || phases[procedure->phase] == NULL)
        unlock_all(world, procedure);
    return procedure->ending || procedure->phase != first;
}

/*
 * Whether a volume that the procedure has unlocked is still being mounted, emptied or deleted. One
 * that fails or waits for something else has nothing to do, so this never waits long in vain.
 */
static bool has_work_under_way(const World *world, const Procedure *procedure)
{
    FOR_EACH(const char, name, procedure->touched) {
        const Volume *volume = world_find_volume(world, name);

        if (volume == NULL || (volume->procedure != NULL && !volume->procedure->is_chore))
            continue;
        if (volume->procedure != NULL || volume_has_step(world, volume))
            return true;
    }
    return false;
}

static bool advance_all(World *world)
{
    bool advanced = false;

    FOR_EACH(Procedure, procedure, world->procedures)
        advanced = advance(world, procedure) || advanced;
    return advanced;
}

void procedures_advance(World *world, int64_t now)
{
    world->now = now;
    /* One that ends lets another have its volumes, and may leave a chore behind. */
    do
        chores_start(world);
    while (advance_all(world));

    for (guint i = world->procedures->len; i-- > 0;) {
        Procedure *procedure = world->procedures->pdata[i];
        ProcedureStatus *status = &procedure->status;

        if (procedure->ending && procedure->released)
            g_ptr_array_remove_index(world->procedures, i);
        else if (procedure->ending && status->state == PROCEDURE_RUNNING &&
                 !has_work_under_way(world, procedure))
            status->state = status->error != NULL ? PROCEDURE_FAILED : PROCEDURE_DONE;
    }
}

Procedure *procedure_start(World *world, const ProcedureRequest *request, GError **error)
{
    const ProcedureType *type = types[request->kind];
    guint count = g_strv_length((char **)request->names);

    if (count == 0 || (count > 1 && !type->several)) {
        error_set(error, REASON_INVALID, "%s takes %s name", type->verb,
                  type->several ? "at least one" : "one");
        return NULL;
    }
    if (request->name != NULL && !name_is_valid(request->name)) {
        error_set(error, REASON_INVALID,
                  "\"%s\" cannot be a snapshot's name; use up to %d letters, digits, _ . and -, "
                  "and start with a letter or digit",
                  request->name, NAME_LIMIT);
        return NULL;
    }

    if (request->old_key_file != NULL && request->old_key_file[0] != '/') {
        error_set(error, REASON_INVALID, "the old key's file must be an absolute path");
        return NULL;
    }

    Procedure *procedure = procedure_new(world, type);
    procedure->request = *request;
    procedure->request.names = (const char *const *)g_strdupv((char **)request->names);
    procedure->request.name = g_strdup(request->name);
    procedure->request.class_name = g_strdup(request->class_name);
    procedure->request.old_key_file = g_strdup(request->old_key_file);
    (void)advance(world, procedure); /* as far as it goes, to find what refuses it */
    if (procedure->status.error == NULL)
        return procedure;
    g_propagate_error(error, g_error_copy(procedure->status.error));
    g_ptr_array_remove(world->procedures, procedure);
    return NULL;
}

const ProcedureStatus *procedure_status(const Procedure *procedure)
{
    return &procedure->status;
}

bool procedure_cancel(World *world, Procedure *procedure)
{
    if (procedure->committed ||
        (procedure->stepped && procedure->type->phases[procedure->phase + 1] == NULL))
        return false;
    procedure_fail(procedure, REASON_OTHER, "it was called off");
    cancel_step(world, procedure);
    return true;
}

void procedure_release(World *world, Procedure *procedure)
{
    procedure->released = true;
    if (procedure->ending)
        g_ptr_array_remove(world->procedures, procedure);
}
