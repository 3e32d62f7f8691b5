/* SPDX-License-Identifier: MIT */
/* What the kinds of procedure are built from. Only plan/ includes this. */
#pragma once

#include "base/each.h"
#include "plan/procedure.h"
#include "plan/world.h"

/*
 * One part of a procedure. It is called in each turn until it returns true or the procedure fails,
 * but not while the procedure's step is running.
 */
typedef bool (*Phase)(World *world, Procedure *procedure);

/* What is true of every procedure of one kind. */
typedef struct ProcedureType {
    const char *verb;    /* as in "cannot restore" */
    const Phase *phases; /* ends in NULL */
    bool several;        /* it takes more than one name */
    bool lengthy;        /* other commands are refused its volumes, rather than made to wait */
    bool any_contents;   /* it takes a volume even if that is half filled or half restored */
} ProcedureType;

extern const ProcedureType snapshot_procedure, stop_procedure, start_procedure, restore_procedure,
    export_procedure, import_procedure, move_procedure, trim_procedure, fsck_procedure,
    rekey_procedure;
/* The chores: see Chore. */
extern const ProcedureType clone_chore, restore_chore, empty_chore, alias_chore, discard_chore;

/* A volume that a procedure locks, and what that was when it was taken. */
typedef struct Lock {
    Volume *volume;
    Spec *spec, *binding;
} Lock;

/* The world owns it. */
struct Procedure {
    const ProcedureType *type;
    ProcedureRequest request; /* with copies of its strings */
    ProcedureStatus status;
    bool is_chore;  /* no command asked for it */
    bool released;  /* nobody has a pointer to it */
    bool committed; /* it is past the point where it could be called off */
    bool ending;    /* it has unlocked its volumes, and waits for what it has set off */

    unsigned phase;
    unsigned cursor; /* the phase's own; each starts with 0 */
    Step *step;      /* that it ordered, while that is running */
    bool stepped;    /* that step has succeeded, and procedure_run has yet to say so */

    GPtrArray *locks;    /* of Lock */
    GPtrArray *touched;  /* the names of the volumes that it waits for as it ends */
    GPtrArray *taking;   /* the records of the snapshots that it takes */
    Volume *target;      /* the locked volume that it writes, if any */
    Volume *source;      /* the locked volume that it reads, if any */
    Spec *snapshot;      /* that it reads, if any */
    bool needs_old_key;  /* the configured key does not open that snapshot, but the old one does */
    char *advice;        /* a way out, should the present phase fail; may be NULL */
    bool always_advises; /* give that even if the fault names a way out of its own */
};

/* procedure.c */
/* A new running procedure, which the world owns. */
Procedure *procedure_new(World *world, const ProcedureType *type);
/* Makes the procedure fail, unless it has already, and returns false. */
bool procedure_fail(Procedure *procedure, Reason reason, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* For the transitions of a step that a procedure has ordered. */
void procedure_step_begun(World *world, Step *step);
void procedure_step_finished(World *world, Step *step);

/* lock.c */
/* Locks the volumes of the claims or volumes, all or none. False while it must wait, too. */
bool procedure_lock_named(World *world, Procedure *procedure, const char *const *names);
/* Locks a volume that no procedure has. */
void procedure_lock(World *world, Procedure *procedure, Volume *volume);
/* Unlocks a locked volume. */
void procedure_unlock(World *world, Procedure *procedure, Volume *volume);
/* The locked volume with that index. */
Volume *procedure_locked(const Procedure *procedure, guint index);
/* Fails if a locked volume has been removed or has changed hands. */
void procedure_check_locks(Procedure *procedure);
/* Has the planner bring a locked volume into that state. */
void procedure_need(World *world, Volume *volume, VolumeNeed need);
/* Whether the volume has a step running, or one to start in this turn. */
bool volume_has_step(const World *world, const Volume *volume);
/* Whether every locked volume is idle and as needed. It fails if one cannot get there. */
bool procedure_is_ready(const World *world, Procedure *procedure);
/* Orders a step of `volume` once the procedure is ready. True once the step has succeeded. */
bool procedure_run(World *world, Procedure *procedure, Volume *volume, StepKind kind);

/* Fails if the volume loses its data when it goes down, and has no mount to keep it up. */
bool procedure_check_lasting(Procedure *procedure, const Volume *volume);

/* Phases that several kinds have. */
/* Locks the volume that the request names, as the target. */
bool phase_lock_target(World *world, Procedure *procedure);
/* Fails if something uses a mount of a locked volume. */
bool phase_check_idle(World *world, Procedure *procedure);
/* Stages the target without its mounts, and fails unless it is empty. */
bool phase_check_empty(World *world, Procedure *procedure);
/* If there is a source that should not be read itself, replaces it with a temporary snapshot. */
bool phase_snapshot_source(World *world, Procedure *procedure);
/* Stages the source; for a snapshot, a throw-away clone of it. */
bool phase_open_source(World *world, Procedure *procedure);

/* snapshot.c */
/*
 * Snapshots the volume, or with NULL every locked one, into `taking`. Unless the request has a
 * name, they are named by `stem` and the time.
 */
bool procedure_take_snapshots(World *world, Procedure *procedure, Volume *only, const char *stem,
                              bool temporary);
/* Sets the procedure's `snapshot` to the ready one of that name, or fails. */
bool procedure_use_snapshot(const World *world, Procedure *procedure, const char *name);

/* Adds a throw-away clone of the procedure's snapshot, and locks it as the source. */
void procedure_add_view(World *world, Procedure *procedure);

/* keys.c */

/* Gives a new view the keys that this procedure may try on it. */
void procedure_choose_keys(const World *world, const Procedure *procedure, Spec *view);

/* If the procedure reads an encrypted snapshot, fails unless one of those keys opens that. */
bool phase_check_key(World *world, Procedure *procedure);

/* Makes the target's configured key its only one, by way of the request's old key. */
bool phase_rekey(World *world, Procedure *procedure);

/* chores.c */
/* Starts the chores that are due, and has deleted what is temporary and no longer used. */
void chores_start(World *world);
