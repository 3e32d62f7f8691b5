/* SPDX-License-Identifier: MIT */
/*
 * The agent is the child process that runs the driver. The suite itself never loads the driver, so
 * it survives a crash or a hang, and can start a process that remembers nothing. Each request and
 * each reply is one JSON message.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <sys/types.h>

/* The suite's handle on the agent. */
typedef struct Agent {
    const char *file;  /* the driver's shared object or program */
    uint64_t limit_ms; /* for one call */
    pid_t pid;         /* 0 while there is none; the next request starts one */
    pid_t program;     /* the process of a driver that is a program; else 0 */
    int socket;
    bool starts_daemons; /* a program of the driver's has long outlived an agent */
} Agent;

/*
 * Sends a request, and returns the reply, which the caller frees; NULL if the driver crashed or
 * hung. `what` names the request in messages.
 */
json_t *agent_ask(Agent *agent, const json_t *request, const char *what, GError **error);

/* Kills the agent, if one runs, as a crash would. */
void agent_stop(Agent *agent);

/* Counts the open descriptors of the process that has the driver's code. */
bool agent_count_descriptors(const Agent *agent, unsigned *count, GError **error);

/*
 * The parts of agent_ask(), for trace.c. agent_start() does nothing if an agent runs. The deadline
 * is in monotonic microseconds. The two reports set `error` and return false.
 */
bool agent_start(Agent *agent, GError **error);
bool agent_send(const Agent *agent, const json_t *request, GError **error);
int64_t agent_deadline(const Agent *agent, const json_t *request);
bool agent_report_end(int status, const char *what, GError **error);
bool agent_report_hang(const Agent *agent, const char *what, GError **error);

/* Both processes use these. They return false or NULL if the other has gone. */
bool message_send(int socket, const json_t *message);
json_t *message_receive(int socket);

/* serve.c: the agent's main loop, which loads the driver and answers requests. */
_Noreturn void agent_serve(const char *file, int socket);

/*
 * trace.c: kills the agent just before the `point`th system call of the request that could change
 * anything. If it has fewer, `finished` is set, and the agent is killed with its answer unread.
 */
bool agent_kill_during(Agent *agent, const json_t *request, unsigned point, const char *what,
                       bool *finished, GError **error);
