/* SPDX-License-Identifier: MIT */
/*
 * The conversation with one process of a driver. One thread, its owner, opens it, reads all that
 * arrives with link_pump, and closes it. Any thread may make calls, and serves the requests for
 * services that belong to its own. A process that breaks the protocol is killed.
 */
#pragma once

#include "plugin/call.h"

#include <sys/types.h>

/* The time between syncs, while calls are under way or events are unconfirmed. */
enum { SYNC_MS = 500 };

/* The monotonic time that many milliseconds from now. */
static inline int64_t in_ms(int64_t milliseconds)
{
    return g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
}

typedef struct Link Link;

/* A request for a service. */
typedef struct ServiceRequest {
    uint64_t peer;
    uint32_t id;
    json_t *body;
} ServiceRequest;

/* For the owner. The process must describe itself within `start_ms`. NULL on failure. */
Link *link_open(const char *file, const char *folder, int64_t start_ms, GError **error);

/* Waits for something to happen, and handles it. False once the process has ended, or is killed. */
bool link_pump(Link *link, int wake, int timeout_ms);

/* The reply to "describe", which stays the link's; NULL until it has come. */
json_t *link_description(Link *link);

/* The next request that belongs to no call, or NULL. link_answer takes over it and the answer. */
ServiceRequest *link_take_request(Link *link);
void link_answer(Link *link, ServiceRequest *request, json_t *answer);

/*
 * Kills and reaps the process, ends the calls under way, and says how it ended, for g_free. Sets
 * `at_fault` if it was killed for what it sent or did not send. The reference stays.
 */
char *link_close(Link *link, bool *at_fault);

/* The rest are for any thread that has a reference. */
Link *link_ref(Link *link);
void link_unref(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_unref)

pid_t link_pid(const Link *link);
bool link_is_alive(Link *link);

/* `why` becomes the cause of its end. */
void link_kill(Link *link, const char *why);

/*
 * Sends the request, and returns its reply. Without one it sets `outcome` and the error; if that is
 * uncertain, the process is gone by then. At the call's deadline the process is killed.
 */
json_t *link_ask(Link *link, Call *call, json_t *request, Outcome *outcome, GError **error);

/* A number for the connection that hears events, if there is one and it has room; else 0. */
uint64_t link_subscriber(Link *link);
void link_publish(Link *link, const json_t *event);

/* Asks which events the driver has seen, unless that was asked lately. */
void link_sync(Link *link);

/* How many of those have been answered, and the last answer: UINT64_MAX if it does not count. */
uint64_t link_count_syncs(Link *link, uint64_t *seen);
