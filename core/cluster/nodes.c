/* SPDX-License-Identifier: MIT */
/* Membership: joining, and electing and replacing the controller. */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

/*
 * How long a node waits for the controller before it takes over. A controller answers within
 * milliseconds, and replacing one by mistake does no harm, but each node that tries reads the whole
 * cluster. So they wait longer in a large one, and go one after another when the role is vacant.
 */
enum { TAKEOVER_MS = 400, TAKEOVER_MS_PER_NODE = 5, TURN_MS = 1000, HEARTBEAT_MS = 200 };

static void store_value(GHashTable *table, const char *key, json_t *value)
{
    if (value != NULL)
        g_hash_table_insert(table, g_strdup(key), json_incref(value));
    else
        g_hash_table_remove(table, key);
}

static void update_id_set(Cluster *cluster, GHashTable *ids, const char *id, bool member)
{
    if (id == NULL)
        return;
    if (member)
        g_hash_table_add(ids, g_strdup(id));
    else
        g_hash_table_remove(ids, id);
    record_cache_touch(cluster, id);
}

void nodes_take_live(Cluster *cluster, const char *name, json_t *value)
{
    const char *before = get_text(g_hash_table_lookup(cluster->live_nodes, name), "id");
    const char *id = get_text(value, "id");

    update_id_set(cluster, cluster->live, before, false);
    update_id_set(cluster, cluster->live, id, true);
    if (before != NULL)
        g_hash_table_remove(cluster->live_names, before);
    if (id != NULL)
        g_hash_table_insert(cluster->live_names, g_strdup(id), g_strdup(name));
    store_value(cluster->live_nodes, name, value);
}

const char *nodes_live_name(const Cluster *cluster, const char *id)
{
    return id != NULL ? g_hash_table_lookup(cluster->live_names, id) : NULL;
}

void nodes_take_member(Cluster *cluster, const char *name, json_t *value)
{
    store_value(cluster->members, name, value);
}

void nodes_take_retired(Cluster *cluster, const char *id, json_t *value)
{
    update_id_set(cluster, cluster->retired, id, value != NULL);
}

void nodes_take_controller(Cluster *cluster, const char *key, json_t *value)
{
    if (key[0] != '\0')
        return;
    replace_json(&cluster->controller, json_incref(value));
    cluster->progress_at = clock_now();
}

void nodes_take_heartbeat(Cluster *cluster, const char *key G_GNUC_UNUSED,
                          json_t *value G_GNUC_UNUSED)
{
    cluster->progress_at = clock_now();
}

void nodes_add_heartbeat(Cluster *cluster, Txn *txn)
{
    int64_t now = clock_now();

    if (cluster->due.length == 0 || cluster->backlog_since == 0) {
        cluster->backlog_since = cluster->due.length > 0 ? now : 0;
    } else if (now - cluster->backlog_since > HEARTBEAT_MS * G_TIME_SPAN_MILLISECOND) {
        cluster->backlog_since = now;
        txn_put_leased(txn, KEY_HEARTBEAT, json_object());
    }
}

static json_t *describe_self(const Cluster *cluster)
{
    json_t *value = json_object();

    put_text(value, "node", cluster->name);
    put_text(value, "id", cluster->id);
    put_text(value, "boot", get_text(cluster->world->meta, "boot"));
    put_text(value, "host", cluster->world->host_name);
    put_text(value, "version", PACKAGE_VERSION);
    put_number(value, "format", CLUSTER_FORMAT);
    put_number(value, "pid", (uint64_t)getpid());
    return value;
}

static const char *const drain_names[] = {"none", "begun", "done", NULL};

Drain nodes_own_drain(const Cluster *cluster)
{
    if (!cluster->world->draining)
        return DRAIN_NONE;
    FOR_EACH_VALUE(const Volume, volume, cluster->world->volumes) {
        if (volume_is_shared(volume) && (volume_is_up(volume) || volume->running != NULL))
            return DRAIN_BEGUN;
    }
    return DRAIN_DONE;
}

Drain nodes_drain_of(const Cluster *cluster, const char *name)
{
    const json_t *node = name != NULL ? g_hash_table_lookup(cluster->live_nodes, name) : NULL;

    return (Drain)MAX(name_index(drain_names, get_text(node, "drain")), DRAIN_NONE);
}

static void put_live_key(const Cluster *cluster, Txn *txn)
{
    json_t *self = describe_self(cluster);

    put_text(self, "drain", drain_names[nodes_own_drain(cluster)]);
    txn_put_leased(txn, cluster->live_key, self);
}

/* Whether this node wrote the value in this boot, perhaps in an earlier session or process. */
static bool is_own(const Cluster *cluster, const json_t *value)
{
    return g_strcmp0(get_text(value, "id"), cluster->id) == 0 &&
           g_strcmp0(get_text(value, "boot"), get_text(cluster->world->meta, "boot")) == 0;
}

char *nodes_explain_refusal(const Cluster *cluster)
{
    const json_t *holder = g_hash_table_lookup(cluster->live_nodes, cluster->name);
    const char *host = get_text(holder, "host");

    if (holder == NULL || is_own(cluster, holder))
        return NULL;
    if (g_strcmp0(get_text(holder, "id"), cluster->id) == 0)
        return g_strdup_printf("this node waits for the lease that \"%s\" had before its reboot to "
                               "run out; if that lasts, a clone of this machine has the name",
                               cluster->name);
    return g_strdup_printf(
        "this node is refused: another that is live has the name \"%s\" (host %s, pid "
        "%" G_GUINT64_FORMAT "); set node = { name = \"...\"; }; to a name of its own",
        cluster->name, host != NULL ? host : "unknown", get_number(holder, "pid"));
}

char *nodes_list(GPtrArray *names)
{
    enum { MOST_NAMED = 30 };

    g_ptr_array_sort(names, text_order);
    return names->len > 0 ? text_list(names, MOST_NAMED) : NULL;
}

void nodes_guard(Txn *txn, const char *name)
{
    g_autofree char *live = g_strconcat(KEYS_LIVE, name, NULL);
    g_autofree char *member = g_strconcat(KEYS_MEMBERS, name, NULL);

    txn_guard(txn, live);
    txn_guard(txn, member);
}

/* nodes_act reads the outcome from the view. */
static void joined(gpointer data, TxnResult result G_GNUC_UNUSED)
{
    ((Cluster *)data)->joining = false;
}

static void commit(Cluster *cluster, Txn *txn)
{
    cluster->joining = true;
    txn_commit(txn, joined, cluster);
}

static void join(Cluster *cluster)
{
    g_autofree char *member = g_strconcat(KEYS_MEMBERS, cluster->name, NULL);
    g_autofree char *retired = g_strconcat(KEYS_RETIRED, cluster->id, NULL);
    g_autofree char *new_tenure = g_uuid_string_random();
    json_t *self = describe_self(cluster);
    Txn *txn = cluster_txn(cluster, false);

    put_text(self, "tenure", halt_tenure(cluster) != NULL ? halt_tenure(cluster) : new_tenure);
    if (cluster->identity == NULL)
        halt_write_identity(cluster, txn);
    txn_guard(txn, member);
    put_live_key(cluster, txn);
    txn_put(txn, member, self);
    txn_put(txn, retired, NULL);
    commit(cluster, txn);
}

static void announce_drain(Cluster *cluster)
{
    Txn *txn = cluster_txn(cluster, false);

    put_live_key(cluster, txn);
    commit(cluster, txn);
}

/* A node that cannot use some of the cluster's objects would bind and reclaim wrongly. */
static bool is_eligible(const Cluster *cluster)
{
    return cluster->online && g_hash_table_size(cluster->unusable) == 0;
}

/*
 * Resigns if this node is the controller, and else takes the role. With `unanswered`, the write
 * fails if that key has changed meanwhile.
 */
static void change_controller(Cluster *cluster, const char *unanswered)
{
    if (!cluster_is_whole(cluster) && !session_holds(cluster->session, KEY_CONTROLLER)) {
        cluster_widen(cluster);
        return;
    }

    Txn *txn = cluster_txn(cluster, true);
    if (unanswered != NULL)
        txn_guard(txn, unanswered);
    if (cluster->is_controller)
        txn_put(txn, KEY_CONTROLLER, NULL);
    else
        txn_put_leased(txn, KEY_CONTROLLER, describe_self(cluster));
    commit(cluster, txn);
}

static void take_over_if_stalled(Cluster *cluster)
{
    int64_t patience =
        TAKEOVER_MS + TAKEOVER_MS_PER_NODE * (int64_t)g_hash_table_size(cluster->live);
    int64_t due = cluster->progress_at + patience * G_TIME_SPAN_MILLISECOND;

    if (clock_now() < due) {
        cluster_wake_at(cluster, due);
        return;
    }
    FOR_EACH_VALUE(const CachedRecord, cached, cluster->awaited) {
        change_controller(cluster, cached->key);
        return;
    }
}

/* Whether the role is vacant, and this node has the whole view or those before it had their turn.
 */
static bool may_fill_vacancy(Cluster *cluster)
{
    int64_t due = cluster->progress_at;

    if (cluster->controller != NULL)
        return is_own(cluster, cluster->controller);
    FOR_EACH_VALUE(const char, name, cluster->live_names)
        due += strcmp(name, cluster->name) < 0 ? TURN_MS * G_TIME_SPAN_MILLISECOND : 0;
    if (cluster_is_whole(cluster) || clock_now() >= due)
        return true;
    cluster_wake_at(cluster, due);
    return false;
}

void nodes_act(Cluster *cluster)
{
    bool live = session_holds(cluster->session, cluster->live_key);

    if (cluster->joining || !session_is_open(cluster->session) || cluster->barred)
        return;
    /* Do not join while the journal fails: an unsaved id would orphan this node's attachments. */
    if (!live && engine_status(cluster->engine)->journal_error == NULL)
        join(cluster);
    else if (live && cluster->writes == 0 &&
             nodes_drain_of(cluster, cluster->name) != nodes_own_drain(cluster))
        announce_drain(cluster);
    else if (cluster->is_controller ? !is_eligible(cluster)
                                    : is_eligible(cluster) && may_fill_vacancy(cluster))
        change_controller(cluster, NULL);
    else if (g_hash_table_size(cluster->awaited) > 0 && !cluster->is_controller &&
             is_eligible(cluster))
        take_over_if_stalled(cluster);
}

void nodes_await_controller(Cluster *cluster, CachedRecord *cached, bool awaited)
{
    if (awaited && g_hash_table_size(cluster->awaited) == 0)
        cluster->progress_at = clock_now();
    set_member(cluster->awaited, cached, awaited);
}
