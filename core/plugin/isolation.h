/* SPDX-License-Identifier: MIT */
/*
 * A driver in a supervised process of its own. A thread starts the process, keeps the events in
 * step, and starts it again, with back-off, when it ends. Safe for any thread.
 */
#pragma once

#include "plugin/call.h"

typedef struct Isolation Isolation;

/* The state of an Isolation, for display. */
typedef struct IsolationState {
    bool on;
    bool forced;  /* because it crashed the daemon */
    int pid;      /* 0 while there is no process that answers */
    int debugger; /* the one that is attached to that process; or 0 */
    char *error;  /* why there is none; NULL if all is well, or it is starting */
    char *fault;  /* how an earlier process broke the protocol, if that was lately; or NULL */
    unsigned restarts;
} IsolationState;

void isolation_state_clear(IsolationState *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IsolationState, isolation_state_clear)

/* No process runs until it is switched on. A `forced` one is on and stays on, as does a program. */
Isolation *isolation_new(const char *name, const char *file, const char *run_dir, bool forced);
void isolation_free(Isolation *isolation);

/*
 * Runs a program apart from any daemon, with its sockets in a temporary folder, and gives a new
 * reference to its description. NULL if it has given none after `limit_ms`.
 */
Isolation *isolation_try(const char *file, int64_t limit_ms, json_t **description, GError **error);

/* Where those temporary folders go, if not in $TMPDIR. Call it before there are threads. */
void isolation_use_scratch(const char *folder);

/* `check` is called before each start of a process, and can forbid it. */
typedef bool IsolationCheck(Driver *driver, GError **error);
void isolation_check_starts(Isolation *isolation, IsolationCheck *check, Driver *driver);

/* Whether the driver's calls go to the process. Switching it off lets those under way finish. */
void isolation_set(Isolation *isolation, bool on);
bool isolation_is_on(Isolation *isolation);
IsolationState isolation_state(Isolation *isolation);

/* Waits briefly for a process, and goes on as link_ask does. */
json_t *isolation_ask(Isolation *isolation, Call *call, json_t *request, Outcome *outcome,
                      GError **error);

/* Forwards OP_NOTIFY_UP or OP_NOTIFY_DOWN. While off, it only notes them for when it is on. */
void isolation_notify(Isolation *isolation, const Call *call);

/* Waits while a process is starting, however slow that is. */
void isolation_await_start(Isolation *isolation);

/* Waits up to 5 s for the calls under way, replaces the process, and waits for the new one. */
bool isolation_restart(Isolation *isolation, GError **error);

/* `callback` is called, on any thread, when a process has ended, or is back (`good`). */
void isolation_on_news(void (*callback)(const char *driver, bool good, const char *message));

/* Passes other news of the driver to that callback. */
void isolation_announce(const Isolation *isolation, bool good, const char *message);
