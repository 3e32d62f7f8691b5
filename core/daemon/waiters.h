/* SPDX-License-Identifier: MIT */
/* Requests whose replies wait for goals. The engine's turn that meets the last one answers. */
#pragma once

#include "daemon/goals.h"

enum { WAITER_LIMIT = 4096 };

/* Builds the reply and sends it. */
typedef void (*Answer)(Daemon *daemon, Request *request);

/*
 * Replies with success once the goals are met, or with a time-out. With `fresh`, pending changes of
 * the mount table are scanned first. Each waiters_add function takes over the request and the
 * goals.
 */
void waiters_add(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms, bool fresh);

/* What became of a request's work when its wait ended early. */
typedef struct Withdrawal {
    const char *outcome; /* static; a line for the reply */
    bool cancelled;      /* nothing is left to wait for */
} Withdrawal;

/* Cancels the request's work, if it has not begun. */
typedef Withdrawal (*Withdraw)(Daemon *daemon, const Request *request);

/* For work that must not start later: a time-out, a hang-up or a refusal calls `withdraw`. */
void waiters_add_revocable(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms,
                           Withdraw withdraw);

/* For a query: calls `answer` when the goals are met or the time is up. */
void waiters_add_query(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms,
                       Answer answer);

/* Answers each waiter that is done or has expired. Called after each engine turn. */
void waiters_check(Daemon *daemon);
/* Frees them all without replying, at shutdown. */
void waiters_drop_all(Daemon *daemon);
