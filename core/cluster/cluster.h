/* SPDX-License-Identifier: MIT */
/*
 * This node's part in a cluster, as the daemon sees it. docs/cluster.md has the design. Outside a
 * cluster `daemon->cluster` is NULL, and all of these are still safe to call.
 */
#pragma once

#include "daemon/daemon.h"
#include "model/change.h"

/* Joins, leaves or rejoins the cluster, as the configuration now says. */
void cluster_configure(Daemon *daemon);
void cluster_stop(Daemon *daemon);

/*
 * Adds a problem if a change of the configuration would strand a volume. If the node leaves its
 * cluster, this adds the edits that remove the cluster's objects.
 */
void cluster_vet(const Daemon *daemon, Change *change, Problems *problems);

/* Whether the catalog names a cluster whose objects have not been read from etcd yet. */
bool cluster_is_unread(const Daemon *daemon);

/*
 * The engine calls these in each turn: cluster_review before it plans, cluster_takes_step for each
 * step, and cluster_act at the end. If cluster_takes_step returns true, the cluster holds the step
 * back, and passes it to engine_launch later.
 */
void cluster_review(Daemon *daemon);
bool cluster_takes_step(Daemon *daemon, Step *step);
void cluster_act(Daemon *daemon);

/* A change to the cluster's objects that a client asks for. Embed it. */
typedef struct Proposal Proposal;
struct Proposal {
    /*
     * Makes the change in the catalog, which is up to date, or answers the client and returns NULL.
     * It is called again if another node writes first.
     */
    Change *(*draft)(Proposal *proposal);
    /* `failure` is NULL if the catalog has the change. Not called if `draft` returned NULL. */
    void (*concluded)(Proposal *proposal, const Change *change, const char *failure);
    int64_t deadline; /* set by cluster_propose: when to stop waiting for etcd */
};

/* Queues the proposal, which must live until it is answered. That may be before this returns. */
void cluster_propose(Daemon *daemon, Proposal *proposal);

/* Skips the back-off of the volume's attach or detach; with NULL, of every volume's. */
void cluster_retry(Daemon *daemon, const char *volume);

/* Serves `berthctl node out-of-service`, and answers the request. */
void cluster_retire_node(Daemon *daemon, Request *request);

/* Why this node takes no part just now; NULL if it does. */
const char *cluster_trouble(const Daemon *daemon);

/* Whether the node is still joining, or waits for etcd, a driver or the controller. */
bool cluster_is_busy(const Daemon *daemon);
