/* SPDX-License-Identifier: MIT */
/* Brings the cluster's keys from the first format to the one with inboxes. */
#include "cluster/state.h"

#include "base/each.h"

char *upgrade_explain_refusal(const Cluster *cluster)
{
    g_autoptr(GPtrArray) old = g_ptr_array_new();

    FOR_EACH_VALUE(const json_t, member, cluster->members) {
        if (get_number(member, "format") < CLUSTER_FORMAT && get_text(member, "node") != NULL)
            g_ptr_array_add(old, (gpointer)get_text(member, "node"));
    }

    g_autofree char *names = nodes_list(old);
    if (names == NULL)
        return NULL;
    return g_strdup_printf("these nodes last ran release 1, which cannot read the new keys: %s; "
                           "upgrade and start each, or `berthctl node remove` those that are gone",
                           names);
}

bool cluster_is_upgraded(const Cluster *cluster)
{
    return cluster == NULL || scope_has_inboxes(cluster);
}

bool upgrade_is_due(const Cluster *cluster, bool asked)
{
    /* A new cluster has no version until its first change. */
    bool wanted = !scope_has_inboxes(cluster) && (asked || cluster->format == 0);
    g_autofree char *refusal = wanted ? upgrade_explain_refusal(cluster) : NULL;

    return wanted && refusal == NULL;
}

/* The layout comes last, as a node that finds it relies on its inbox. */
void upgrade_add_writes(const Cluster *cluster, json_t *writes)
{
    FOR_EACH_VALUE(const CachedRecord, cached, cluster->record_cache)
        inboxes_add_notices(writes, cluster, cached->key, cached->record);
    put_json(writes, KEYS_REPORTS, NULL);
    put_json(writes, KEY_LAYOUT, json_with("format", json_integer(CLUSTER_FORMAT)));
}

void upgrade_guard(Txn *txn, uint64_t revision)
{
    txn_guard_since(txn, KEYS_ATTACHMENTS, revision);
    txn_guard_since(txn, KEYS_MEMBERS, revision);
}
