/* SPDX-License-Identifier: MIT */
/* The end of a node's life, at an admin's word: it is declared out of service, and removed. */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

/* The ids under this name that are not live. A reinstalled machine has left earlier ones behind. */
static GHashTable *absent_ids(const Cluster *cluster, const char *name)
{
    GHashTable *ids = g_hash_table_new(g_str_hash, g_str_equal);
    const char *last = get_text(g_hash_table_lookup(cluster->members, name), "id");

    if (last != NULL && !g_hash_table_contains(cluster->live, last))
        g_hash_table_add(ids, (gpointer)last);
    FOR_EACH_VALUE(const CachedRecord, cached, cluster->record_cache) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (strcmp(attachment->node, name) == 0 &&
                !g_hash_table_contains(cluster->live, attachment->id))
                g_hash_table_add(ids, attachment->id);
        }
    }
    return ids;
}

static bool refuse_retirement(const Cluster *cluster, const char *name, GError **error)
{
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(cluster->members, NULL);
    g_autofree char *hint = hint_from(name, names);

    if (g_hash_table_contains(cluster->live_nodes, name))
        return error_set(
            error, REASON_IN_USE,
            "node \"%s\" still holds its lease; switch it off, and wait until `berthctl "
            "get nodes` shows it as gone",
            name);
    return error_set(error, REASON_NOT_FOUND, "there is no node \"%s\"%s", name, hint);
}

static bool check_whole(const Cluster *cluster, GError **error)
{
    return (cluster->online && session_is_open(cluster->session) && cluster_is_whole(cluster)) ||
           error_set(error, REASON_OTHER, "%s",
                     cluster->trouble != NULL ? cluster->trouble
                                              : "this node is joining the cluster");
}

bool cluster_retire_node(Cluster *cluster, const char *name, Concluded *concluded, gpointer data,
                         GError **error)
{
    if (!check_whole(cluster, error))
        return false;
    g_autoptr(GHashTable) ids = absent_ids(cluster, name);
    if (g_hash_table_size(ids) == 0)
        return refuse_retirement(cluster, name, error);

    Txn *txn = cluster_txn(cluster, false);
    nodes_guard(txn, name);
    FOR_EACH_VALUE(const char, id, ids) {
        g_autofree char *key = g_strconcat(KEYS_RETIRED, id, NULL);

        txn_put(txn, key, json_pack("{ss}", "node", name));
    }
    cluster_commit_for_admin(cluster, txn, concluded, data);
    return true;
}

/* An attachment of the node with that id; with `in_use`, one that it may be writing through. */
static const NodeAttachment *find_attachment(const Cluster *cluster, const char *id, bool in_use)
{
    FOR_EACH_VALUE(const CachedRecord, cached, g_hash_table_lookup(cluster->by_node, id)) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (strcmp(attachment->id, id) == 0 && (attachment->in_use || !in_use))
                return attachment;
        }
    }
    return NULL;
}

static bool check_harmless(const Cluster *cluster, GHashTable *ids, GError **error)
{
    FOR_EACH_VALUE(const char, id, ids) {
        const NodeAttachment *attachment = find_attachment(cluster, id, true);

        if (attachment != NULL && !g_hash_table_contains(cluster->retired, id))
            return error_set(
                error, REASON_IN_USE,
                "node \"%s\" may still be writing to volume \"%s\"; once it is switched "
                "off for certain, run `berthctl node out-of-service %s` first",
                attachment->node, attachment->volume, attachment->node);
    }
    return true;
}

/* In the first format the reports are not in an inbox. What does not fit a transaction stays. */
static void remove_old_reports(const Cluster *cluster, Txn *txn, const char *name)
{
    size_t count = 0;

    FOR_EACH_VALUE(json_t, reports, scope_has_inboxes(cluster) ? NULL : cluster->reports) {
        const char *id = NULL;
        json_t *report = NULL;

        json_object_foreach(reports, id, report) {
            g_autofree char *key =
                g_strconcat(KEYS_REPORTS, get_text(report, "name"), "/", id, NULL);

            if (g_strcmp0(get_text(report, "node"), name) == 0 && count++ < PART_WRITES / 2)
                txn_put(txn, key, NULL);
        }
    }
}

/* The copies stay while workloads name the node, as a new machine may take its name. */
static void remove_inbox(const Cluster *cluster, Txn *txn, const char *name)
{
    bool has_workloads = catalog_lookup(cluster->world->catalog, INDEX_NODE, name) != NULL;
    g_autofree char *keys = inbox_key(name, has_workloads ? KEYS_REPORTS : "", "");
    g_autofree char *own = inbox_key(name, KEYS_OWN, "");

    txn_guard(txn, KEY_VERSION);
    txn_remove_all(txn, keys);
    if (has_workloads)
        txn_remove_all(txn, own);
    remove_old_reports(cluster, txn, name);
}

bool cluster_remove_node(Cluster *cluster, const char *name, Concluded *concluded, gpointer data,
                         GError **error)
{
    if (!check_whole(cluster, error))
        return false;
    if (cluster->pending != NULL)
        return error_set(error, REASON_IN_USE, "a large change is being written; try again");

    g_autoptr(GHashTable) ids = absent_ids(cluster, name);
    if (g_hash_table_size(ids) == 0 || g_hash_table_contains(cluster->live_nodes, name))
        return refuse_retirement(cluster, name, error);
    if (!check_harmless(cluster, ids, error))
        return false;

    g_autofree char *member = g_strconcat(KEYS_MEMBERS, name, NULL);
    Txn *txn = cluster_txn(cluster, false);
    nodes_guard(txn, name);
    txn_put(txn, member, NULL);
    halt_write_identity(cluster, txn);
    remove_inbox(cluster, txn, name);
    /* The controller needs the admin's word until it has taken the node's volumes. */
    FOR_EACH_VALUE(const char, id, ids) {
        g_autofree char *key = g_strconcat(KEYS_RETIRED, id, NULL);

        if (find_attachment(cluster, id, true) == NULL)
            txn_put(txn, key, NULL);
    }
    cluster_commit_for_admin(cluster, txn, concluded, data);
    return true;
}
