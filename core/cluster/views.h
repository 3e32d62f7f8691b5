/* SPDX-License-Identifier: MIT */
/* The cluster as clients see it. None of these accepts a NULL Cluster. */
#pragma once

#include "cluster/cluster.h"

/* Each adds to `views` a new JSON object for each match of `name`, or for all if it is NULL. */
void cluster_list_nodes(const Cluster *cluster, const char *name, GPtrArray *views);
void cluster_list_attachments(const Cluster *cluster, const char *name, GPtrArray *views);

/*
 * A new view of another node's workload, from that node's report, or else saying why there is none.
 */
json_t *cluster_view_workload(const Cluster *cluster, const Spec *workload);

/* A new summary for `status`. Lines are added to `problems`, which owns them. */
json_t *cluster_view(const Cluster *cluster, GPtrArray *problems);

/*
 * Adds `nodes`, those that use the volume, to its view or its claim's, and puts in the state that
 * they report; of several, one that has trouble. `volume` is NULL for a pending claim.
 */
void cluster_complete_view(const Cluster *cluster, const char *volume, json_t *view);

/* A node that has the volume in use, unless this one is among them; else NULL. */
const char *cluster_other_user(const Cluster *cluster, const char *volume);

/* A new, sorted array that borrows the names of the volumes that the node has in use. */
GPtrArray *cluster_volumes_in_use(const Cluster *cluster, const char *node);

/* The size that the volume's record has for it; 0 if no node has mounted it yet. */
uint64_t cluster_actual_size(const Cluster *cluster, const char *volume);

/*
 * What is wrong anywhere in the cluster; NULL if nothing is known to be. It has `gone`, a list of
 * { node, workloads }; `stuck`, of { volume, node, cause }; and `stuck_count`, which may be more.
 */
const json_t *cluster_alarms(const Cluster *cluster);

typedef enum NodeState { NODE_UNKNOWN, NODE_GONE, NODE_DRAINED, NODE_LIVE } NodeState;

NodeState cluster_node_state(const Cluster *cluster, const char *name);

/* What is still to happen on other nodes, for g_free; NULL if nothing. */
char *cluster_awaits_workload(const Cluster *cluster, const char *name);
char *cluster_awaits_volume(const Cluster *cluster, const char *name);
