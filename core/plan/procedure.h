/* SPDX-License-Identifier: MIT */
/*
 * Procedures: work that takes several steps, or several volumes, such as a restore or a move. A
 * procedure locks its volumes, says what state it needs them in, and orders one step at a time.
 *
 * Procedures are not journalled. They leave marks in the journal instead, from which
 * procedures_advance finishes or undoes their work after a crash. Nothing here does I/O.
 */
#pragma once

#include "plan/state.h"

typedef enum ProcedureKind {
    PROCEDURE_SNAPSHOT,
    PROCEDURE_STOP,
    PROCEDURE_START,
    PROCEDURE_RESTORE,
    PROCEDURE_EXPORT,
    PROCEDURE_IMPORT,
    PROCEDURE_MOVE,
    PROCEDURE_TRIM,
    PROCEDURE_FSCK,
    PROCEDURE_REKEY,
    PROCEDURE_KIND_COUNT
} ProcedureKind;

/* What a command asks for. procedure_start copies it. Each kind reads only what concerns it. */
typedef struct ProcedureRequest {
    ProcedureKind kind;
    const char *const *names; /* claims, volumes or SOURCE@NAME; ends in NULL */
    const char *name;         /* the NAME of new snapshots; NULL for the time */
    SnapshotOwner owner;      /* of new snapshots */
    bool live;                /* a copy that is not consistent will do */
    uint64_t max_freeze_ms;   /* 0 for the default */
    const char *class_name;   /* to move to; NULL for the claim's own */
    const char *old_key_file; /* that opens what the configured key does not; may be NULL */
    bool may_decrypt;         /* a move may copy an encrypted volume to one in the clear */
    int fd;                   /* the archive; keep it open until the procedure has ended */
    int64_t now;              /* in microseconds since 1970 */
    bool repair, no_snapshot; /* for fsck */
} ProcedureRequest;

typedef enum ProcedureState { PROCEDURE_RUNNING, PROCEDURE_DONE, PROCEDURE_FAILED } ProcedureState;

/* How far a procedure has got. Once it has ended, none of its steps is running. */
typedef struct ProcedureStatus {
    ProcedureState state;
    GError *error;   /* why it has failed, in full */
    GPtrArray *made; /* snapshots taken, kept or left with an old key; or a move's two volumes */
    char *warning;   /* may be NULL */
    json_t *report;  /* an object with what its steps have found */
} ProcedureStatus;

/* Returns NULL if it is refused; for an unknown name, with REASON_NOT_FOUND. */
Procedure *procedure_start(World *world, const ProcedureRequest *request, GError **error);

/* Report PROCEDURE_DONE only after a commit has succeeded, as its last change may be unsaved. */
const ProcedureStatus *procedure_status(const Procedure *procedure);

/* Calls the procedure off and returns true, unless it is done or must go on to its end. */
bool procedure_cancel(World *world, Procedure *procedure);

/* Gives up the caller's pointer. A procedure that is still running goes on. Call it before
 * world_free. */
void procedure_release(World *world, Procedure *procedure);

/*
 * Takes every procedure as far as it can go, and starts those that the state itself calls for. Call
 * it in each turn, after desired_bind and right before planning. `now` is as for plan_next.
 */
void procedures_advance(World *world, int64_t now);

/* Why the snapshot cannot be deleted now, for g_free; or NULL. */
char *procedures_reading(const World *world, const Spec *snapshot);
