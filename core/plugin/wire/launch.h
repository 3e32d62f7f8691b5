/* SPDX-License-Identifier: MIT */
/* The process of an isolated driver: its start, its sockets' folder, and its end. */
#pragma once

#include "plugin/wire/peer.h"

#include <sys/types.h>

/* A process, and the sockets on which Berth listens for it. */
typedef struct Launch {
    char *file;
    pid_t pid;
    int handle; /* a pidfd */
    int folder;
    int listeners[SOCKET_COUNT];
} Launch;

/* Call launch_clear even after a failure. The kernel kills the process when this thread ends. */
bool launch_start(Launch *launch, const char *file, const char *folder, GError **error);

/* Closes and removes the sockets. Only `handle` stays, until launch_clear. */
void launch_stop_listening(Launch *launch);
void launch_clear(Launch *launch);

bool launch_has_ended(const Launch *launch);
void launch_kill(const Launch *launch);

/* Kills and reaps the process, and says how it ended, for g_free. */
char *launch_reap(const Launch *launch);

/* The debugger that is attached to the process; 0 if there is none. */
pid_t launch_find_debugger(pid_t pid);

/* In the new process: waits for its predecessor's end, and runs the driver. It does not return. */
G_GNUC_NORETURN void launch_become_driver(const char *file, const char *folder,
                                          const char *sockets);
