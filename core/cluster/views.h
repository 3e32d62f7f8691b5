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

/* What is still to happen on other nodes, for g_free; NULL if nothing. */
char *cluster_awaits_workload(const Cluster *cluster, const char *name);
char *cluster_awaits_volume(const Cluster *cluster, const char *name);
