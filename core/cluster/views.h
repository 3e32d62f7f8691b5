/* SPDX-License-Identifier: MIT */
/* The cluster as clients see it, and what they wait for in it. Each needs `daemon->cluster`. */
#pragma once

#include "daemon/daemon.h"

/* Each adds the views of those called `name`, or of all if it is NULL. */
void cluster_list_nodes(const Daemon *daemon, const char *name, GPtrArray *views);
void cluster_list_attachments(const Daemon *daemon, const char *name, GPtrArray *views);

/* Of a workload that is another node's. */
json_t *cluster_view_workload(const Daemon *daemon, const Spec *workload);

/* For `status`: { name, controller, online }. Lines are added to `problems`. */
json_t *cluster_view(const Daemon *daemon, GPtrArray *problems);

/* What is still to happen on other nodes, or NULL. These two need no cluster. */
char *cluster_awaits_workload(const Daemon *daemon, const char *name);
char *cluster_awaits_volume(const Daemon *daemon, const char *name);
