/* SPDX-License-Identifier: MIT */
/* Requests whose replies wait for goals. The engine's turn that meets the last one answers. */
#pragma once

#include "daemon/goals.h"

enum { WAITER_LIMIT = 4096 };

/* Builds the reply and sends it. */
typedef void (*Answer)(Daemon *daemon, Request *request);

/* Both take over the request and the goals. With `fresh`, changes of the mount table come first. */
void waiters_add(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms, bool fresh);

/* What became of a request's work when its wait ended early. */
typedef struct Withdrawal {
    const char *outcome; /* static; a line for the reply */
    bool cancelled;      /* nothing is left to wait for */
} Withdrawal;

typedef Withdrawal (*Withdraw)(Daemon *daemon, const Request *request);

/* For work that must not start later: a time-out, a hang-up or a refusal calls `withdraw`. */
void waiters_add_revocable(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms,
                           Withdraw withdraw);

/* For a question: it is answered when the goals are met or the time is up, with what is known. */
void waiters_add_question(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms,
                          Answer answer);

void waiters_check(Daemon *daemon);
void waiters_drop_all(Daemon *daemon);
