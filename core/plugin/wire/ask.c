/* SPDX-License-Identifier: MIT */
/* One call on a link: its turn, the services that it asks for, its deadline and its reply. */
#include "plugin/wire/dispatch.h"
#include "plugin/wire/link-state.h"

/* How long a validation waits for a serial driver's other call, before it is made elsewhere. */
enum { PURE_WAIT_MS = 2000 };

static bool is_usable(const Link *link)
{
    return link->calls != NULL && link->kill_reason == NULL;
}

/* A serial driver gets one call at a time, besides those that do no I/O. */
static bool await_turn(Link *link, const Call *call, bool pure)
{
    while (link->serial && !pure && is_usable(link) && link_find_work(link) != NULL &&
           !watch_is_over(call->watch))
        (void)g_cond_wait_until(&link->turn, &link->lock, in_ms(SYNC_MS)); /* it looks again */

    bool busy = link->serial && !pure && link_find_work(link) != NULL;
    return is_usable(link) && !busy && g_get_monotonic_time() < call->watch->deadline;
}

static bool should_give_way(const Link *link, const Pending *pending)
{
    const Pending *work = pending->pure && link->serial ? link_find_work(link) : NULL;

    return work != NULL && MIN(work->sent_at, pending->sent_at) < in_ms(-PURE_WAIT_MS);
}

static void serve_requests(Link *link, Pending *pending, Call *call)
{
    for (ServiceRequest *request = NULL;
         (request = g_queue_pop_head(&pending->requests)) != NULL;) {
        json_t *answer = NULL;

        if (is_usable(link)) {
            g_mutex_unlock(&link->lock);
            answer = dispatch_service(call, request->body);
            g_mutex_lock(&link->lock);
        }
        pending->has_secret = call->secrets->len > 0;
        link_send_answer(link, request, answer);
        if (g_get_monotonic_time() >= call->watch->deadline && pending->reply == NULL)
            link_blame_silence(link, "a call passed its deadline");
    }
}

/* An unanswered call may still be at work, so its volume stays locked until the process is gone. */
static void await_reply(Link *link, Pending *pending, Call *call)
{
    for (;;) {
        serve_requests(link, pending, call);
        if (pending->reply != NULL || link->cause != NULL || should_give_way(link, pending))
            return;

        int64_t deadline = call->watch->deadline;
        bool late = g_get_monotonic_time() >= deadline;
        if (late)
            link_blame_silence(link, "a call passed its deadline");
        if (pending->sent_at <= in_ms(-SYNC_MS))
            link_send_sync(link);
        (void)g_cond_wait_until(&pending->changed, &link->lock,
                                late ? in_ms(SYNC_MS) : MIN(deadline, in_ms(SYNC_MS)));
    }
}

json_t *link_ask(Link *link, Call *call, json_t *request, Outcome *outcome, GError **error)
{
    const char *name = call->driver->table.name;
    Pending pending = {.pure = driver_operation(call->operation)->pure};

    LOCK_SCOPE(&link->lock);
    *outcome = OUTCOME_TRY_AGAIN;
    if (!await_turn(link, call, pending.pure)) {
        error_set(error, REASON_OTHER, "the %s driver %s", name,
                  is_usable(link) ? "was busy until the call's deadline" : "has just ended");
        return NULL;
    }
    /* The wait for its turn has used up some of the time. */
    put_number(request, "time_left_ms",
               (uint64_t)MAX(call_deadline(call) - g_get_monotonic_time(), 0) /
                   G_TIME_SPAN_MILLISECOND);
    g_cond_init(&pending.changed);
    pending.sent_at = g_get_monotonic_time();
    pending.id = link_send(link, request);
    g_ptr_array_add(link->pending, &pending);
    await_reply(link, &pending, call);
    g_ptr_array_remove_fast(link->pending, &pending);
    g_cond_clear(&pending.changed);
    if (!pending.pure)
        g_cond_signal(&link->turn);
    if (pending.reply != NULL)
        return pending.reply;
    if (link->cause == NULL) {
        error_set(error, REASON_OTHER, "the %s driver is busy", name);
        return NULL;
    }
    *outcome = OUTCOME_UNCERTAIN;
    error_set(error, REASON_OTHER, "the %s driver %s: %s", name,
              g_get_monotonic_time() >= call->watch->deadline ? "timed out" : "gave no answer",
              link->cause);
    return NULL;
}
