/* SPDX-License-Identifier: MIT */
#include "cluster/session-state.h"

#include "base/each.h"
#include "base/text.h"
#include "plan/paths.h"

enum { REFUSAL_PAUSE_MS = 1000 };

struct Txn {
    GList link;
    Session *session;
    TxnEnded *ended;
    gpointer data;
    json_t *guards, *operations, *otherwise;
    GPtrArray *written, *removed; /* keys */
    char *witness;                /* the value of the last of `written` */
    uint64_t witness_revision;    /* of that key, as the view had it */
    uint64_t updates;             /* the session's, when the guards were taken from the view */
    uint64_t revision;            /* at which it was applied */
    int64_t sent;
    Timer pause;
    TxnResult result; /* TXN_UNKNOWN until etcd has answered */
};

static void end_txn(Txn *txn, TxnResult result)
{
    g_queue_unlink(&txn->session->txns, &txn->link);
    timer_cancel(&txn->pause);
    txn->ended(txn->data, result);
    g_ptr_array_unref(txn->written);
    g_ptr_array_unref(txn->removed);
    g_free(txn->witness);
    g_free(txn);
}

/* A key that was gone already has no event for its removal. */
static bool is_shown(const Txn *txn)
{
    const Session *session = txn->session;

    if (txn->result != TXN_DONE)
        return txn->result == TXN_OUTDATED && session->updates != txn->updates;
    FOR_EACH(const char, key, txn->written) {
        if (!watch_has_reached(session, key, txn->revision))
            return false;
    }
    FOR_EACH(const char, key, txn->removed) {
        if (session_revision(session, key) != 0 && !watch_has_reached(session, key, txn->revision))
            return false;
    }
    return true;
}

void txns_settle(Session *session)
{
    FOR_EACH_LINK(Txn, txn, &session->txns) {
        if (is_shown(txn))
            end_txn(txn, txn->result);
    }
}

void txns_abandon(Session *session)
{
    while (session->txns.length > 0)
        end_txn(session->txns.head->data, TXN_UNKNOWN);
}

bool txns_are_overdue(const Session *session)
{
    const Txn *oldest = session->txns.head != NULL ? session->txns.head->data : NULL;

    return oldest != NULL && oldest->pause.place == NULL &&
           (uint64_t)(clock_now() - oldest->sent) / 1000 > session_lease_ms(session);
}

static void end_pause(Timer *timer)
{
    Txn *txn = CONTAINER_OF(timer, Txn, pause);
    const Session *session = txn->session;

    end_txn(txn, txn->result);
    session->setup.settled(session->setup.data);
}

static void end_after_pause(Txn *txn, TxnResult result)
{
    txn->result = result;
    timer_set(&txn->pause, clock_now() + REFUSAL_PAUSE_MS * G_TIME_SPAN_MILLISECOND);
}

static void end_once_shown(Txn *txn, TxnResult result, uint64_t revision)
{
    Session *session = txn->session;

    txn->result = result;
    txn->revision = revision;
    txns_settle(session);
    session->setup.settled(session->setup.data);
}

static void on_witness(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Txn *txn = data;

    if (!session_check(txn->session, failure))
        return;

    const json_t *pair = json_array_get(json_object_get(answer, "kvs"), 0);
    uint64_t revision = gateway_get_number(pair, "mod_revision");
    g_autofree char *value = gateway_get_text(pair, "value");
    if (revision == txn->witness_revision)
        end_after_pause(txn, TXN_REFUSED);
    else if (strcmp(value, txn->witness) == 0)
        end_once_shown(txn, TXN_DONE, revision);
    else
        end_after_pause(txn, TXN_UNKNOWN);
}

/* etcd may apply the write that exceeds its quota, and answer with the error all the same. */
static void take_refusal(Txn *txn, const char *refusal)
{
    Session *session = txn->session;

    text_set(&session->refusal, refusal);
    session->refused_at = clock_now();
    if (txn->witness == NULL || strstr(refusal, "space exceeded") == NULL)
        end_after_pause(txn, TXN_REFUSED);
    else
        etcd_post(session->etcd, "kv/range",
                  gateway_key(session->prefix, txn->written->pdata[txn->written->len - 1]),
                  session_lease_ms(session) / 2, on_witness, txn);
}

static void on_answer(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Txn *txn = data;

    if (failure != NULL && failure->refused)
        take_refusal(txn, failure->message);
    else if (session_check(txn->session, failure))
        end_once_shown(txn, get_flag(answer, "succeeded") ? TXN_DONE : TXN_OUTDATED,
                       gateway_revision(answer));
}

const char *session_refusal(const Session *session)
{
    return session->refusal;
}

bool session_is_refused(const Session *session)
{
    return session->refusal != NULL &&
           (clock_now() - session->refused_at) / 1000 < 3 * (int64_t)REFUSAL_PAUSE_MS;
}

Txn *txn_new(Session *session)
{
    Txn *txn = g_new(Txn, 1);

    *txn = (Txn){
        .link.data = txn,
        .session = session,
        .guards = json_array(),
        .operations = json_array(),
        .otherwise = json_array(),
        .written = g_ptr_array_new_with_free_func(g_free),
        .removed = g_ptr_array_new_with_free_func(g_free),
        .updates = session->updates,
        .pause.fire = end_pause,
        .result = TXN_UNKNOWN,
    };
    return txn;
}

static void add_guard(Txn *txn, json_t *guard, const char *relation, uint64_t revision)
{
    put_text(guard, "target", "MOD");
    put_text(guard, "result", relation);
    put_json(guard, "mod_revision", gateway_number(revision));
    push_json(txn->guards, guard);
}

void txn_guard(Txn *txn, const char *key)
{
    add_guard(txn, gateway_key(txn->session->prefix, key), "EQUAL",
              session_revision(txn->session, key));
}

void txn_guard_since(Txn *txn, const char *keys, uint64_t revision)
{
    add_guard(txn, gateway_range(txn->session->prefix, keys, keys), "LESS", revision + 1);
}

static json_t *put_operation(const Txn *txn, const char *key, const char *text, uint64_t lease)
{
    json_t *request = gateway_key(txn->session->prefix, key);

    put_json(request, "value", gateway_text(text));
    put_json(request, "lease", gateway_number(lease));
    return json_with("request_put", request);
}

static json_t *delete_operation(const Txn *txn, const char *key)
{
    return json_with("request_delete_range", gateway_key(txn->session->prefix, key));
}

static void add_operation(Txn *txn, const char *key, json_t *value, uint64_t lease)
{
    if (value == NULL) {
        g_ptr_array_add(txn->removed, g_strdup(key));
        push_json(txn->operations, delete_operation(txn, key));
        return;
    }
    g_ptr_array_add(txn->written, g_strdup(key));
    g_free(txn->witness);
    txn->witness = json_to_text(value);
    txn->witness_revision = session_revision(txn->session, key);
    push_json(txn->operations, put_operation(txn, key, txn->witness, lease));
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

void txn_remove_all(Txn *txn, const char *keys)
{
    push_json(txn->operations,
              json_with("request_delete_range", gateway_range(txn->session->prefix, keys, keys)));
}

void txn_put_otherwise(Txn *txn, const char *key, json_t *value)
{
    g_autofree char *text = json_to_text(value);

    push_json(txn->otherwise, put_operation(txn, key, text, 0));
    json_decref(value);
}

void txn_commit(Txn *txn, TxnEnded *ended, gpointer data)
{
    Session *session = txn->session;
    json_t *request = json_with("compare", g_steal_pointer(&txn->guards));

    put_json(request, "success", gateway_nest(g_steal_pointer(&txn->operations)));
    put_json(request, "failure", g_steal_pointer(&txn->otherwise));
    txn->ended = ended;
    txn->data = data;
    txn->sent = clock_now();
    g_queue_push_tail_link(&session->txns, &txn->link);
    etcd_post(session->etcd, "kv/txn", request, session_lease_ms(session) / 2, on_answer, txn);
}
