/* SPDX-License-Identifier: MIT */
/*
 * A node at rest passes a small change to the controller, which spares it reading the whole
 * cluster. One key in the node's inbox holds the request, then the controller's word that it has
 * taken it, and then the reply. Each is under its writer's lease, and only one of taking and
 * withdrawing works.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

enum { LARGEST_REQUEST = 64 << 10, LARGEST_REPLY = 512 << 10, PATIENCE_MS = 300 };

/* One request, at either end. The table of them is by key. */
typedef struct Exchange {
    Cluster *cluster;
    char *key;
    json_t *value;    /* as the view has it; NULL if it has none */
    Forward *forward; /* at the node that asks, until it is answered */
    json_t *request;  /* at the controller, until the server has it */
    json_t *reply;    /* likewise, until it is written */
    int64_t due;      /* when it is withdrawn */
    bool writing;
    bool withdrawn; /* so it is certain that no controller has taken it */
    bool serving;   /* this node has taken it, and has yet to hand it to the server */
} Exchange;

static void exchange_free(gpointer data)
{
    Exchange *exchange = data;

    json_decref(exchange->value);
    json_decref(exchange->request);
    json_decref(exchange->reply);
    g_free(exchange->key);
    g_free(exchange);
}

GHashTable *forward_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, exchange_free);
}

static Exchange *exchange_for(Cluster *cluster, const char *key)
{
    Exchange *exchange = g_hash_table_lookup(cluster->exchanges, key);

    if (exchange == NULL) {
        exchange = g_new(Exchange, 1);
        *exchange = (Exchange){.cluster = cluster, .key = g_strdup(key)};
        g_hash_table_insert(cluster->exchanges, exchange->key, exchange);
    }
    return exchange;
}

void forward_take(Cluster *cluster, const char *key, json_t *value)
{
    g_autofree char *whole = g_strconcat(KEYS_INBOXES, key, NULL);

    replace_json(&exchange_for(cluster, whole)->value, json_incref(value));
}

static void on_sent(gpointer data, TxnResult result)
{
    Exchange *exchange = data;

    exchange->writing = false;
    exchange->withdrawn = result == TXN_OUTDATED || result == TXN_REFUSED;
}

static void on_removed(gpointer data, TxnResult result)
{
    Exchange *exchange = data;

    exchange->writing = false;
    exchange->withdrawn = result == TXN_DONE;
}

static void on_taken(gpointer data, TxnResult result)
{
    Exchange *exchange = data;

    exchange->writing = false;
    exchange->serving = result == TXN_DONE;
}

static void on_replied(gpointer data, TxnResult result)
{
    Exchange *exchange = data;

    exchange->writing = false;
    if (result == TXN_DONE)
        replace_json(&exchange->reply, NULL);
}

/* Takes over `value`; NULL removes the key. */
static void write_key(Exchange *exchange, json_t *value, TxnEnded *ended)
{
    Txn *txn = cluster_txn(exchange->cluster, false);

    txn_guard(txn, exchange->key);
    txn_put_leased(txn, exchange->key, value);
    exchange->writing = true;
    txn_commit(txn, ended, exchange);
}

static bool is_within(const json_t *value, size_t limit)
{
    g_autofree char *text = json_to_text(value);

    return strlen(text) <= limit;
}

bool cluster_forward(Cluster *cluster, json_t *request, Forward *forward)
{
    if (!cluster->online || !session_is_open(cluster->session) || cluster->controller == NULL ||
        session_asked_scope(cluster->session) != SCOPE_NODE || !is_within(request, LARGEST_REQUEST))
        return false;

    g_autofree char *name = g_uuid_string_random();
    g_autofree char *key = inbox_key(cluster->name, KEYS_REQUESTS, name);
    Exchange *exchange = exchange_for(cluster, key);
    exchange->forward = forward;
    exchange->due = clock_now() + PATIENCE_MS * G_TIME_SPAN_MILLISECOND;
    write_key(exchange, json_with("request", json_incref(request)), on_sent);
    return true;
}

static void answer(Exchange *exchange, ForwardResult result)
{
    Forward *forward = g_steal_pointer(&exchange->forward);

    if (forward != NULL)
        forward->ended(forward, result, json_object_get(exchange->value, "reply"));
}

static void act_as_asker(Cluster *cluster, Exchange *exchange)
{
    bool untaken = json_object_get(exchange->value, "request") != NULL;

    if (json_object_get(exchange->value, "reply") != NULL)
        answer(exchange, FORWARD_ANSWERED);
    else if (exchange->value == NULL || !cluster->online)
        answer(exchange, exchange->withdrawn ? FORWARD_NOT_TAKEN : FORWARD_UNKNOWN);
    if (exchange->value == NULL || !cluster->online)
        return;
    if (exchange->forward == NULL || (untaken && clock_now() >= exchange->due))
        write_key(exchange, NULL, on_removed);
    else if (untaken)
        cluster_wake_at(cluster, exchange->due);
}

static void take_request(Exchange *exchange)
{
    replace_json(&exchange->request, json_incref(json_object_get(exchange->value, "request")));
    write_key(exchange, json_with("taken", text_to_json(exchange->cluster->name)), on_taken);
}

static void act(Cluster *cluster, Exchange *exchange)
{
    if (exchange->writing)
        return;
    if (g_str_has_prefix(exchange->key, cluster->inbox))
        act_as_asker(cluster, exchange);
    else if (cluster->is_controller && json_object_get(exchange->value, "request") != NULL)
        take_request(exchange);
    else if (cluster->online && exchange->value != NULL && exchange->reply != NULL)
        write_key(exchange, json_with("reply", json_incref(exchange->reply)), on_replied);
}

/* An answer may forward another request, so this goes through a copy of the table. */
void forward_act(Cluster *cluster)
{
    g_autoptr(GList) exchanges = g_hash_table_get_values(cluster->exchanges);

    for (const GList *link = exchanges; link != NULL; link = link->next) {
        Exchange *exchange = link->data;

        act(cluster, exchange);
        if (exchange->value == NULL && exchange->forward == NULL && !exchange->writing)
            g_hash_table_remove(cluster->exchanges, exchange->key);
    }
}

void forward_abandon(Cluster *cluster)
{
    FOR_EACH_VALUE(Exchange, exchange, cluster->exchanges) {
        replace_json(&exchange->value, NULL);
        answer(exchange, FORWARD_UNKNOWN);
    }
}

json_t *cluster_take_forwarded(Cluster *cluster, char **ticket)
{
    FOR_EACH_VALUE(Exchange, exchange, cluster != NULL ? cluster->exchanges : NULL) {
        if (exchange->serving) {
            exchange->serving = false;
            *ticket = g_strdup(exchange->key);
            return g_steal_pointer(&exchange->request);
        }
    }
    return NULL;
}

/* An empty reply tells the node that the outcome is unknown. */
void cluster_answer_forwarded(Cluster *cluster, const char *ticket, json_t *reply)
{
    Exchange *exchange = cluster != NULL ? g_hash_table_lookup(cluster->exchanges, ticket) : NULL;

    if (exchange == NULL)
        return;
    replace_json(&exchange->reply, reply != NULL && is_within(reply, LARGEST_REPLY)
                                       ? json_incref(reply)
                                       : json_object());
    engine_wake(cluster->engine);
}
