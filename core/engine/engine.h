/* SPDX-License-Identifier: MIT */
/*
 * The engine: the reconcile loop. It owns the state and the journal. Each turn binds claims, plans
 * the dirty volumes, journals their steps in one commit, and hands them to the workers.
 *
 * Others see the state read-only. They change it through this header, volumes.h, recover.h and
 * shared.h, and join a turn through the hooks. All of it belongs to the main thread.
 */
#pragma once

#include "engine/events.h"
#include "exec/pool.h"
#include "model/change.h"
#include "plan/condition.h"
#include "plugin/registry.h"

typedef struct Engine Engine;

/* What the engine works with. It must outlive the engine. */
typedef struct EngineSetup {
    char *config_file, *state_dir, *run_dir; /* absolute */
    char **needed_folders;                   /* those of the configuration and the drivers */
    bool once;                               /* --once: a step that fails is not tried again */
    Registry *registry;
    Pool *pool;
} EngineSetup;

/* Embed it. The engine calls these in each turn, in this order. */
typedef struct EngineHooks EngineHooks;
struct EngineHooks {
    /* These three are left out before engine_start, after engine_stop, and until a recovery. */
    void (*before_plan)(EngineHooks *hooks);
    bool (*defers_step)(EngineHooks *hooks, Step *step); /* true: it calls engine_launch later */
    void (*after_launch)(EngineHooks *hooks);

    void (*after_turn)(EngineHooks *hooks);
    void (*idle)(EngineHooks *hooks); /* only if no further turn is due */
};

/* What the engine is doing. */
typedef struct EngineStatus {
    bool started, stopping;
    unsigned running;    /* steps that the workers have */
    unsigned overdue;    /* of those, the ones past their deadline */
    unsigned verifying;  /* of the rest, the ones that compare mounts with the kernel's */
    unsigned refreshing; /* tasks that show stored objects to drivers that have just loaded */
    char *journal_error; /* why the last commit failed, or NULL */
} EngineStatus;

/* An engine with no state yet. engine_load reads that from the journal. */
Engine *engine_new(const EngineSetup *setup, EngineHooks *hooks);
bool engine_load(Engine *engine, GError **error);

/* Lets it take steps. Call it once the desired state has been read. */
void engine_start(Engine *engine);

/* It starts no more steps. Those that are running go on. */
void engine_stop(Engine *engine);

/* Closes the journal, which is safe even while a worker hangs. engine_free needs an idle pool. */
void engine_close(Engine *engine);
void engine_free(Engine *engine);

/* These stay the engine's, and stay valid. The world is NULL before engine_load. */
const EngineSetup *engine_setup(const Engine *engine);
const EngineStatus *engine_status(const Engine *engine);
const World *engine_world(const Engine *engine);
const struct Timings *engine_timings(const Engine *engine);
EventLog *engine_events(const Engine *engine);

/* { done, total } of the volume's running step, as new JSON; NULL if it has reported none. */
json_t *engine_progress(const Engine *engine, const Volume *volume);

/* Starts a change of the catalog. Commit or undo it before returning to the main loop. */
Change *engine_begin_change(Engine *engine);

/* Journals the change, and starts to act on it. On failure the caller must undo it. */
bool engine_commit(Engine *engine, const Change *change, GError **error);

/* Sets a small fact in `world->meta`. The next commit journals it. */
void engine_set_meta(Engine *engine, const char *key, const char *text);

/* Logs an event, with the arguments of event_log_put. */
void engine_log(Engine *engine, const char *kind, const char *name, const char *type, bool warning,
                const char *format, ...) G_GNUC_PRINTF(6, 7);

/* Asks for a turn, for the sake of a hook. A change of the state needs no such call. */
void engine_wake(Engine *engine);

/* Notes work on `count` objects. After much work and a pause, free memory goes to the kernel. */
void engine_note_work(Engine *engine, unsigned count);
