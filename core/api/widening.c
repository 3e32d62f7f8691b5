/* SPDX-License-Identifier: MIT */
/*
 * A cluster's node at rest has only the objects that it needs. So a request that may be about any
 * others waits here until the node has read them all.
 */
#include "api/waiters.h"

#include "base/text.h"

#include <string.h>

/* After so long, the request is served with what the node has. */
enum { WIDENING_MS = 30000 };

typedef struct Widening {
    Waiter waiter;
    Handler *next;
} Widening;

/* For a query, this node's copy of a cluster's object will do. A change is checked against all. */
static bool is_here(const Server *server, const char *name, bool query)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        const Spec *spec = catalog_find(server->world->catalog, kind, name);

        if (spec != NULL && (query || !spec_is_shared(spec)))
            return true;
    }
    return false;
}

/* Whether the request names objects, and this node has them all. */
static bool names_only_local(const Server *server, const Request *request, bool query)
{
    static const char *const fields[] = {"name",  "volume",    "workload",
                                         "names", "workloads", "claims"};
    bool any = false;

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const json_t *value = json_object_get(request->fields, fields[i]);

        if (json_is_string(value) && !is_here(server, json_string_value(value), query))
            return false;
        FOR_EACH_JSON(name, value) {
            if (!is_here(server, json_string_value(name), query))
                return false;
        }
        any = any || json_is_string(value) || json_array_size(value) > 0;
    }
    return any;
}

/* These commands name a node, which a volume of this node's may be named after. */
static bool names_objects(const Request *request)
{
    static const char *const about_nodes[] = {"evacuate", "out-of-service", "remove-node", NULL};

    return name_index(about_nodes, get_text(request->fields, "command")) < 0;
}

static bool needs_whole_view(const Server *server, const Request *request, bool query)
{
    const char *kind = get_text(request->fields, "kind");
    Kind stored = kind_named(kind);

    if (request_has(request, "cluster") || !names_objects(request) ||
        request_has(request, "scope") || g_strcmp0(kind, "node") == 0 ||
        g_strcmp0(kind, "attachment") == 0)
        return true;
    if (kind != NULL && (stored == KIND_COUNT || !kind_info(stored)->shareable))
        return false;
    /* A bare `wait` or `trim` is for this node's own work. */
    if (name_index((const char *const[]){"wait", "trim", NULL},
                   get_text(request->fields, "command")) >= 0 &&
        !request_has(request, "workloads") && !request_has(request, "claims") &&
        json_array_size(json_object_get(request->fields, "names")) == 0)
        return false;
    return !names_only_local(server, request, query);
}

static bool is_over(const Cluster *cluster)
{
    return cluster_is_whole(cluster) || cluster_is_away(cluster);
}

static bool advance(Waiter *waiter)
{
    if (!waiter->expired && !is_over(waiter->server->cluster))
        return false;
    ((Widening *)waiter)->next(waiter->server, waiter->request);
    return true;
}

static void widening_free(Waiter *waiter)
{
    g_free(waiter);
}

void widen_for(Server *server, Request *request, bool query, Handler *next)
{
    bool needed = server->cluster != NULL && needs_whole_view(server, request, query);

    request->whole_view = needed;
    if (needed)
        cluster_widen(server->cluster);
    if (!needed || is_over(server->cluster)) {
        next(server, request);
        return;
    }

    Widening *widening = g_new(Widening, 1);
    *widening = (Widening){.waiter.advance = advance, .waiter.free = widening_free, .next = next};
    waiters_add(server, &widening->waiter, request, WIDENING_MS);
}

void widen_for_waiters(const Server *server)
{
    FOR_EACH_LINK(const Waiter, waiter, &server->waiters) {
        if (waiter->request != NULL && waiter->request->whole_view) {
            cluster_widen(server->cluster);
            return;
        }
    }
}
