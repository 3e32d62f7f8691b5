/* SPDX-License-Identifier: MIT */
/* What is wrong anywhere in the cluster, as problems of `status` and as metrics. */
#include "api/alarms.h"

#include "cluster/views.h"

#include <string.h>

static const char *text_of(const json_t *alarm, const char *key)
{
    return get_text(alarm, key) != NULL ? get_text(alarm, key) : "";
}

static json_t *problem_new(const char *kind, const char *name, json_t *message)
{
    return json_pack("{ss ss? so?}", "kind", kind, "name", name, "message", message);
}

void alarms_add_problems(const Server *server, GPtrArray *problems)
{
    const json_t *alarms = server->cluster != NULL ? cluster_alarms(server->cluster) : NULL;
    const json_t *stuck = json_object_get(alarms, "stuck");
    uint64_t count = get_number(alarms, "stuck_count");

    FOR_EACH_JSON(alarm, json_object_get(alarms, "gone")) {
        const char *node = text_of(alarm, "node");
        uint64_t workloads = get_number(alarm, "workloads");
        bool is_member = cluster_node_state(server->cluster, node) != NODE_UNKNOWN;

        g_ptr_array_add(problems,
                        problem_new("node", node,
                                    json_sprintf("it is %s, and has %" G_GUINT64_FORMAT
                                                 " workload%s; %s it, or run `berthctl node "
                                                 "evacuate %s --to NODE`",
                                                 is_member ? "gone" : "not in the cluster",
                                                 workloads, workloads == 1 ? "" : "s",
                                                 is_member ? "start" : "add", node)));
    }
    /* This node's own troubles are in its status already, and are fresher there. */
    FOR_EACH_JSON(alarm, stuck) {
        if (strcmp(text_of(alarm, "node"), world_node_name(server->world)) != 0)
            g_ptr_array_add(problems,
                            problem_new("volume", text_of(alarm, "volume"),
                                        json_sprintf("on node \"%s\": %s", text_of(alarm, "node"),
                                                     text_of(alarm, "cause"))));
    }
    if (count > json_array_size(stuck))
        g_ptr_array_add(
            problems, problem_new("cluster", NULL,
                                  json_sprintf("%" G_GUINT64_FORMAT " more volumes are stuck; see "
                                               "`berthctl get workloads --cluster`",
                                               count - json_array_size(stuck))));
}

void alarms_write_metrics(const Server *server, Page *page)
{
    const Cluster *cluster = server->cluster;
    const json_t *alarms = cluster != NULL ? cluster_alarms(cluster) : NULL;
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_t) view = cluster != NULL ? cluster_view(cluster, problems) : NULL;

    page_begin(page, "berth_cluster_online", "gauge", "1 if this node takes part in its cluster.");
    if (cluster != NULL)
        page_add(page, NULL, get_flag(view, "online"));

    page_begin(page, "berth_cluster_nodes", "gauge", "The cluster's nodes, by state.");
    if (get_flag(view, "online")) {
        uint64_t ready = get_number(view, "nodes_ready");

        page_add(page, LABELS("state", "ready"), ready);
        page_add(page, LABELS("state", "gone"), MAX(get_number(view, "nodes"), ready) - ready);
    }

    page_begin(page, "berth_cluster_stranded_workloads", "gauge",
               "The workloads of a node that is gone, or is not in the cluster.");
    FOR_EACH_JSON(alarm, json_object_get(alarms, "gone"))
        page_add(page, LABELS("node", text_of(alarm, "node")), get_number(alarm, "workloads"));

    page_begin(page, "berth_cluster_volume_stuck", "gauge",
               "1 for each of the first 200 volumes that are stuck on a node.");
    FOR_EACH_JSON(alarm, json_object_get(alarms, "stuck"))
        page_add(page, LABELS("volume", text_of(alarm, "volume"), "node", text_of(alarm, "node")),
                 1);

    page_begin(page, "berth_cluster_stuck_volumes", "gauge",
               "How often a volume of the cluster is stuck on a node.");
    if (get_flag(view, "online"))
        page_add(page, NULL, get_number(alarms, "stuck_count"));
}
