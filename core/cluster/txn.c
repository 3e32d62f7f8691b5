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

    return oldest != NULL && oldest->result != TXN_REFUSED &&
           (uint64_t)(g_get_monotonic_time() - oldest->sent) / 1000 > session_lease_ms(session);
}

static void end_pause(Timer *timer)
{
    Txn *txn = CONTAINER_OF(timer, Txn, pause);
    const Session *session = txn->session;

    end_txn(txn, TXN_REFUSED);
    session->setup.settled(session->setup.data);
}

static void on_answer(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Txn *txn = data;
    Session *session = txn->session;

    if (failure != NULL && failure->refused) {
        txn->result = TXN_REFUSED;
        text_set(&session->refusal, failure->message);
        session->refused_at = g_get_monotonic_time();
        timer_set(&txn->pause, g_get_monotonic_time() + REFUSAL_PAUSE_MS * G_TIME_SPAN_MILLISECOND);
        return;
    }
    if (!session_check(session, failure))
        return;
    txn->result = get_flag(answer, "succeeded") ? TXN_DONE : TXN_OUTDATED;
    txn->revision = gateway_revision(answer);
    txns_settle(session);
    session->setup.settled(session->setup.data);
}

const char *session_refusal(const Session *session)
{
    return session->refusal;
}

bool session_is_refused(const Session *session)
{
    return session->refusal != NULL &&
           (g_get_monotonic_time() - session->refused_at) / 1000 < 3 * (int64_t)REFUSAL_PAUSE_MS;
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

static json_t *put_operation(const Txn *txn, const char *key, json_t *value, uint64_t lease)
{
    json_t *request = gateway_key(txn->session->prefix, key);
    g_autofree char *text = json_to_text(value);

    put_json(request, "value", gateway_text(text));
    put_json(request, "lease", gateway_number(lease));
    json_decref(value);
    return json_with("request_put", request);
}

static json_t *delete_operation(const Txn *txn, const char *key)
{
    return json_with("request_delete_range", gateway_key(txn->session->prefix, key));
}

static void add_operation(Txn *txn, const char *key, json_t *value, uint64_t lease)
{
    g_ptr_array_add(value != NULL ? txn->written : txn->removed, g_strdup(key));
    push_json(txn->operations,
              value != NULL ? put_operation(txn, key, value, lease) : delete_operation(txn, key));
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
    push_json(txn->otherwise, put_operation(txn, key, value, 0));
}

void txn_commit(Txn *txn, TxnEnded *ended, gpointer data)
{
    Session *session = txn->session;
    json_t *request = json_with("compare", g_steal_pointer(&txn->guards));

    put_json(request, "success", gateway_nest(g_steal_pointer(&txn->operations)));
    put_json(request, "failure", g_steal_pointer(&txn->otherwise));
    txn->ended = ended;
    txn->data = data;
    txn->sent = g_get_monotonic_time();
    g_queue_push_tail_link(&session->txns, &txn->link);
    etcd_post(session->etcd, "kv/txn", request, session_lease_ms(session) / 2, on_answer, txn);
}
