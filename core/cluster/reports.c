/* SPDX-License-Identifier: MIT */
/*
 * Each node publishes the state of its cluster workloads, so that any node can show them and wait
 * for them. No decision about a volume depends on a report.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "engine/views.h"

#include <string.h>

enum { REPORTS_AT_A_TIME = 120 };

void reports_take(Cluster *cluster, const char *key, json_t *value)
{
    g_autofree char *workload = g_strndup(key, strcspn(key, "/"));
    const char *id = key + MIN(strlen(workload) + 1, strlen(key));
    json_t *reports = g_hash_table_lookup(cluster->reports, workload);

    if (reports == NULL) {
        reports = json_object();
        g_hash_table_insert(cluster->reports, g_strdup(workload), reports);
    }
    if (value != NULL)
        put_json(reports, id, json_incref(value));
    else if (json_object_del(reports, id) < 0 || json_object_size(reports) == 0)
        g_hash_table_remove(cluster->reports, workload);
    if (strcmp(id, cluster->id) == 0)
        engine_touch(cluster->engine, TOUCHED_WORKLOADS, workload);
}

uint64_t reports_revision(const Cluster *cluster, const char *node, const char *workload)
{
    g_autofree char *key = scope_has_inboxes(cluster)
                               ? inbox_object_key(node, KIND_WORKLOAD, workload)
                               : objects_key(KIND_WORKLOAD, workload);

    return session_revision(cluster->session, key);
}

json_t *reports_find(const Cluster *cluster, const Spec *workload)
{
    const json_t *node = g_hash_table_lookup(cluster->live_nodes, as_workload(workload)->node);
    const char *id = get_text(node, "id");
    json_t *report =
        id != NULL ? json_object_get(g_hash_table_lookup(cluster->reports, workload->name), id)
                   : NULL;

    /* A report that has come back with a backup says what was so then. */
    return session_is_open(cluster->session) && get_number(report, "base") == cluster->base &&
                   g_strcmp0(get_text(report, "boot"), get_text(node, "boot")) == 0 &&
                   get_number(report, "revision") ==
                       reports_revision(cluster, as_workload(workload)->node, workload->name)
               ? report
               : NULL;
}

json_t *reports_volume_state(const json_t *report, const char *volume)
{
    return volume != NULL ? json_object_get(json_object_get(report, "volumes"), volume) : NULL;
}

const char *reports_explain_state(const json_t *state)
{
    static const char *const keys[] = {"error", "pending_change", "health_message"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (get_text(state, keys[i]) != NULL)
            return get_text(state, keys[i]);
    }
    return NULL;
}

/* What only this node knows of the workload's volumes. Usage would be a write at every check. */
static json_t *volume_states(const Workload *workload)
{
    static const char *const keys[] = {"attach", "stage",          "in_use",
                                       "device", "actual_size",    "health",
                                       "error",  "health_message", "pending_change"};
    json_t *states = json_object();

    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        if (!volume_is_listed(mount->volume))
            continue;

        g_autoptr(json_t) view = view_volume(mount->volume);
        json_t *state = json_object();
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            put_json(state, keys[i], json_incref(json_object_get(view, keys[i])));
        put_json(states, mount->volume->name, state);
    }
    return states;
}

static char *report_key(const Cluster *cluster, const char *workload)
{
    return g_strconcat(scope_has_inboxes(cluster) ? cluster->inbox : "", KEYS_REPORTS, workload,
                       "/", cluster->id, NULL);
}

static json_t *make_report(const Cluster *cluster, const char *name)
{
    const World *world = cluster->world;
    const Workload *workload = world_find_workload(world, name);

    if (workload == NULL || workload->owner != OWNER_CLUSTER)
        return NULL;

    json_t *report = view_workload(world, workload);
    FOR_EACH_JSON(mount, json_object_get(report, "mounts"))
        put_json(mount, "retry_in_ms", NULL);
    put_json(report, "volumes", volume_states(workload));
    put_text(report, "boot", get_text(world->meta, "boot"));
    put_number(report, "revision", reports_revision(cluster, cluster->name, name));
    if (cluster->base != 0)
        put_number(report, "base", cluster->base);
    return report;
}

static void written(gpointer data, TxnResult result)
{
    Cluster *cluster = data;
    g_autoptr(GPtrArray) names = g_steal_pointer(&cluster->reporting);

    FOR_EACH(const char, name, result != TXN_DONE ? names : NULL)
        engine_touch(cluster->engine, TOUCHED_WORKLOADS, name);
}

/*
 * Records are written first, so that a client that sees a workload gone sees its volumes released.
 */
void reports_act(Cluster *cluster)
{
    if (!cluster->online || cluster->reporting != NULL || cluster->writes > 0 ||
        cluster->pending != NULL || cluster->inbox_unfinished)
        return;

    g_autoptr(GHashTable) touched = engine_take_touched(cluster->engine, TOUCHED_WORKLOADS);
    Txn *txn = NULL;
    FOR_EACH_VALUE(const char, name, touched) {
        const json_t *published =
            json_object_get(g_hash_table_lookup(cluster->reports, name), cluster->id);
        g_autofree char *key = report_key(cluster, name);

        if (txn != NULL && cluster->reporting->len == REPORTS_AT_A_TIME) {
            engine_touch(cluster->engine, TOUCHED_WORKLOADS, name);
            continue;
        }

        g_autoptr(json_t) report = make_report(cluster, name);
        if (report == published || json_equal(report, published))
            continue;
        if (txn == NULL) {
            txn = cluster_txn(cluster, false);
            scope_guard(cluster, txn);
            cluster->reporting = g_ptr_array_new_with_free_func(g_free);
        }
        txn_put(txn, key, g_steal_pointer(&report));
        g_ptr_array_add(cluster->reporting, g_strdup(name));
    }
    if (txn != NULL)
        txn_commit(txn, written, cluster);
}
