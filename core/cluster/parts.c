/* SPDX-License-Identifier: MIT */
/*
 * A change that is too large for one transaction. Its writes are first staged in parts, which
 * nobody acts on. One write of the version then commits it, and names it as pending. From there on
 * any node can carry it through, part by part, and none takes its objects until it has them all.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"
#include "cluster/etcd.h"

#include <string.h>

/* After so long without progress, another node carries a change through. */
enum { STALL_MS = 1000 };

/* If the key is a copy in an inbox, the key of that inbox's head; else NULL. */
static char *head_for(const char *key)
{
    const char *rest =
        g_str_has_prefix(key, KEYS_INBOXES) ? strchr(key + strlen(KEYS_INBOXES), '/') : NULL;

    if (rest == NULL || !g_str_has_prefix(rest + 1, KEYS_OBJECTS))
        return NULL;
    return g_strdup_printf("%.*s/" KEY_HEAD, (int)(rest - key), key);
}

json_t *parts_split(json_t *writes)
{
    json_t *parts = json_array();
    json_t *part = json_object();
    size_t bytes = 0;
    const char *key = NULL;
    json_t *value = NULL;

    push_json(parts, part);
    json_object_foreach(writes, key, value) {
        g_autofree char *text = json_to_text(value);

        put_json(part, key, json_incref(value));
        bytes += strlen(key) + strlen(text);
        if (bytes < etcd_part_bytes() && json_object_size(part) < PART_WRITES)
            continue;

        /* An inbox that is cut in two says so, until its head follows in a later part. */
        g_autofree char *head = head_for(key);
        if (head != NULL)
            put_json(part, head, json_with("more", json_true()));
        push_json(parts, part = json_object());
        bytes = 0;
    }
    return parts;
}

static char *part_name(const char *token, size_t index)
{
    return g_strdup_printf("%s/%06zu", token, index);
}

void parts_stage(Txn *txn, const char *token, const json_t *parts, size_t index)
{
    g_autofree char *name = part_name(token, index);
    g_autofree char *key = g_strconcat(KEYS_STAGED, name, NULL);

    txn_put(txn, key, json_incref(json_array_get(parts, index)));
}

void parts_take(Cluster *cluster, const char *name, json_t *value)
{
    if (value != NULL)
        g_hash_table_insert(cluster->staged, g_strdup(name), json_incref(value));
    else
        g_hash_table_remove(cluster->staged, name);
    cluster->parts_moved_at = clock_now();
}

static const char *first_part_left(const Cluster *cluster)
{
    g_autofree char *start = g_strconcat(cluster->pending, "/", NULL);
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(cluster->staged, NULL);
    const char *first = NULL;

    for (const char **name = names; *name != NULL; name++) {
        if (g_str_has_prefix(*name, start) && (first == NULL || strcmp(*name, first) < 0))
            first = *name;
    }
    return first;
}

static void carried(gpointer data, TxnResult result G_GNUC_UNUSED)
{
    ((Cluster *)data)->carrying = false;
}

/* Each part is removed as it is written, so it is written once, by whichever node comes first. */
static void carry_through(Cluster *cluster)
{
    const char *name = first_part_left(cluster);
    g_autofree char *key = g_strconcat(KEYS_STAGED, name, NULL);
    Txn *txn = txn_new(cluster->session);

    txn_guard(txn, KEY_VERSION);
    if (name != NULL) {
        txn_guard(txn, key);
        txn_put_all(txn, g_hash_table_lookup(cluster->staged, name));
        txn_put(txn, key, NULL);
    } else {
        txn_remove_all(txn, KEYS_STAGED);
        txn_put(txn, KEY_VERSION, json_with("format", json_integer(CLUSTER_FORMAT)));
    }
    text_set(&cluster->carried, cluster->pending);
    cluster->carrying = true;
    txn_commit(txn, carried, cluster);
}

void parts_act(Cluster *cluster)
{
    int64_t due = cluster->parts_moved_at + STALL_MS * G_TIME_SPAN_MILLISECOND;

    if ((cluster->pending == NULL && !cluster->inbox_unfinished) || cluster->carrying ||
        !session_is_open(cluster->session) || cluster->format > CLUSTER_FORMAT ||
        halt_is_in_force(cluster))
        return;
    if (cluster->pending != NULL && g_strcmp0(cluster->pending, cluster->carried) == 0)
        due = 0;
    if (clock_now() < due)
        cluster_wake_at(cluster, due);
    else if (cluster->pending != NULL)
        carry_through(cluster);
    else
        cluster_widen(cluster);
}
