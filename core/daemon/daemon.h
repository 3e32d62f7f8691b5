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
    bool once;                               /* --once: converge, report and exit */

    struct Folders *folders;
    World *world;
    Journal *journal;
    Registry *registry;
    Pool *pool;
    Timers *timers;
    EventLog *events;
    Listener *control, *subscribers; /* the control and events sockets */
    WireHandler handler;
    struct Monitor *monitor;
    struct Service *services;
    struct Timings *timings;
    struct Cluster *cluster; /* NULL if the node is in none */

    /* engine.c */
    Timer pump;                  /* set while a turn is due */
    GHashTable *runs;            /* from a Volume to the Run of its step */
    GHashTable *alarms;          /* from a volume's name to the end of its back-off */
    unsigned overdue, verifying; /* steps past their deadline; other verify steps running */
    char *journal_error;         /* why the last commit failed, or NULL */

    /* memory.c */
    Timer trim;
    int64_t quiet_at; /* when to trim, unless more work comes */
    unsigned churn;   /* how much has been done since memory was last given back */

    /* refresh.c */
    unsigned refreshing; /* refreshes under way */

    /* admit.c */
    GQueue reloads;        /* of Request; the first is under way */
    json_t *config_errors; /* why the last reload was refused, or NULL */
    bool loaded;           /* every source of desired state has been read */

    GQueue waiters, attempts;
    bool stopping, finished; /* `finished` ends the main loop */
    Timer stop_timer;        /* ends the wait for running steps, when stopping */
    ExitStatus status;
} Daemon;

/* Locks the folders, opens the journal and starts to read the configuration. */
bool daemon_start(Daemon *daemon, const char *const *driver_dirs, GError **error);

/* Called after the first reading of the configuration, whether or not it was accepted. */
void daemon_loaded(Daemon *daemon);

/* Called whenever the engine has done all that it can for now. */
void daemon_on_idle(Daemon *daemon);

/* Starts no more steps, and gives running ones 2 s to finish. Nothing is unmounted. */
void daemon_stop(Daemon *daemon);

/* Frees the daemon's parts. False if a worker is still busy: the caller must then use _exit. */
bool daemon_close(Daemon *daemon);
