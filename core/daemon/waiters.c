/* SPDX-License-Identifier: MIT */
#include "daemon/waiters.h"

#include "base/each.h"
#include "base/text.h"
#include "daemon/engine.h"
#include "daemon/monitor.h"

#include <string.h>

enum { LINES_SHOWN = 50 };

typedef struct Waiter {
    GList link;
    Daemon *daemon;
    Request *request;
    GPtrArray *goals;
    guint met;     /* the goals before this one have been seen met, so a turn costs little */
    uint64_t mark; /* from monitor_scan_now, or 0 */
    Answer answer;
    Withdraw withdraw;
    Timer timer;
    bool expired;
} Waiter;

static Request *waiter_end(Waiter *waiter)
{
    Request *request = waiter->request;

    g_queue_unlink(&waiter->daemon->waiters, &waiter->link);
    timer_cancel(&waiter->timer);
    g_ptr_array_unref(waiter->goals);
    g_free(waiter);
    return request;
}

static void expire(Timer *timer)
{
    Waiter *waiter = CONTAINER_OF(timer, Waiter, timer);

    waiter->expired = true;
    engine_wake(waiter->daemon);
}

static Withdrawal withdraw_work(const Waiter *waiter)
{
    return waiter->withdraw != NULL ? waiter->withdraw(waiter->daemon, waiter->request)
                                    : (Withdrawal){0};
}

static void add(Daemon *daemon, Waiter given, uint64_t wait_ms)
{
    given.daemon = daemon;
    if (daemon->waiters.length >= WAITER_LIMIT) {
        (void)withdraw_work(&given); /* it has had no time to begin */
        g_ptr_array_unref(given.goals);
        request_fail(given.request, "refused", "%d requests are waiting already", WAITER_LIMIT);
        return;
    }

    Waiter *waiter = g_memdup(&given, sizeof given);
    waiter->link.data = waiter;
    waiter->timer.fire = expire;
    g_queue_push_tail_link(&daemon->waiters, &waiter->link);
    timer_set(daemon->timers, &waiter->timer,
              g_get_monotonic_time() + (int64_t)MIN(wait_ms, LONGEST_WAIT_MS) * 1000);
    engine_wake(daemon);
}

void waiters_add(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms, bool fresh)
{
    uint64_t mark = fresh ? monitor_scan_now(daemon->monitor) : 0;

    add(daemon, (Waiter){.request = request, .goals = goals, .mark = mark}, wait_ms);
}

void waiters_add_revocable(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms,
                           Withdraw withdraw)
{
    add(daemon, (Waiter){.request = request, .goals = goals, .withdraw = withdraw}, wait_ms);
}

void waiters_add_query(Daemon *daemon, Request *request, GPtrArray *goals, uint64_t wait_ms,
                       Answer answer)
{
    uint64_t mark = monitor_scan_now(daemon->monitor);

    add(daemon, (Waiter){.request = request, .goals = goals, .mark = mark, .answer = answer},
        wait_ms);
}

static bool advance(Waiter *waiter, GError **error)
{
    while (waiter->met < waiter->goals->len &&
           goal_is_met(waiter->daemon, waiter->goals->pdata[waiter->met], error))
        waiter->met++;
    return waiter->met == waiter->goals->len;
}

/* A goal met in an earlier turn may no longer be, so all are checked again before success. */
static bool is_done(Waiter *waiter, GError **error)
{
    bool from_start = waiter->met == 0;

    if (!advance(waiter, error))
        return false;
    if (from_start || waiter->answer != NULL)
        return true;
    waiter->met = 0;
    return advance(waiter, error);
}

static void time_out(Waiter *waiter)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    json_t *errors = json_array();
    const char *previous = "";
    size_t count = 0;

    FOR_EACH(const Goal, goal, waiter->goals) {
        if (!goal_is_met(waiter->daemon, goal, NULL))
            goal_explain(waiter->daemon, goal, lines);
    }
    if (lines->len == 0)
        g_ptr_array_add(lines, g_strdup("berthd is still reading its configuration or the mounts"));
    g_ptr_array_sort(lines, text_order);
    FOR_EACH(const char, line, lines) {
        if (strcmp(line, previous) != 0 && count++ < LINES_SHOWN)
            push_json(errors, text_to_json(line));
        previous = line;
    }
    if (count > LINES_SHOWN)
        push_json(errors, json_sprintf("and %zu more", count - LINES_SHOWN));

    Withdrawal withdrawal = withdraw_work(waiter);
    if (withdrawal.outcome != NULL)
        push_json(errors, text_to_json(withdrawal.outcome));
    request_set(waiter->request, "remaining", json_integer((json_int_t)count));
    request_set(waiter->request, "scope",
                withdrawal.cancelled ? NULL : goals_to_json(waiter->goals));
    request_fail_with(waiter_end(waiter), "timeout", errors);
}

static void drop(Waiter *waiter)
{
    (void)withdraw_work(waiter); /* nobody is left to tell */
    request_free(waiter_end(waiter));
}

static void check(Waiter *waiter)
{
    Daemon *daemon = waiter->daemon;
    Answer answer = waiter->answer;
    g_autoptr(GError) error = NULL;
    bool current = waiter->expired || monitor_has_seen(daemon->monitor, waiter->mark);
    bool done = current && is_done(waiter, &error);

    if (!request_is_awaited(waiter->request))
        drop(waiter);
    else if (answer != NULL && (done || waiter->expired))
        answer(daemon, waiter_end(waiter));
    else if (done)
        request_succeed(waiter_end(waiter));
    else if (error != NULL)
        request_fail(waiter_end(waiter),
                     error_reason(error) == REASON_NOT_FOUND ? "not-found" : "failed", "%s",
                     error->message);
    else if (waiter->expired)
        time_out(waiter);
}

void waiters_check(Daemon *daemon)
{
    FOR_EACH_LINK(Waiter, waiter, &daemon->waiters)
        check(waiter);
}

void waiters_drop_all(Daemon *daemon)
{
    FOR_EACH_LINK(Waiter, waiter, &daemon->waiters)
        request_free(waiter_end(waiter));
}
