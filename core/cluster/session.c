/* SPDX-License-Identifier: MIT */
#include "cluster/session.h"

#include "base/each.h"
#include "base/text.h"
#include "cluster/etcd.h"
#include "plan/paths.h"

#include <string.h>

enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 1000, READ_LIMIT_MS = 60000, RENEWALS = 3 };

/* What the view keeps of one key. */
typedef struct KeyInfo {
    uint64_t revision, lease;
    unsigned round; /* the last full read that saw the key */
} KeyInfo;

struct Session {
    const json_t *settings;
    const char *prefix;
    KeyChanged *changed;
    ViewSettled *settled;
    gpointer data; /* for both */
    Etcd *etcd;
    Timer restart, renewal, expiry;
    size_t endpoint;
    unsigned failures;
    size_t misses; /* the endpoints that have failed since it was last open */
    bool open, broken;
    char *error;

    uint64_t lease;
    int64_t asked_at; /* when the lease, or its renewal, was requested */
    GHashTable *keys; /* from a key to its KeyInfo */
    uint64_t revision;
    unsigned round;
    GQueue txns;
};

struct Txn {
    GList link;
    Session *session;
    TxnEnded *ended;
    gpointer data;
    json_t *guards, *operations;
    bool changes; /* it changes a key, so the watch will show its success */
    bool answered, succeeded;
    uint64_t shown_at; /* the revision from which the view shows its result */
    int64_t sent;
};

/* The gateway has bytes as base64, 64-bit numbers as strings, and leaves out what is zero. */
static json_t *encode(const char *text)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));

    return json_string(encoded);
}

static char *decode(const json_t *object, const char *key)
{
    char *text = g_strdup(get_text(object, key) != NULL ? get_text(object, key) : "");
    gsize length = 0;

    if (strlen(text) > 1)
        g_base64_decode_inplace(text, &length);
    text[length] = '\0';
    return text;
}

static json_t *encode_u64(uint64_t number)
{
    return json_sprintf("%" G_GUINT64_FORMAT, number);
}

static uint64_t decode_u64(const json_t *object, const char *key)
{
    const char *text = get_text(object, key);

    return text != NULL ? g_ascii_strtoull(text, NULL, 10) : 0;
}

static json_t *key_request(const Session *session, const char *key)
{
    g_autofree char *whole = g_strconcat(session->prefix, key, NULL);
    return json_with("key", encode(whole));
}

static json_t *range_request(const Session *session)
{
    g_autofree char *end = g_strdup(session->prefix);
    json_t *request = key_request(session, "");

    end[strlen(end) - 1]++;
    put_json(request, "range_end", encode(end));
    return request;
}

static uint64_t lease_ms(const Session *session)
{
    return get_number(session->settings, "lease");
}

static void end_txn(Txn *txn, TxnResult result)
{
    g_queue_unlink(&txn->session->txns, &txn->link);
    txn->ended(txn->data, result);
    g_free(txn);
}

/* Completes the transactions whose results the view now shows, and says that it has settled. */
static void settle(Session *session)
{
    FOR_EACH_LINK(Txn, txn, &session->txns) {
        if (txn->answered && session->revision >= txn->shown_at)
            end_txn(txn, txn->succeeded ? TXN_DONE : TXN_OUTDATED);
    }
    session->settled(session->data);
}

static void close_session(Session *session)
{
    session->open = false;
    session->lease = 0;
    timer_cancel(&session->renewal);
    timer_cancel(&session->expiry);
    g_clear_pointer(&session->etcd, etcd_free);
    while (session->txns.length > 0)
        end_txn(session->txns.head->data, TXN_UNKNOWN);
}

/* Only marks the session: a listener may call this, so the restart timer frees the connection. */
static void fail(Session *session, const char *why)
{
    if (session->broken)
        return;
    session->broken = true;
    session->misses++;
    session->open = false;
    text_set(&session->error, why);
    timer_set(&session->restart, 0);
}

/* Fails the session if there is a failure. Returns whether it is still usable. */
static bool check_usable(Session *session, const char *failure)
{
    if (failure != NULL)
        fail(session, failure);
    return !session->broken;
}

static void take_key(Session *session, const json_t *pair, bool gone)
{
    g_autofree char *whole = decode(pair, "key");
    const char *key = whole + MIN(strlen(session->prefix), strlen(whole));
    KeyInfo now = {decode_u64(pair, "mod_revision"), decode_u64(pair, "lease"), session->round};
    bool modified = gone || session_revision(session, key) != now.revision;
    g_autofree char *text = decode(pair, "value");
    g_autoptr(json_t) value = modified && !gone ? json_loads(text, 0, NULL) : NULL;

    if (gone)
        g_hash_table_remove(session->keys, key);
    else
        g_hash_table_insert(session->keys, g_strdup(key), g_memdup(&now, sizeof now));
    if (modified)
        session->changed(session->data, key, gone || value != NULL ? value : json_null());
}

static void on_watch(gpointer data, const json_t *answer, const char *failure)
{
    Session *session = data;

    if (get_flag(answer, "canceled"))
        fail(session, "etcd ended the watch");
    if (!check_usable(session, failure))
        return;
    if (get_flag(answer, "created")) {
        session->open = true;
        session->misses = 0;
        g_clear_pointer(&session->error, g_free);
    }
    FOR_EACH_JSON(event, json_object_get(answer, "events")) {
        const json_t *pair = json_object_get(event, "kv");

        take_key(session, pair, g_strcmp0(get_text(event, "type"), "DELETE") == 0);
        session->revision = decode_u64(pair, "mod_revision");
    }
    settle(session);
}

static void drop_unseen_keys(Session *session)
{
    g_autoptr(GPtrArray) gone = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter keys;
    gpointer key = NULL;
    gpointer info = NULL;

    g_hash_table_iter_init(&keys, session->keys);
    while (g_hash_table_iter_next(&keys, &key, &info)) {
        if (((const KeyInfo *)info)->round != session->round) {
            g_ptr_array_add(gone, g_strdup(key));
            g_hash_table_iter_remove(&keys);
        }
    }
    FOR_EACH(const char, name, gone)
        session->changed(session->data, name, NULL);
}

static void on_range(gpointer data, const json_t *answer, const char *failure)
{
    Session *session = data;

    if (!check_usable(session, failure))
        return;
    session->round++;
    FOR_EACH_JSON(pair, json_object_get(answer, "kvs"))
        take_key(session, pair, false);
    drop_unseen_keys(session);
    session->revision = decode_u64(json_object_get(answer, "header"), "revision");

    json_t *watch = range_request(session);
    put_json(watch, "start_revision", encode_u64(session->revision + 1));
    etcd_post(session->etcd, "watch", json_with("create_request", watch), 0, on_watch, session);
    session->settled(session->data);
}

/* The lease is counted from the request, so it expires here no later than it does in etcd. */
static void on_renewal(gpointer data, const json_t *answer, const char *failure)
{
    Session *session = data;
    int64_t lasts = (int64_t)lease_ms(session) * G_TIME_SPAN_MILLISECOND;

    if (failure == NULL && decode_u64(answer, "TTL") == 0)
        fail(session, "this node's lease has run out");
    if (!check_usable(session, failure))
        return;
    timer_set(&session->expiry, session->asked_at + lasts);
    timer_set(&session->renewal, session->asked_at + lasts / RENEWALS);
}

static void renew(Timer *timer)
{
    Session *session = CONTAINER_OF(timer, Session, renewal);
    const Txn *oldest = g_queue_peek_head(&session->txns);
    json_t *request = json_with("ID", encode_u64(session->lease));

    session->asked_at = g_get_monotonic_time();
    if (session->open)
        session->failures = 0;
    if (oldest != NULL && (uint64_t)(session->asked_at - oldest->sent) / 1000 > lease_ms(session))
        fail(session, "etcd's watch has fallen silent");
    etcd_post(session->etcd, "lease/keepalive", request, lease_ms(session) / 2, on_renewal,
              session);
}

static void expire(Timer *timer)
{
    fail(CONTAINER_OF(timer, Session, expiry), "this node's lease has run out");
}

static void on_grant(gpointer data, const json_t *answer, const char *failure)
{
    Session *session = data;

    session->lease = decode_u64(answer, "ID");
    on_renewal(session, answer, failure);
    if (!session->broken)
        etcd_post(session->etcd, "kv/range", range_request(session), READ_LIMIT_MS, on_range,
                  session);
}

static void connect_session(Session *session)
{
    const json_t *endpoints = json_object_get(session->settings, "endpoints");
    const json_t *url = json_array_get(endpoints, session->endpoint++ % json_array_size(endpoints));
    g_autoptr(GError) error = NULL;

    session->etcd = etcd_new(session->settings, json_string_value(url), &error);
    if (!check_usable(session, error != NULL ? error->message : NULL))
        return;

    json_t *request = json_with("TTL", encode_u64(lease_ms(session) / 1000));
    session->asked_at = g_get_monotonic_time();
    etcd_post(session->etcd, "lease/grant", request, lease_ms(session) / 2, on_grant, session);
}

static void restart(Timer *timer)
{
    Session *session = CONTAINER_OF(timer, Session, restart);
    int64_t pause = MIN(FIRST_PAUSE_MS << MIN(session->failures, 8U), LONGEST_PAUSE_MS);

    if (!session->broken) {
        connect_session(session);
        return;
    }
    close_session(session);
    session->broken = false;
    session->failures++;
    timer_set(timer, g_get_monotonic_time() + pause * G_TIME_SPAN_MILLISECOND);
    session->settled(session->data);
}

Session *session_new(const json_t *settings, KeyChanged *changed, ViewSettled *settled,
                     gpointer data)
{
    Session *session = g_new(Session, 1);

    *session = (Session){
        .settings = settings,
        .prefix = get_text(settings, "prefix"),
        .changed = changed,
        .settled = settled,
        .data = data,
        .restart.fire = restart,
        .renewal.fire = renew,
        .expiry.fire = expire,
        .keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    timer_set(&session->restart, 0);
    return session;
}

void session_free(Session *session)
{
    close_session(session);
    timer_cancel(&session->restart);
    g_hash_table_unref(session->keys);
    g_free(session->error);
    g_free(session);
}

/* The clock is checked too: if the process was paused, the expiry timer may not have fired yet. */
bool session_is_open(const Session *session)
{
    return session->open && g_get_monotonic_time() < session->expiry.due;
}

bool session_has_read(const Session *session)
{
    return session->round > 0;
}

const char *session_error(const Session *session)
{
    const json_t *endpoints = json_object_get(session->settings, "endpoints");

    return session->misses >= json_array_size(endpoints) ? session->error : NULL;
}

uint64_t session_revision(const Session *session, const char *key)
{
    const KeyInfo *info = g_hash_table_lookup(session->keys, key);

    return info != NULL ? info->revision : 0;
}

bool session_holds(const Session *session, const char *key)
{
    const KeyInfo *info = g_hash_table_lookup(session->keys, key);

    return info != NULL && info->lease == session->lease && session_is_open(session);
}

static void on_txn(gpointer data, const json_t *answer, const char *failure)
{
    Txn *txn = data;

    if (!check_usable(txn->session, failure))
        return;
    txn->answered = true;
    txn->succeeded = get_flag(answer, "succeeded");
    if (txn->succeeded)
        txn->shown_at =
            txn->changes ? decode_u64(json_object_get(answer, "header"), "revision") : 0;
    settle(txn->session);
}

Txn *txn_new(Session *session)
{
    Txn *txn = g_new(Txn, 1);

    *txn = (Txn){
        .link.data = txn,
        .session = session,
        .guards = json_array(),
        .operations = json_array(),
        .shown_at = session->revision + 1,
    };
    return txn;
}

void txn_guard(Txn *txn, const char *key)
{
    json_t *guard = key_request(txn->session, key);

    put_text(guard, "target", "MOD");
    put_text(guard, "result", "EQUAL");
    put_json(guard, "mod_revision", encode_u64(session_revision(txn->session, key)));
    push_json(txn->guards, guard);
}

static void add_operation(Txn *txn, const char *key, json_t *value, uint64_t lease)
{
    json_t *request = key_request(txn->session, key);

    if (value != NULL) {
        g_autofree char *text = json_to_text(value);

        put_json(request, "value", encode(text));
        put_json(request, "lease", encode_u64(lease));
    }
    push_json(txn->operations,
              json_with(value != NULL ? "request_put" : "request_delete_range", request));
    txn->changes = txn->changes || value != NULL || session_revision(txn->session, key) != 0;
    json_decref(value);
}

void txn_put(Txn *txn, const char *key, json_t *value)
{
    add_operation(txn, key, value, 0);
}

void txn_put_leased(Txn *txn, const char *key, json_t *value)
{
    add_operation(txn, key, value, txn->session->lease);
}

void txn_commit(Txn *txn, TxnEnded *ended, gpointer data)
{
    Session *session = txn->session;
    json_t *request = json_with("compare", g_steal_pointer(&txn->guards));

    put_json(request, "success", g_steal_pointer(&txn->operations));
    txn->ended = ended;
    txn->data = data;
    txn->sent = g_get_monotonic_time();
    g_queue_push_tail_link(&session->txns, &txn->link);
    etcd_post(session->etcd, "kv/txn", request, lease_ms(session) / 2, on_txn, txn);
}
