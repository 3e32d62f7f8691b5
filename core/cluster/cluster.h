/* SPDX-License-Identifier: MIT */
/*
 * This node's part in a cluster. docs/cluster.md has the design. Where there is no cluster,
 * `daemon->cluster` is NULL, and each of these does nothing.
 */
#pragma once

#include "daemon/daemon.h"
#include "model/change.h"

/* Joins, leaves or joins anew, as the configuration now says. */
void cluster_configure(Daemon *daemon);
void cluster_stop(Daemon *daemon);

/* Refuses a change of the configuration that would strand a volume. It may add edits. */
void cluster_vet(const Daemon *daemon, Change *change, Problems *problems);

/* Whether the catalog names a cluster whose objects have not been read from etcd yet. */
bool cluster_is_unread(const Daemon *daemon);

/* The engine's turn: the first before it plans, the second for each step, the third at its end. */
void cluster_review(Daemon *daemon);
bool cluster_takes_step(Daemon *daemon, Step *step);
void cluster_act(Daemon *daemon);

/* A change to the cluster's objects that a client asks for. Embed it. */
typedef struct Proposal Proposal;
struct Proposal {
    /* Makes the change in a catalog that is up to date, or answers and gives NULL. May repeat. */
    Change *(*draft)(Proposal *proposal);
    /* Either the catalog has the change, or there is a `failure`. */
    void (*concluded)(Proposal *proposal, const Change *change, const char *failure);
    int64_t patient_until;
};

void cluster_propose(Daemon *daemon, Proposal *proposal);

/* With NULL, for every volume. */
void cluster_retry(Daemon *daemon, const char *volume);

void cluster_retire_node(Daemon *daemon, Request *request);

/* Why this node takes no part just now; NULL if it does. */
const char *cluster_trouble(const Daemon *daemon);

/* Whether it is still joining, or expects an answer from etcd, a driver or the controller. */
bool cluster_is_busy(const Daemon *daemon);
