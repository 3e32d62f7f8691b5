/* SPDX-License-Identifier: MIT */
/* The commands about a cluster's nodes: evacuate, out-of-service, remove-node and resume. */
#include "api/admission.h"

#include "base/each.h"
#include "base/text.h"
#include "cluster/views.h"

#include <string.h>

static bool refuse_alone(const Server *server, Request *request)
{
    if (server->cluster == NULL)
        request_fail(request, "refused", "this node is in no cluster");
    return server->cluster == NULL;
}

static void answer(gpointer request, const char *failure)
{
    if (failure != NULL)
        request_fail(request, "failed", "%s", failure);
    else
        request_succeed(request);
}

/* A new array of the cluster's workloads on that node, in the order of their names. */
static GPtrArray *workloads_on(const Catalog *catalog, const char *node)
{
    GPtrArray *placed = g_ptr_array_new();

    FOR_EACH(Spec, workload, catalog_lookup(catalog, INDEX_NODE, node))
        g_ptr_array_add(placed, workload);
    g_ptr_array_sort(placed, spec_order);
    return placed;
}

/* Why the workloads cannot go there, or NULL. */
static const char *find_obstacle(const Cluster *cluster, const char *from, const char *to)
{
    static const char *const obstacles[] = {
        [NODE_UNKNOWN] = "no such node has joined; see `berthctl get nodes`",
        [NODE_GONE] = "that node is gone",
        [NODE_DRAINED] = "that node is drained; run `berthctl drain --undo` there first",
        [NODE_LIVE] = NULL,
    };

    return strcmp(from, to) == 0 ? "that is the same node"
                                 : obstacles[cluster_node_state(cluster, to)];
}

/* Whether a workload of the cluster's mounts the volume, on whichever node. */
static bool has_shared_user(const Catalog *catalog, const char *volume)
{
    const Spec *claim = catalog_claim_of(catalog, volume);
    const char *const sources[] = {volume, claim != NULL ? claim->name : volume};

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        FOR_EACH(const Spec, user, catalog_lookup(catalog, INDEX_USERS, sources[i])) {
            if (user->kind == KIND_WORKLOAD && spec_is_shared(user))
                return true;
        }
    }
    return false;
}

static void warn_of_own_workloads(const Admission *admission, const char *node)
{
    const Server *server = admission->server;
    g_autoptr(GPtrArray) volumes = cluster_volumes_in_use(server->cluster, node);

    FOR_EACH(const char, volume, volumes) {
        if (!has_shared_user(server->world->catalog, volume))
            problems_add(admission->problems, SEVERITY_WARNING, (Place){0},
                         "node \"%s\" keeps volume \"%s\", for no workload of the cluster's; "
                         "`berthctl drain` there takes it down",
                         node, volume);
    }
}

static void move_workloads(Admission *admission, Change *change)
{
    const Cluster *cluster = admission->server->cluster;
    const char *from = get_text(admission->request->fields, "name");
    const char *to = get_text(admission->request->fields, "to");
    const char *obstacle = find_obstacle(cluster, from, to);
    g_autoptr(GPtrArray) workloads = workloads_on(change->catalog, from);

    if (obstacle != NULL)
        problems_add(admission->problems, SEVERITY_REFUSAL, (Place){0},
                     "cannot evacuate node \"%s\" to \"%s\": %s", from, to, obstacle);
    else if (workloads->len == 0 && cluster_node_state(cluster, from) == NODE_UNKNOWN)
        problems_add(admission->problems, SEVERITY_REFUSAL, (Place){0},
                     "there is no node \"%s\"; see `berthctl get nodes`", from);
    else
        warn_of_own_workloads(admission, from);
    FOR_EACH(const Spec, workload, obstacle == NULL ? workloads : NULL) {
        g_autoptr(Spec) moved = spec_copy(workload);

        text_set(&moved->as.workload.node, to);
        change_put(change, moved);
    }
}

void command_evacuate(Server *server, Request *request)
{
    if (refuse_alone(server, request))
        return;
    request->owner = OWNER_CLUSTER;
    admit_edit(server, request, NULL, move_workloads);
}

void command_out_of_service(Server *server, Request *request)
{
    g_autoptr(GError) error = NULL;

    if (!refuse_alone(server, request) &&
        !cluster_retire_node(server->cluster, get_text(request->fields, "name"), answer, request,
                             &error))
        request_refuse(request, error);
}

void command_remove_node(Server *server, Request *request)
{
    const char *name = get_text(request->fields, "name");
    g_autoptr(GPtrArray) workloads = workloads_on(server->world->catalog, name);
    g_autoptr(GError) error = NULL;

    if (refuse_alone(server, request))
        return;
    if (!cluster_remove_node(server->cluster, name, answer, request, &error))
        request_refuse(request, error);
    else if (workloads->len > 0)
        request_warn(
            request,
            json_sprintf("%u %s node \"%s\"; `berthctl node evacuate %s --to NODE` moves %s",
                         workloads->len,
                         workloads->len == 1 ? "workload still names" : "workloads still name",
                         name, name, workloads->len == 1 ? "it" : "them"));
}

void command_resume(Server *server, Request *request)
{
    g_autoptr(GError) error = NULL;

    if (!refuse_alone(server, request) &&
        !cluster_resume(server->cluster, request_has(request, "force"), answer, request, &error))
        request_refuse(request, error);
}
