/* SPDX-License-Identifier: MIT */
#include "api/waiters.h"

static void expire(Timer *timer)
{
    Waiter *waiter = CONTAINER_OF(timer, Waiter, timer);

    waiter->expired = true;
    engine_wake(waiter->server->engine);
}

bool waiters_refuse(const Server *server, Request *request)
{
    if (server->waiters.length < WAITER_LIMIT)
        return false;
    request_fail(request, "refused", "%d requests are waiting already", WAITER_LIMIT);
    return true;
}

void waiters_add(Server *server, Waiter *waiter, Request *request, uint64_t wait_ms)
{
    if (waiters_refuse(server, request)) {
        waiter->free(waiter);
        return;
    }
    waiter->server = server;
    waiter->request = request;
    waiter->link.data = waiter;
    waiter->timer.fire = expire;
    g_queue_push_tail_link(&server->waiters, &waiter->link);
    timer_set(&waiter->timer, clock_now() + (int64_t)MIN(wait_ms, LONGEST_WAIT_MS) * 1000);
    engine_wake(server->engine);
}

const Failure *volume_fresh_failure(const Volume *volume)
{
    for (BackOffClass back_off_class = 0; back_off_class < BACK_OFF_COUNT; back_off_class++) {
        if (failure_is_fresh(&volume->failures[back_off_class]))
            return &volume->failures[back_off_class];
    }
    return NULL;
}

static void end(Waiter *waiter)
{
    g_queue_unlink(&waiter->server->waiters, &waiter->link);
    timer_cancel(&waiter->timer);
    waiter->free(waiter);
}

void waiters_check(Server *server)
{
    FOR_EACH_LINK(Waiter, waiter, &server->waiters) {
        if (waiter->advance(waiter))
            end(waiter);
    }
}

void waiters_drop_all(Server *server)
{
    FOR_EACH_LINK(Waiter, waiter, &server->waiters) {
        request_free(waiter->request);
        end(waiter);
    }
}
