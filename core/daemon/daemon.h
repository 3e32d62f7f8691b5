/* SPDX-License-Identifier: MIT */
/* The process: it puts the parts together, and takes them apart again. */
#pragma once

#include "api/server.h"
#include "base/timer.h"
#include "engine/engine.h"

/* The caller fills in the paths and `once` of `setup`, and leaves the rest zero. */
typedef struct Daemon {
    EngineSetup setup;
    Server *server;
    ServerHooks hooks;
    Timer stop_timer; /* ends the wait for running steps */
    bool finished;    /* the main loop is to end */
    ExitStatus status;
} Daemon;

/* Locks the folders, opens the journal and starts to read the configuration. */
bool daemon_start(Daemon *daemon, const char *const *driver_dirs, GError **error);

/* Starts no more steps, and gives running ones 2 s to finish. Nothing is unmounted. */
void daemon_stop(Daemon *daemon);

/* Frees the daemon's parts. False if a worker is still busy: the caller must then use _exit. */
bool daemon_close(Daemon *daemon);
