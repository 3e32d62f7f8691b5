/* SPDX-License-Identifier: MIT */
/* A session's life: it connects to each endpoint in turn, gets a lease, and keeps that alive. */
#include "cluster/session-state.h"

#include "base/text.h"
#include "plan/paths.h"

enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 1000, RENEWALS = 3 };

uint64_t session_lease_ms(const Session *session)
{
    return get_number(session->setup.settings, "lease");
}

static void close_session(Session *session)
{
    session->open = false;
    session->lease = 0;
    timer_cancel(&session->renewal);
    timer_cancel(&session->expiry);
    watch_stop(session);
    g_clear_pointer(&session->etcd, etcd_free);
    txns_abandon(session);
}

/* Only marks the session: a listener may call this, so the restart timer frees the connection. */
static void end_session(Session *session, const char *summary, const char *cause)
{
    if (session->broken)
        return;
    session->broken = true;
    session->misses++;
    session->open = false;
    g_free(session->error);
    session->error = g_strconcat(summary, ": ", cause, NULL);
    timer_set(&session->restart, 0);
}

void session_fail(Session *session, const char *why)
{
    end_session(session, "etcd is away", why);
}

bool session_check(Session *session, const EtcdFailure *failure)
{
    if (failure != NULL && failure->refused)
        end_session(session, "etcd refuses this node", failure->message);
    else if (failure != NULL)
        session_fail(session, failure->message);
    return !session->broken;
}

void session_opened(Session *session)
{
    session->open = true;
    session->misses = 0;
    g_clear_pointer(&session->error, g_free);
}

/* The lease is counted from the request, so it expires here no later than it does in etcd. */
static void on_renewal(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Session *session = data;
    int64_t lasts = (int64_t)session_lease_ms(session) * G_TIME_SPAN_MILLISECOND;

    if (failure == NULL && gateway_get_number(answer, "TTL") == 0)
        session_fail(session, "this node's lease has run out");
    if (!session_check(session, failure))
        return;
    session->highest = MAX(session->highest, gateway_revision(answer));
    timer_set(&session->expiry, session->asked_at + lasts);
    timer_set(&session->renewal, session->asked_at + lasts / RENEWALS);
}

static void renew(Timer *timer)
{
    Session *session = CONTAINER_OF(timer, Session, renewal);

    session->asked_at = clock_now();
    if (session->open)
        session->failures = 0;
    if (txns_are_overdue(session))
        session_fail(session, "etcd's watch has fallen silent");
    etcd_post(session->etcd, "lease/keepalive", json_with("ID", gateway_number(session->lease)),
              session_lease_ms(session) / 2, on_renewal, session);
}

static void expire(Timer *timer)
{
    session_fail(CONTAINER_OF(timer, Session, expiry), "this node's lease has run out");
}

static void on_grant(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Session *session = data;

    session->lease = gateway_get_number(answer, "ID");
    on_renewal(session, answer, failure);
    if (!session->broken)
        watch_start(session);
}

static void connect_session(Session *session)
{
    const json_t *endpoints = json_object_get(session->setup.settings, "endpoints");
    const json_t *url = json_array_get(endpoints, session->endpoint++ % json_array_size(endpoints));
    g_autoptr(GError) error = NULL;

    session->etcd = etcd_new(session->setup.settings, json_string_value(url), &error);
    if (session->etcd == NULL) {
        end_session(session, "this node cannot use etcd", error->message);
        return;
    }
    session->asked_at = clock_now();
    etcd_post(session->etcd, "lease/grant",
              json_with("TTL", gateway_number(session_lease_ms(session) / 1000)),
              session_lease_ms(session) / 2, on_grant, session);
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
    timer_set(timer, clock_now() + pause * G_TIME_SPAN_MILLISECOND);
    session->setup.settled(session->setup.data);
}

Session *session_new(const SessionSetup *setup, Scope scope)
{
    Session *session = g_new(Session, 1);

    *session = (Session){
        .setup = *setup,
        .prefix = get_text(setup->settings, "prefix"),
        .restart.fire = restart,
        .renewal.fire = renew,
        .expiry.fire = expire,
        .keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .scope = SCOPE_NODE,
        .asked_scope = scope,
        .batch.session = session,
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
    g_free(session->refusal);
    g_free(session);
}

/* The clock is checked too: if the process was paused, the expiry timer may not have fired yet. */
bool session_is_open(const Session *session)
{
    return session->open && clock_now() < session->expiry.due;
}

const char *session_error(const Session *session)
{
    const json_t *endpoints = json_object_get(session->setup.settings, "endpoints");

    return session->misses >= json_array_size(endpoints) ? session->error : NULL;
}
