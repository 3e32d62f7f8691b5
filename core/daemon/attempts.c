/* SPDX-License-Identifier: MIT */
#include "daemon/attempts.h"

#include "daemon/admit.h"
#include "daemon/engine.h"
#include "daemon/recover.h"
#include "daemon/waiters.h"

static void expire(Timer *timer)
{
    Attempt *attempt = CONTAINER_OF(timer, Attempt, timer);

    attempt->expired = true;
    engine_wake(attempt->daemon);
}

bool attempts_are_possible(const Daemon *daemon, GError **error)
{
    g_autofree char *notice = recover_notice(daemon);

    return notice == NULL || error_set(error, REASON_OTHER, "%s", notice);
}

void attempts_add(Daemon *daemon, Attempt *attempt, Request *request, uint64_t wait_ms)
{
    if (daemon->attempts.length >= WAITER_LIMIT) {
        request_fail(request, "refused", "%d requests are waiting already", WAITER_LIMIT);
        attempt->free(attempt);
        return;
    }
    attempt->daemon = daemon;
    attempt->request = request;
    attempt->link.data = attempt;
    attempt->timer.fire = expire;
    g_queue_push_tail_link(&daemon->attempts, &attempt->link);
    timer_set(daemon->timers, &attempt->timer,
              g_get_monotonic_time() + (int64_t)MIN(wait_ms, LONGEST_WAIT_MS) * 1000);
    engine_wake(daemon);
}

static void end(Attempt *attempt)
{
    g_queue_unlink(&attempt->daemon->attempts, &attempt->link);
    timer_cancel(&attempt->timer);
    attempt->free(attempt);
}

void attempts_check(Daemon *daemon)
{
    FOR_EACH_LINK(Attempt, attempt, &daemon->attempts) {
        if (attempt->advance(attempt))
            end(attempt);
    }
}

void attempts_drop_all(Daemon *daemon)
{
    FOR_EACH_LINK(Attempt, attempt, &daemon->attempts) {
        request_free(attempt->request);
        end(attempt);
    }
}

char *reply_errors(const json_t *reply)
{
    g_auto(GStrv) lines = json_to_strv(json_object_get(reply, "errors"));

    return g_strjoinv("; ", lines);
}

typedef struct AttemptResult {
    Asker asker;
    char *refusal;
} AttemptResult;

static void on_result(Asker *asker, const json_t *reply)
{
    if (!get_flag(reply, "ok"))
        CONTAINER_OF(asker, AttemptResult, asker)->refusal = reply_errors(reply);
}

bool attempt_change(Daemon *daemon, Change *change, GError **error)
{
    AttemptResult result = {.asker.answered = on_result};
    Request *request = request_new(NULL, json_object());

    request->asker = &result.asker;
    admit_change(daemon, request, change); /* without wait_ms, it answers before it returns */

    g_autofree char *refusal = result.refusal;
    return refusal == NULL || error_set(error, REASON_OTHER, "%s", refusal);
}

bool failure_is_fresh(const Failure *failure)
{
    return failure->message != NULL && failure->retry_at > g_get_monotonic_time();
}
