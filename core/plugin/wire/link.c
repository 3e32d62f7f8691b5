/* SPDX-License-Identifier: MIT */
/* A link's life, and what is sent on it. pump.c has what arrives, and ask.c the calls. */
#include "plugin/wire/link-state.h"

#include "base/each.h"
#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <sys/eventfd.h>

/* nng marks the id of a request with its highest bit. */
#define REQUEST_BIT 0x80000000U

enum { EVENT_BACKLOG_BYTES = 1 << 20 };

static void free_request(gpointer data)
{
    ServiceRequest *request = data;

    json_decref(request->body);
    g_free(request);
}

static void link_clear(gpointer data)
{
    Link *link = data;

    launch_clear(&link->launch);
    fd_clear(&link->wake);
    g_ptr_array_unref(link->peers);
    g_ptr_array_unref(link->pending);
    g_queue_clear_full(&link->requests, free_request);
    json_decref(link->description);
    g_free(link->kill_reason);
    g_free(link->cause);
    g_cond_clear(&link->turn);
    g_mutex_clear(&link->lock);
}

Link *link_ref(Link *link)
{
    return g_atomic_rc_box_acquire(link);
}

void link_unref(Link *link)
{
    g_atomic_rc_box_release_full(link, link_clear);
}

Link *link_open(const char *file, const char *folder, int64_t start_ms, GError **error)
{
    int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (wake < 0) {
        error_set_errno(error, errno, "cannot start its process");
        return NULL;
    }

    g_autoptr(Link) link = g_atomic_rc_box_new0(Link);
    g_mutex_init(&link->lock);
    g_cond_init(&link->turn);
    link->wake = wake;
    link->peers = g_ptr_array_new_with_free_func((GDestroyNotify)peer_free);
    link->pending = g_ptr_array_new();
    link->start_ms = start_ms;
    link->answer_by = in_ms(start_ms);
    return launch_start(&link->launch, file, folder, error) ? g_steal_pointer(&link) : NULL;
}

char *link_close(Link *link, bool *at_fault)
{
    g_autofree char *ending = launch_reap(&link->launch);

    LOCK_SCOPE(&link->lock);
    link->cause = link->kill_reason != NULL
                      ? g_strconcat("its process was killed: ", link->kill_reason, NULL)
                      : g_steal_pointer(&ending);
    *at_fault = link->at_fault;
    link->calls = link->events = NULL;
    g_ptr_array_set_size(link->peers, 0);
    launch_stop_listening(&link->launch);
    FOR_EACH(Pending, pending, link->pending)
        g_cond_signal(&pending->changed);
    g_cond_broadcast(&link->turn);
    return g_strdup(link->cause);
}

pid_t link_pid(const Link *link)
{
    return link->launch.pid;
}

bool link_is_alive(Link *link)
{
    LOCK_SCOPE(&link->lock);

    return link->calls != NULL && link->kill_reason == NULL && !launch_has_ended(&link->launch);
}

json_t *link_description(Link *link)
{
    LOCK_SCOPE(&link->lock);

    return link->description;
}

static void wake_owner(const Link *link)
{
    (void)eventfd_write(link->wake, 1); /* fails only if the counter is full */
}

void link_kill(Link *link, const char *why)
{
    LOCK_SCOPE(&link->lock);

    if (link->kill_reason == NULL && !launch_has_ended(&link->launch))
        link->kill_reason = g_strdup(why);
    launch_kill(&link->launch);
}

void link_blame(Link *link, const char *format, ...)
{
    if (link->kill_reason == NULL) {
        link->kill_reason = FORMAT_ARGUMENTS(format);
        link->at_fault = true;
    }
    launch_kill(&link->launch);
    wake_owner(link);
}

void link_blame_silence(Link *link, const char *what)
{
    g_autofree char *rest = NULL;

    /* Once the debugger has let go, the process gets as long again to catch up. */
    if (launch_find_debugger(link->launch.pid) != 0)
        link->held_until = in_ms(SILENCE_MS);
    if (g_get_monotonic_time() < link->held_until || launch_has_ended(&link->launch))
        return;
    FOR_EACH(const Peer, peer, link->peers) {
        if (rest == NULL)
            rest = peer_describe_rest(peer);
    }
    link_blame(link, "%s%s%s", what, rest != NULL ? "; " : "", rest != NULL ? rest : "");
}

/* What the socket does not take at once is left to the owner. */
static void send_to(const Link *link, Peer *peer, uint32_t id, const json_t *body)
{
    bool was_idle = peer->out->len == 0;

    peer_send(peer, id, body);
    if (was_idle && peer->out->len > 0)
        wake_owner(link);
}

uint32_t link_send(Link *link, json_t *request)
{
    uint32_t id = (uint32_t)(link->asked++ % INT32_MAX) + 1;

    put_number(request, "id", id);
    if (link->calls != NULL)
        send_to(link, link->calls, id | REQUEST_BIT, request);
    return id;
}

ServiceRequest *link_take_request(Link *link)
{
    LOCK_SCOPE(&link->lock);

    return g_queue_pop_head(&link->requests);
}

void link_send_answer(Link *link, ServiceRequest *request, json_t *answer)
{
    FOR_EACH(Peer, peer, link->peers) {
        if (peer->serial == request->peer && answer != NULL)
            send_to(link, peer, request->id, answer);
    }
    link->unanswered--;
    json_decref(answer);
    free_request(request);
}

void link_answer(Link *link, ServiceRequest *request, json_t *answer)
{
    LOCK_SCOPE(&link->lock);

    link_send_answer(link, request, answer);
}

uint64_t link_subscriber(Link *link)
{
    LOCK_SCOPE(&link->lock);
    const Peer *events = link->events;

    return events != NULL && events->out->len < EVENT_BACKLOG_BYTES ? events->serial : 0;
}

void link_publish(Link *link, const json_t *event)
{
    LOCK_SCOPE(&link->lock);

    if (link->events != NULL)
        send_to(link, link->events, 0, event);
}

const Pending *link_find_work(const Link *link)
{
    FOR_EACH(const Pending, pending, link->pending) {
        if (!pending->pure)
            return pending;
    }
    return NULL;
}

void link_send_sync(Link *link)
{
    if (link->description == NULL || link->sync_id != 0 || link->synced_at > in_ms(-SYNC_MS) ||
        (link->serial && link->pending->len > 0))
        return;

    g_autoptr(json_t) request = json_with("call", text_to_json("sync"));
    put_number(request, "heard", link->heard);
    link->sync_id = link_send(link, request);
    link->synced_at = g_get_monotonic_time();
    link->missed_notice = false;
    /* A serial driver may be busy with an event, for which it has no deadline. */
    link->answer_by = link->serial ? 0 : in_ms(SILENCE_MS);
    wake_owner(link);
}

void link_sync(Link *link)
{
    LOCK_SCOPE(&link->lock);

    link_send_sync(link);
}

uint64_t link_count_syncs(Link *link, uint64_t *seen)
{
    LOCK_SCOPE(&link->lock);

    *seen = link->seen;
    return link->syncs;
}
