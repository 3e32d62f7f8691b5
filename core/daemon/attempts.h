/* SPDX-License-Identifier: MIT */
/*
 * Attempts: requests that must end in success or failure, such as a container's mount. A waiter
 * (waiters.h) outlasts failed steps; an attempt ends at the first, and may roll its change back.
 */
#pragma once

#include "daemon/daemon.h"
#include "model/change.h"

typedef struct Attempt Attempt;

/* Embed it, and set `advance` and `free`; attempts_add sets the rest. */
struct Attempt {
    /*
     * Called after each engine turn. Returns true once it has answered or freed the request, which
     * it must do if `expired` is set.
     */
    bool (*advance)(Attempt *attempt);
    void (*free)(Attempt *attempt);

    Daemon *daemon;
    Request *request;
    bool expired;
    Timer timer;
    GList link;
};

/* Fails after a damaged journal, when no step would be taken. */
bool attempts_are_possible(const Daemon *daemon, GError **error);

/* Takes over the attempt and the request. */
void attempts_add(Daemon *daemon, Attempt *attempt, Request *request, uint64_t wait_ms);

/* Advances each attempt, and frees those that have ended. */
void attempts_check(Daemon *daemon);
/* Frees them all without replying, at shutdown. */
void attempts_drop_all(Daemon *daemon);

/* Validates and journals a change that was just made to the catalog. On failure, undoes it. */
bool attempt_change(Daemon *daemon, Change *change, GError **error);

/* Whether a step has failed since the last volume_retry. */
bool failure_is_fresh(const Failure *failure);

/* A failed reply's errors, in one line. The caller frees it. */
char *reply_errors(const json_t *reply);
