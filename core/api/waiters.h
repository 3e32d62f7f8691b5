/* SPDX-License-Identifier: MIT */
/* Requests that are answered later: by the engine's turn that ends their work, or at a time-out. */
#pragma once

#include "api/goals.h"
#include "base/timer.h"

enum { WAITER_LIMIT = 4096 };

/* Embed it, and set `advance` and `free`; waiters_add sets the rest. */
typedef struct Waiter Waiter;
struct Waiter {
    /*
     * Called after each turn. Returns true once it has answered or freed the request, which it must
     * do if `expired` is set. To outlive its request, it sets that to NULL and returns false.
     */
    bool (*advance)(Waiter *waiter);
    void (*free)(Waiter *waiter);
    Server *server;
    Request *request;
    bool expired;
    Timer timer;
    GList link;
};

/* Takes over the waiter and the request. If too many wait already, it refuses the request. */
void waiters_add(Server *server, Waiter *waiter, Request *request, uint64_t wait_ms);

/* Fails the request and returns true if waiters_add would refuse it. */
bool waiters_refuse(const Server *server, Request *request);

/* Whether a step has failed since the last retry, which ends a waiter that does not wait that out.
 */
static inline bool failure_is_fresh(const Failure *failure)
{
    return failure->message != NULL && failure->retry_at > clock_now();
}

/* The first such failure of the volume, or NULL. */
const Failure *volume_fresh_failure(const Volume *volume);

/* Advances each waiter, and frees those that have ended. */
void waiters_check(Server *server);

/* Frees them all without replying, at shutdown. */
void waiters_drop_all(Server *server);

/*
 * Replies with success once the goals are met, or with a time-out; a step that fails is waited out.
 * With `fresh`, pending changes of the mount table are scanned first. This function and the next
 * two take over the request and the goals.
 */
void wait_for_goals(Server *server, Request *request, GPtrArray *goals, uint64_t wait_ms,
                    bool fresh);

/* What became of a request's work when its wait ended early. */
typedef struct Withdrawal {
    const char *outcome; /* static; a line for the reply */
    bool cancelled;      /* nothing is left to wait for */
} Withdrawal;

/* Cancels the request's work, if it has not begun. */
typedef Withdrawal Withdraw(Server *server, const Request *request);

/* For work that must not start later: a time-out or a hang-up calls `withdraw`. */
void wait_or_withdraw(Server *server, Request *request, GPtrArray *goals, Withdraw *withdraw);

/* For a query: calls `answer` when the goals are met or the time is up. */
void wait_then_answer(Server *server, Request *request, GPtrArray *goals, uint64_t wait_ms,
                      Handler *answer);

/* The same, but it does not first scan the pending changes of the mount table. */
void wait_without_scan(Server *server, Request *request, GPtrArray *goals, uint64_t wait_ms,
                       Handler *answer);
