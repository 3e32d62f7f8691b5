/* SPDX-License-Identifier: MIT */
/* What the files of engine/ share. Nothing outside it includes this, but the simulation. */
#pragma once

#include "base/timer.h"
#include "engine/engine.h"
#include "exec/job.h"
#include "plan/world.h"
#include "store/journal.h"

struct Engine {
    const EngineSetup *setup;
    EngineHooks *hooks;
    EngineStatus status;
    World *world;
    Journal *journal;
    EventLog *events;
    struct Timings *timings;
    Timer turn;         /* set while a turn is due */
    GHashTable *runs;   /* from a Volume to the Run of its step */
    GHashTable *alarms; /* from a volume's name to the end of its back-off */

    /* memory.c */
    Timer trim;
    int64_t quiet_at; /* when to trim, unless more work comes */
    unsigned churn;   /* how much has been done since memory was last given back */
};

/* A step on its way through the pool. */
typedef struct Run {
    Task task;
    Job job;
    Engine *engine;
    uint64_t limit_ms;
    int64_t took;
    atomic_bool begun;
    bool overdue;
    Timer timer; /* for the next look at its progress and its deadline */
} Run;

/* Frees the run, but not its step. */
void run_free(gpointer data);

/* Commits all that is unsaved, with `change`, which may be NULL. */
bool engine_save(Engine *engine, const Change *change, GError **error);

/* The row of `meta` with the boot and the mount points that were found at recovery. */
#define META_STRAYS "strays"

/* Lets a step that is about to start take over a mount that the damaged journal had lost. */
void recover_adopt(World *world, Step *step);

/* Shows stored classes and volumes that no driver has seen to the drivers that are there now. */
void refresh_objects(Engine *engine);

/* The same for a driver that has loaded since the last reload, so also for the files' objects. */
void refresh_for_late_driver(Engine *engine, const char *name);
