/* SPDX-License-Identifier: MIT */
/*
 * Requests that must end in yes or no. A wait goes on through failures and cancels nothing; an
 * attempt ends at the first failure, and can then take back what it asked for.
 */
#pragma once

#include "daemon/daemon.h"
#include "model/change.h"

typedef struct Attempt Attempt;

/* Embed it, and set both functions. */
struct Attempt {
    /* Called after each turn. True once it has answered or freed the request; so it must if
     * expired. */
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

void attempts_check(Daemon *daemon);
void attempts_drop_all(Daemon *daemon);

/* Has a change that was just made to the catalog checked and journalled; if not, it is undone. */
bool attempt_change(Daemon *daemon, Change *change, GError **error);

/* Whether a step has failed since the last volume_retry. */
bool failure_is_fresh(const Failure *failure);

/* A failed reply's errors, in one line. */
char *reply_errors(const json_t *reply);
