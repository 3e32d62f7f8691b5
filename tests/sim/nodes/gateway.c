/* SPDX-License-Identifier: MIT */
/* Linked in place of cluster/etcd.c and transport.c: etcd's requests, served from a Store. */
#include "rig.h"

#include "cluster/transport.h"

#define PREFIX "/berth/"
#define NO_SPACE "etcdserver: mvcc: database space exceeded"

struct Etcd {
    Node *node;
};

/* The keys that a request names, without the prefix. */
typedef struct Range {
    char *first, *end;
} Range;

static void range_clear(Range *range)
{
    g_free(range->first);
    g_free(range->end);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Range, range_clear)

static Range range_of(const json_t *request)
{
    g_autofree char *first = gateway_get_text(request, "key");
    g_autofree char *end = gateway_get_text(request, "range_end");
    Range range = {g_strdup(first + strlen(PREFIX)), NULL};

    if (end[0] != '\0')
        range.end = g_strdup(g_str_has_prefix(end, PREFIX) ? end + strlen(PREFIX) : "\xff");
    return range;
}

static json_t *pair_to_json(const Pair *pair)
{
    json_t *value = gateway_key(PREFIX, pair->key);

    put_json(value, "value", pair->value != NULL ? gateway_text(pair->value) : NULL);
    put_json(value, "mod_revision", gateway_number(pair->revision));
    put_json(value, "lease", gateway_number(pair->lease));
    return value;
}

static json_t *read_range(const Store *store, const json_t *request)
{
    g_auto(Range) range = range_of(request);
    g_autoptr(GPtrArray) pairs =
        range.end != NULL ? store_list(store, range.first, range.end) : NULL;
    const Pair *single =
        range.end == NULL ? store_find(store, range.first, gateway_get_number(request, "revision"))
                          : NULL;
    json_t *found = json_array();

    FOR_EACH(const Pair, pair, pairs)
        push_json(found, pair_to_json(pair));
    if (single != NULL)
        push_json(found, pair_to_json(single));
    return json_with("kvs", found);
}

static bool guard_holds(const Store *store, const json_t *guard)
{
    g_auto(Range) range = range_of(guard);
    uint64_t revision = gateway_get_number(guard, "mod_revision");

    if (range.end == NULL) {
        const Pair *pair = store_find(store, range.first, 0);

        return (pair != NULL ? pair->revision : 0) == revision;
    }

    g_autoptr(GPtrArray) pairs = store_list(store, range.first, range.end);
    FOR_EACH(const Pair, pair, pairs) {
        if (pair->revision >= revision)
            return false;
    }
    return true;
}

static void put(Rig *rig, const json_t *request)
{
    g_auto(Range) range = range_of(request);
    g_autofree char *value = gateway_get_text(request, "value");
    const Pair *last = store_find(&rig->store, range.first, 0);

    RIG_REQUIRE(rig, last == NULL || last->revision <= rig->store.revision,
                "a transaction writes %s twice", range.first);
    sim_log(rig->nodes[0].sim, "    %s = %.300s", range.first, value);
    store_write(&rig->store, range.first, value, gateway_get_number(request, "lease"));
}

static void remove_range(Rig *rig, const json_t *request)
{
    g_auto(Range) range = range_of(request);
    g_autoptr(GPtrArray) pairs = store_list(&rig->store, range.first, range.end);

    FOR_EACH(const Pair, pair, pairs) {
        sim_log(rig->nodes[0].sim, "    %s is removed", pair->key);
        store_write(&rig->store, pair->key, NULL, 0);
    }
}

/* A new list of the operations, with those of nested transactions in their place. */
static json_t *flatten(const json_t *operations)
{
    json_t *flat = json_array();

    FOR_EACH_JSON(operation, operations) {
        const json_t *nested = json_object_get(operation, "request_txn");

        if (nested == NULL)
            push_json(flat, json_incref(operation));
        FOR_EACH_JSON(inner, json_object_get(nested, "success"))
            push_json(flat, json_incref(inner));
    }
    return flat;
}

static bool has_lease(const Rig *rig, uint64_t lease)
{
    return g_hash_table_contains(rig->leases, GUINT_TO_POINTER(lease));
}

static void transact(Rig *rig, Message *message)
{
    bool held = true;
    json_t *responses = json_array();

    FOR_EACH_JSON(guard, json_object_get(message->body, "compare"))
        held = held && guard_holds(&rig->store, guard);
    message->answer = json_pack("{sbso}", "succeeded", held, "responses", responses);

    g_autoptr(json_t) operations =
        flatten(json_object_get(message->body, held ? "success" : "failure"));
    FOR_EACH_JSON(operation, operations) {
        const json_t *request = json_object_get(operation, "request_put");
        uint64_t lease = gateway_get_number(request, "lease");

        if (lease != 0 && !has_lease(rig, lease)) {
            replace_json(&message->answer, json_null());
            return;
        }
        if (request != NULL && rig->space != SPACE_LEFT)
            message->refusal = NO_SPACE;
    }
    if (message->refusal != NULL && rig->space == SPACE_REFUSES)
        return;
    if (message->refusal != NULL)
        rig->space = SPACE_REFUSES;
    FOR_EACH_JSON(operation, operations) {
        const json_t *read = json_object_get(operation, "request_range");

        if (read != NULL)
            push_json(responses, json_with("response_range", read_range(&rig->store, read)));
        else if (json_object_get(operation, "request_put") != NULL)
            put(rig, json_object_get(operation, "request_put"));
        else
            remove_range(rig, json_object_get(operation, "request_delete_range"));
    }
    store_commit(&rig->store);
}

static json_t *renew(Rig *rig, uint64_t lease)
{
    g_hash_table_insert(rig->leases, GUINT_TO_POINTER(lease),
                        GUINT_TO_POINTER(rig->now / 1000 + LEASE_MS));
    return json_pack("{soso}", "ID", gateway_number(lease), "TTL", gateway_number(LEASE_MS / 1000));
}

void leases_expire(Rig *rig)
{
    g_autoptr(GList) leases = g_hash_table_get_keys(rig->leases);

    for (const GList *lease = leases; lease != NULL; lease = lease->next) {
        if (GPOINTER_TO_UINT(g_hash_table_lookup(rig->leases, lease->data)) > rig->now / 1000)
            continue;

        g_autoptr(GPtrArray) pairs = store_list(&rig->store, "", "\xff");
        g_hash_table_remove(rig->leases, lease->data);
        FOR_EACH(const Pair, pair, pairs) {
            if (pair->lease == GPOINTER_TO_UINT(lease->data))
                store_write(&rig->store, pair->key, NULL, 0);
        }
        store_commit(&rig->store);
    }
}

static bool is(const Message *message, const char *path)
{
    return strcmp(message->path, path) == 0;
}

/* An answer of JSON null stands for a failure that is no refusal. */
static void serve(Rig *rig, Message *message)
{
    uint64_t lease = gateway_get_number(message->body, "ID");

    sim_log(rig->nodes[0].sim, "%s: %s, at revision %" G_GUINT64_FORMAT, message->node->name,
            message->path, rig->store.revision);
    if (is(message, "kv/txn"))
        transact(rig, message);
    else if (is(message, "kv/range"))
        message->answer = read_range(&rig->store, message->body);
    else if (is(message, "lease/grant"))
        message->answer = renew(rig, ++rig->last_lease);
    else
        message->answer = has_lease(rig, lease) ? renew(rig, lease) : json_object();
    if (json_is_object(message->answer))
        put_json(message->answer, "header",
                 json_with("revision", gateway_number(rig->store.revision)));
}

/* The events of the next revision that concerns the watch, or NULL. */
static json_t *next_events(const Store *store, Message *watch)
{
    guint next = store->history->len;
    json_t *events = NULL;

    if (watch->sent_up_to >= store->revision)
        return NULL;
    while (next > 0 &&
           ((const Pair *)store->history->pdata[next - 1])->revision > watch->sent_up_to)
        next--;

    g_auto(Range) range = range_of(json_object_get(watch->body, "create_request"));
    for (; next < store->history->len; next++) {
        const Pair *pair = store->history->pdata[next];

        if (events != NULL && pair->revision > watch->sent_up_to)
            break;
        watch->sent_up_to = pair->revision;
        if (!key_is_within(pair->key, range.first, range.end))
            continue;
        events = events != NULL ? events : json_array();
        push_json(events, json_pack("{ssso}", "type", pair->value != NULL ? "PUT" : "DELETE", "kv",
                                    pair_to_json(pair)));
    }
    return events;
}

static bool advance_watch(const Rig *rig, Message *watch)
{
    g_autoptr(json_t) answer = NULL;

    if (watch->answer == NULL) {
        watch->answer = json_with("created", json_true());
        watch->sent_up_to =
            gateway_get_number(json_object_get(watch->body, "create_request"), "start_revision") -
            1;
        answer = json_incref(watch->answer);
    } else {
        json_t *events = watch->node->deaf ? NULL : next_events(&rig->store, watch);

        if (events == NULL)
            return false;
        answer = json_with("events", events);
    }
    watch->listener(watch->data, answer, NULL);
    return true;
}

/* The message leaves the list first, since its listener may cancel others. */
static void deliver(Rig *rig, Message *message, bool lost)
{
    EtcdFailure failure = {"the connection is lost", false};
    guint index = 0;

    if (!lost && message->refusal != NULL)
        failure = (EtcdFailure){message->refusal, true};
    if (g_ptr_array_find(rig->messages, message, &index))
        g_ptr_array_steal_index(rig->messages, index);

    bool failed = lost || failure.refused;
    if (message->client != NULL)
        message->listener(message->data, failed ? NULL : message->answer, failed ? &failure : NULL);
    message_free(message);
}

bool message_names(const Message *message, const char *part, const char *keys)
{
    g_autoptr(json_t) items = flatten(json_object_get(message->body, part));

    FOR_EACH_JSON(item, items) {
        const json_t *request =
            strcmp(part, "compare") == 0 ? item : json_object_get(item, "request_put");

        request = request != NULL ? request : json_object_get(item, "request_delete_range");
        if (request == NULL)
            continue;

        g_auto(Range) range = range_of(request);
        if (g_str_has_prefix(range.first, keys))
            return true;
    }
    return false;
}

bool message_advance(Rig *rig, Message *message)
{
    const Node *node = node_enter(message->node);

    if (json_is_null(message->answer) || (node->cut_off && message->client != NULL))
        deliver(rig, message, true);
    else if (is(message, "watch"))
        return advance_watch(rig, message);
    else if (message->answer != NULL)
        deliver(rig, message, false);
    else if (node->held_key != NULL && message_names(message, "success", node->held_key))
        return false;
    else
        serve(rig, message);
    return true;
}

void rig_restore(Rig *rig, const Store *backup)
{
    g_autoptr(GPtrArray) pairs = store_list(backup, "", "\xff");

    store_clear(&rig->store);
    rig->store = store_copy(backup);
    g_hash_table_remove_all(rig->leases);
    FOR_EACH(const Pair, pair, pairs) {
        if (pair->lease != 0)
            json_decref(renew(rig, pair->lease));
    }
    FOR_EACH(Message, message, rig->messages)
        replace_json(&message->answer, json_null());
}

void message_free(gpointer data)
{
    Message *message = data;

    g_free(message->path);
    json_decref(message->body);
    json_decref(message->answer);
    g_free(message);
}

Etcd *etcd_new(const json_t *settings G_GNUC_UNUSED, const char *endpoint G_GNUC_UNUSED,
               GError **error G_GNUC_UNUSED)
{
    return g_memdup(&(Etcd){node_current()}, sizeof(Etcd));
}

void etcd_post(Etcd *etcd, const char *path, json_t *body, uint64_t limit_ms G_GNUC_UNUSED,
               EtcdListener *listener, gpointer data)
{
    Message *message = g_new(Message, 1);

    *message =
        (Message){etcd->node, etcd, g_strdup(path), body, .listener = listener, .data = data};
    if (etcd->node->cut_off)
        message->answer = json_null();
    g_ptr_array_add(current_rig->messages, message);
}

/* With no `data`, all of the client's. A transaction that is on its way goes on. */
void etcd_cancel(Etcd *etcd, gconstpointer data)
{
    GPtrArray *messages = current_rig->messages;

    for (guint i = messages->len; i-- > 0;) {
        Message *message = messages->pdata[i];

        if (message->client != etcd || (data != NULL && message->data != data))
            continue;
        message->client = NULL;
        if (!is(message, "kv/txn"))
            g_ptr_array_remove_index(messages, i);
    }
}

void etcd_free(Etcd *etcd)
{
    if (etcd != NULL)
        etcd_cancel(etcd, NULL);
    g_free(etcd);
}

size_t etcd_part_bytes(void)
{
    return current_rig->part_bytes;
}

bool transport_is_supported(GError **error G_GNUC_UNUSED)
{
    return true;
}
