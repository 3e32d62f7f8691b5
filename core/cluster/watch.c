/* SPDX-License-Identifier: MIT */
/*
 * A session's view: it reads the keys of its scope, and then follows them.
 *
 * The gateway gives one watch to a connection, so a node cannot watch each key that concerns it.
 * Whoever writes such a key also writes a notice of it to the node's inbox, and the node then reads
 * the key as it was at that revision. So the inbox and those keys always show one instant.
 */
#include "cluster/session-state.h"

#include "base/each.h"
#include "cluster/keys.h"

#include <string.h>

enum { READ_LIMIT_MS = 60000 };

/* What the view keeps of one key. */
typedef struct KeyInfo {
    uint64_t revision, lease;
    unsigned read;    /* the last full read that saw the key */
    guint value_hash; /* an etcd that was emptied or restored uses the same revisions again */
} KeyInfo;

/* Without the prefix; for g_free. */
static char *key_of(const Session *session, const json_t *pair)
{
    g_autofree char *whole = gateway_get_text(pair, "key");

    return g_strdup(whole + MIN(strlen(session->prefix), strlen(whole)));
}

static const json_t *pair_of(const json_t *event)
{
    return json_object_get(event, "kv");
}

static bool is_removal(const json_t *event)
{
    return g_strcmp0(get_text(event, "type"), "DELETE") == 0;
}

static void drop_key(Session *session, const char *key)
{
    if (g_hash_table_remove(session->keys, key))
        session->setup.changed(session->setup.data, key, NULL);
}

static void take_pair(Session *session, const json_t *pair)
{
    char *key = key_of(session, pair);
    const char *encoded = get_text(pair, "value");
    const KeyInfo *before = g_hash_table_lookup(session->keys, key);
    KeyInfo now = {gateway_get_number(pair, "mod_revision"), gateway_get_number(pair, "lease"),
                   session->reads, encoded != NULL ? g_str_hash(encoded) : 0};
    bool modified =
        before == NULL || before->revision != now.revision || before->value_hash != now.value_hash;

    g_hash_table_replace(session->keys, key, g_memdup(&now, sizeof now));
    if (!modified)
        return;

    g_autofree char *text = gateway_get_text(pair, "value");
    g_autoptr(json_t) value = json_loads(text, 0, NULL);
    session->setup.changed(session->setup.data, key, value != NULL ? value : json_null());
}

static void take_events(Session *session, const json_t *events)
{
    FOR_EACH_JSON(event, events) {
        g_autofree char *removed = is_removal(event) ? key_of(session, pair_of(event)) : NULL;

        if (removed != NULL)
            drop_key(session, removed);
        else
            take_pair(session, pair_of(event));
    }
}

static void settle(Session *session)
{
    session->updates++;
    session->highest = MAX(session->highest, session->feeds[0].revision);
    txns_settle(session);
    session->setup.settled(session->setup.data);
}

/* The rest of a key that starts with the inbox and then with `keys`; else NULL. */
static const char *in_inbox(const Session *session, const char *key, const char *keys)
{
    size_t length = strlen(session->setup.inbox);

    if (!g_str_has_prefix(key, session->setup.inbox) || !g_str_has_prefix(key + length, keys))
        return NULL;
    return key + length + strlen(keys);
}

/* The keys that the events give notice of, each with whether its notice is still there. */
static json_t *noticed_keys(const Session *session, const json_t *events)
{
    json_t *noticed = json_object();

    FOR_EACH_JSON(event, events) {
        g_autofree char *key = key_of(session, pair_of(event));
        const char *subject = in_inbox(session, key, KEYS_NOTICES);

        if (subject != NULL && g_utf8_validate(subject, -1, NULL))
            put_flag(noticed, subject, !is_removal(event));
    }
    return noticed;
}

/* A key leaves the view when its notice is removed, or when it was not found. */
static void take_noticed(Session *session, const Batch *batch)
{
    g_autoptr(json_t) missing = noticed_keys(session, batch->events);
    const char *key = NULL;
    json_t *present = NULL;

    FOR_EACH_JSON(pair, batch->fetched) {
        g_autofree char *found = key_of(session, pair);

        take_pair(session, pair);
        (void)json_object_del(missing, found); /* it fails only if etcd gave a key unasked */
    }
    json_object_foreach(missing, key, present)
        drop_key(session, key);
}

static void drop_unseen_keys(Session *session)
{
    g_autoptr(GPtrArray) gone = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter keys;
    gpointer key = NULL;
    gpointer info = NULL;

    g_hash_table_iter_init(&keys, session->keys);
    while (g_hash_table_iter_next(&keys, &key, &info)) {
        if (((const KeyInfo *)info)->read != session->reads)
            g_ptr_array_add(gone, g_strdup(key));
    }
    FOR_EACH(const char, name, gone)
        drop_key(session, name);
}

/* Sets the feeds that a scope takes, and gives their number. */
static size_t lay_out_feeds(Session *session, Scope scope, Feed feeds[MOST_FEEDS])
{
    const char *inbox = scope == SCOPE_NODE ? session->setup.inbox : "";

    feeds[0] = (Feed){.session = session, .first = inbox, .last = inbox};
    feeds[1] = (Feed){.session = session, .first = COMMON_FIRST, .last = COMMON_LAST};
    return scope == SCOPE_NODE ? 2 : 1;
}

static EtcdListener on_watch;

static void start_feeds(Session *session, uint64_t revision)
{
    session->feed_count = lay_out_feeds(session, session->scope, session->feeds);
    for (size_t i = 0; i < session->feed_count; i++) {
        Feed *feed = &session->feeds[i];
        json_t *range = gateway_range(session->prefix, feed->first, feed->last);

        feed->revision = revision;
        put_json(range, "start_revision", gateway_number(revision + 1));
        etcd_post(session->etcd, "watch", json_with("create_request", range), 0, on_watch, feed);
    }
}

static void take_batch(Session *session, Batch *batch)
{
    if (batch->whole) {
        session->reads++;
        session->scope = session->asked_scope;
    }
    take_events(session, batch->events);
    if (session->scope == SCOPE_NODE)
        take_noticed(session, batch);
    if (batch->whole) {
        drop_unseen_keys(session);
        start_feeds(session, batch->revision);
    }
    session->feeds[0].revision = batch->revision;
    replace_json(&batch->events, NULL);
    replace_json(&batch->fetched, NULL);
    settle(session);
}

static EtcdListener on_fetch;

/* Reads some more of the keys that the batch needs. False if there are none left. */
static bool fetch_more(Session *session, Batch *batch)
{
    json_t *some = json_array();

    for (size_t left = json_array_size(batch->fetches);
         left > 0 && json_array_size(some) < MOST_OPERATIONS; left--) {
        push_json(some, json_incref(json_array_get(batch->fetches, left - 1)));
        (void)json_array_remove(batch->fetches, left - 1); /* it fails only past the end */
    }
    if (json_array_size(some) == 0) {
        json_decref(some);
        return false;
    }
    etcd_post(session->etcd, "kv/txn", json_with("success", gateway_nest(some)), READ_LIMIT_MS,
              on_fetch, batch);
    return true;
}

/* Takes over `events`. */
static void begin_batch(Session *session, json_t *events, uint64_t revision, bool whole)
{
    Batch *batch = &session->batch;
    g_autoptr(json_t) noticed =
        session->asked_scope == SCOPE_NODE ? noticed_keys(session, events) : NULL;
    const char *key = NULL;
    json_t *present = NULL;

    batch->events = events;
    batch->revision = revision;
    batch->whole = whole;
    replace_json(&batch->fetched, json_array());
    replace_json(&batch->fetches, json_array());
    json_object_foreach(noticed, key, present) {
        if (json_is_false(present))
            continue;

        json_t *fetch = gateway_key(session->prefix, key);
        put_json(fetch, "revision", gateway_number(revision));
        push_json(batch->fetches, json_with("request_range", fetch));
    }
    if (!fetch_more(session, batch))
        take_batch(session, batch);
}

static uint64_t last_revision(const json_t *events)
{
    return gateway_get_number(pair_of(json_array_get(events, json_array_size(events) - 1)),
                              "mod_revision");
}

static void begin_next_batch(Session *session)
{
    json_t *events = session->batch.events == NULL ? g_steal_pointer(&session->batch.later) : NULL;

    if (events != NULL)
        begin_batch(session, events, last_revision(events), false);
}

static void on_fetch(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Batch *batch = data;
    Session *session = batch->session;

    if (!session_check(session, failure))
        return;
    gateway_collect(answer, batch->fetched);
    if (fetch_more(session, batch))
        return;
    take_batch(session, batch);
    begin_next_batch(session);
}

/* Berth removes neither key while a node runs, so etcd may have lost the cluster's keys. */
static bool removes_landmark(const Session *session, const json_t *events)
{
    FOR_EACH_JSON(event, session->scope == SCOPE_NODE ? events : NULL) {
        g_autofree char *key = is_removal(event) ? key_of(session, pair_of(event)) : NULL;

        if (key != NULL &&
            (strcmp(key, KEY_LAYOUT) == 0 || in_inbox(session, key, KEY_HEAD) != NULL))
            return true;
    }
    return false;
}

static void note_creation(Session *session, Feed *feed)
{
    feed->created = true;
    for (size_t i = 0; i < session->feed_count; i++) {
        if (!session->feeds[i].created)
            return;
    }
    session_opened(session);
    session->setup.settled(session->setup.data);
}

static void on_watch(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Feed *feed = data;
    Session *session = feed->session;
    const json_t *events = json_object_get(answer, "events");

    if (get_flag(answer, "canceled"))
        session_fail(session, "etcd ended the watch");
    if (!session_check(session, failure))
        return;
    if (json_array_size(events) == 0) {
        if (get_flag(answer, "created"))
            note_creation(session, feed);
    } else if (removes_landmark(session, events)) {
        watch_start(session);
    } else if (feed != &session->feeds[0]) {
        take_events(session, events);
        feed->revision = last_revision(events);
        settle(session);
    } else {
        if (session->batch.later == NULL)
            session->batch.later = json_array();
        FOR_EACH_JSON(event, events)
            push_json(session->batch.later, json_incref(event));
        begin_next_batch(session);
    }
}

static void on_read(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Session *session = ((Batch *)data)->session;
    g_autoptr(json_t) pairs = json_array();
    g_autoptr(json_t) events = json_array();
    g_autoptr(json_t) layout = gateway_key(session->prefix, KEY_LAYOUT);
    bool has_inboxes = false;

    if (!session_check(session, failure))
        return;
    session->gone_back = gateway_revision(answer) < session->highest_before_read;
    gateway_collect(answer, pairs);
    FOR_EACH_JSON(pair, pairs) {
        has_inboxes = has_inboxes || g_strcmp0(get_text(pair, "key"), get_text(layout, "key")) == 0;
        push_json(events, json_with("kv", json_incref(pair)));
    }
    if (has_inboxes || session->asked_scope == SCOPE_CLUSTER)
        begin_batch(session, g_steal_pointer(&events), gateway_revision(answer), true);
    else
        session_ask_scope(session, SCOPE_CLUSTER);
}

void watch_stop(Session *session)
{
    Batch *batch = &session->batch;

    for (size_t i = 0; session->etcd != NULL && i < MOST_FEEDS; i++)
        etcd_cancel(session->etcd, &session->feeds[i]);
    if (session->etcd != NULL)
        etcd_cancel(session->etcd, batch);
    replace_json(&batch->events, NULL);
    replace_json(&batch->fetches, NULL);
    replace_json(&batch->fetched, NULL);
    replace_json(&batch->later, NULL);
}

void watch_start(Session *session)
{
    Feed feeds[MOST_FEEDS];
    size_t count = lay_out_feeds(session, session->asked_scope, feeds);
    json_t *reads = json_array();

    watch_stop(session);
    session->highest_before_read = session->highest;
    for (size_t i = 0; i < count; i++)
        push_json(reads, json_with("request_range",
                                   gateway_range(session->prefix, feeds[i].first, feeds[i].last)));
    etcd_post(session->etcd, "kv/txn", json_with("success", reads), READ_LIMIT_MS, on_read,
              &session->batch);
}

bool watch_has_reached(const Session *session, const char *key, uint64_t revision)
{
    for (size_t i = 0; i < session->feed_count; i++) {
        const Feed *feed = &session->feeds[i];

        if (strcmp(key, feed->first) >= 0 && strncmp(key, feed->last, strlen(feed->last)) <= 0)
            return feed->revision >= revision;
    }
    return true;
}

void session_ask_scope(Session *session, Scope scope)
{
    if (scope == session->asked_scope)
        return;
    session->asked_scope = scope;
    if (session->lease != 0 && !session->broken)
        watch_start(session);
}

Scope session_asked_scope(const Session *session)
{
    return session->asked_scope;
}

Scope session_scope(const Session *session)
{
    return session->scope;
}

unsigned session_reads(const Session *session)
{
    return session->reads;
}

uint64_t session_revision(const Session *session, const char *key)
{
    const KeyInfo *info = g_hash_table_lookup(session->keys, key);

    return info != NULL ? info->revision : 0;
}

uint64_t session_view_revision(const Session *session)
{
    return session->feeds[0].revision;
}

uint64_t session_common_revision(const Session *session)
{
    return session->feeds[session->scope == SCOPE_NODE ? 1 : 0].revision;
}

uint64_t session_highest_revision(const Session *session)
{
    return session->highest;
}

bool session_has_gone_back(const Session *session)
{
    return session->gone_back;
}

void session_forget_history(Session *session)
{
    session->highest = session->highest_before_read = session->feeds[0].revision;
    session->gone_back = false;
}

bool session_holds(const Session *session, const char *key)
{
    const KeyInfo *info = g_hash_table_lookup(session->keys, key);

    return info != NULL && info->lease == session->lease && session_is_open(session);
}
