/* SPDX-License-Identifier: MIT */
/*
 * This node's part in a cluster; docs/cluster.md has the design. Outside a cluster the Cluster is
 * NULL, which every function here accepts, but cluster_propose and those that conclude.
 */
#pragma once

#include "engine/engine.h"

typedef struct Cluster Cluster;

/* Joins, leaves or rejoins the cluster, as the configuration now says, and gives the result. */
Cluster *cluster_configure(Cluster *cluster, Engine *engine);
void cluster_free(Cluster *cluster);

/*
 * Adds a problem if a change of the configuration would strand a volume. If the node leaves its
 * cluster, this adds the edits that remove the cluster's objects.
 */
void cluster_vet(const Cluster *cluster, const World *world, Change *change, Problems *problems);

/* Whether the catalog names a cluster whose objects it may not have all of. */
bool cluster_is_unread(const Cluster *cluster, const World *world);

/*
 * The engine's hooks call these: cluster_review before it plans, cluster_takes_step for each
 * step, and cluster_act at the end. If cluster_takes_step returns true, the cluster holds the step
 * back, and passes it to engine_launch later.
 */
void cluster_review(Cluster *cluster);
bool cluster_takes_step(Cluster *cluster, Step *step);
void cluster_act(Cluster *cluster);

/*
 * A node at rest has only the cluster's objects that its workloads need. cluster_widen has it read
 * all, and follow them for some seconds.
 */
void cluster_widen(Cluster *cluster);
bool cluster_is_whole(const Cluster *cluster);

/* Whether `cluster upgrade` has nothing to do. The view must be whole. */
bool cluster_is_upgraded(const Cluster *cluster);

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
    int64_t since; /* set by cluster_propose */
    bool upgrades; /* it also brings the keys to the present format */
};

/* Queues the proposal, which must live until it is answered. That may be before this returns. */
void cluster_propose(Cluster *cluster, Proposal *proposal);

typedef enum ForwardResult { FORWARD_ANSWERED, FORWARD_NOT_TAKEN, FORWARD_UNKNOWN } ForwardResult;

/* A request that is on its way to the controller. Embed it. */
typedef struct Forward Forward;
struct Forward {
    void (*ended)(Forward *forward, ForwardResult result, json_t *reply); /* which it borrows */
};

/* False if this node is not at rest, or the request is large. The cluster must not be NULL. */
bool cluster_forward(Cluster *cluster, json_t *request, Forward *forward);

/* At the controller: the next request, and a ticket for its answer, both new; or NULL. */
json_t *cluster_take_forwarded(Cluster *cluster, char **ticket);
void cluster_answer_forwarded(Cluster *cluster, const char *ticket, json_t *reply);

/* Skips the back-off of the volume's attach or detach; with NULL, of every volume's. */
void cluster_retry(Cluster *cluster, const char *volume);

/* Receives the outcome of the next three, unless they fail at once. `failure` is NULL on success.
 */
typedef void Concluded(gpointer data, const char *failure);

/* The first declares a node out of service, and the second forgets one. */
bool cluster_retire_node(Cluster *cluster, const char *name, Concluded *concluded, gpointer data,
                         GError **error);
bool cluster_remove_node(Cluster *cluster, const char *name, Concluded *concluded, gpointer data,
                         GError **error);

/* Ends a halt. With `forced`, the admin vouches for the nodes that have not been heard from. */
bool cluster_resume(Cluster *cluster, bool forced, Concluded *concluded, gpointer data,
                    GError **error);

/* Why this node takes no part just now; NULL if it does. */
const char *cluster_trouble(const Cluster *cluster);

/* Whether that is more than its being about to join. */
bool cluster_is_away(const Cluster *cluster);

/* Whether the node is still joining, or waits for etcd, a driver or the controller. */
bool cluster_is_busy(const Cluster *cluster);
