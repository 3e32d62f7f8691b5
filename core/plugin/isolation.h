/* SPDX-License-Identifier: MIT */
/*
 * A driver in a supervised process of its own. A thread of the daemon starts the process, keeps
 * the events in step, and starts it again, with back-off, when it ends. Safe for any thread.
 */
#pragma once

#include "plugin/call.h"

typedef struct Isolation Isolation;

/* The state of an Isolation, for display. */
typedef struct IsolationState {
    bool on;
    bool forced; /* because it crashed the daemon */
    int pid;     /* 0 while there is no process that answers */
    char *error; /* why there is none, for g_free; NULL if all is well, or it is starting */
    unsigned restarts;
} IsolationState;

/* No process runs until it is switched on. A `forced` one is on, and stays on. */
Isolation *isolation_new(const char *name, const char *file, const char *run_dir, bool forced);
void isolation_free(Isolation *isolation);

/* Whether the driver's calls go to the process. Switching it off lets those under way finish. */
void isolation_set(Isolation *isolation, bool on);
bool isolation_is_on(Isolation *isolation);
IsolationState isolation_state(Isolation *isolation);

/* A call that is not answered by its deadline gets the process killed, and is uncertain. */
bool isolation_call(Isolation *isolation, Call *call);

/* Forwards OP_NOTIFY_UP or OP_NOTIFY_DOWN. While off, it only notes them for when it is on. */
void isolation_notify(Isolation *isolation, const Call *call);

/* Waits up to 5 s for the calls under way, replaces the process, and waits for the new one. */
bool isolation_restart(Isolation *isolation, GError **error);

/* `callback` is called, on any thread, when a process has ended, or is back (`good`). */
void isolation_on_news(void (*callback)(const char *driver, bool good, const char *message));
