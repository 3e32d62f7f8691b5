/* SPDX-License-Identifier: MIT */
/* The daemon: what its parts share. All of it belongs to the main thread. */
#pragma once

#include "api/events.h"
#include "api/protocol.h"
#include "api/request.h"
#include "daemon/timers.h"
#include "exec/pool.h"
#include "plan/world.h"
#include "plugin/registry.h"
#include "store/journal.h"

typedef struct Daemon {
    char *config_file, *state_dir, *run_dir; /* absolute */
    char **needed_folders;                   /* those of the configuration and the drivers */
    bool once;

    struct Folders *folders;
    World *world;
    Journal *journal;
    Registry *registry;
    Pool *pool;
    Timers *timers;
    EventLog *events;
    Listener *control, *subscribers;
    WireHandler handler;
    struct Monitor *monitor;
    struct Service *services;
    struct Timings *timings;
    struct Cluster *cluster; /* NULL if the node is in none */

    /* engine.c */
    Timer pump;
    GHashTable *runs;   /* from a Volume to the Run of its step */
    GHashTable *alarms; /* from a volume's name to the end of its back-off */
    unsigned overdue, verifying;
    char *journal_error;

    /* memory.c */
    Timer trim;
    int64_t quiet_at;
    unsigned churn; /* how much has been done since memory was last given back */

    /* refresh.c */
    unsigned refreshing;

    /* admit.c */
    GQueue reloads; /* of Request; the first is under way */
    json_t *config_errors;
    bool loaded; /* every source of desired state has been read */

    GQueue waiters, attempts;
    bool stopping, finished;
    Timer patience; /* with the steps that are still running, when stopping */
    ExitStatus status;
} Daemon;

/* Takes the folders, opens the journal and starts to read the configuration. */
bool daemon_start(Daemon *daemon, const char *const *driver_dirs, GError **error);

/* Called once the configuration has been read for the first time, well or not. */
void daemon_loaded(Daemon *daemon);

/* Called whenever the engine has done all that it can for now. */
void daemon_rested(Daemon *daemon);

/* Starts no more steps, and gives those that are running a moment. Nothing is unmounted. */
void daemon_stop(Daemon *daemon);

/* False if a worker is stuck, so that the process must leave without tidying up. */
bool daemon_close(Daemon *daemon);
