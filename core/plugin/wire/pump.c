/* SPDX-License-Identifier: MIT */
/* All that arrives on a link: connections, replies, requests and notices; and their limits. */
#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "plugin/host.h"
#include "plugin/wire/description.h"
#include "plugin/wire/dispatch.h"
#include "plugin/wire/link-state.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

/* These keep one driver from using up berthd's descriptors, memory or time. */
enum {
    MOST_CONNECTIONS = 256,
    MOST_UNANSWERED = 1024,
    MOST_BUFFERED_BYTES = 32 << 20,
    BURST_MESSAGES = 16, /* after more than these at once, a connection is not read */
    BURST_PAUSE_US = 25, /* for so long for each */
    PAUSE_CHECK_MS = 5,
    EXIT_MS = 1000, /* for a process that has hung up to exit by itself */
};

/* The first descriptors that are polled. The connections follow. */
enum {
    POLL_PROCESS,
    POLL_LINK,
    POLL_OWNER,
    POLL_LISTENERS,
    POLL_PEERS = POLL_LISTENERS + SOCKET_COUNT
};

static Pending *find_pending(const Link *link, uint64_t id)
{
    FOR_EACH(Pending, pending, link->pending) {
        if (pending->id == id)
            return pending;
    }
    return NULL;
}

static void pass_on_reconcile(const json_t *volume)
{
    if (json_is_string(volume) && name_is_valid(json_string_value(volume)))
        host_table.reconcile(json_string_value(volume));
}

static void take_sync(Link *link, const json_t *reply)
{
    FOR_EACH_JSON(volume, json_object_get(reply, "reconcile"))
        pass_on_reconcile(volume);
    link->heard = MAX(link->heard, get_number(reply, "published"));
    link->seen =
        json_is_integer(json_object_get(reply, "seen")) ? get_number(reply, "seen") : UINT64_MAX;
    link->syncs++;
    link->sync_id = 0;
    link->answer_by = 0;
}

static void take_reply(Link *link, const Frame *frame)
{
    uint32_t id = frame->id & INT32_MAX;
    Pending *pending = find_pending(link, id);

    /* A driver that is working through a long queue is not silent. */
    if (link->sync_id != 0 && link->answer_by != 0 && pending != NULL)
        link->answer_by = in_ms(SILENCE_MS);
    if (id == 0 || id > link->asked) {
        link_blame(link, "on \"calls\" it sent a reply to the request %u, which was never made",
                   id);
    } else if (id == link->describe_id && link->description == NULL) {
        link->description = json_incref(frame->body);
        link->serial = driver_is_program(link->launch.file) &&
                       g_strcmp0(get_text(frame->body, "threads"), "parallel") != 0;
        link->answer_by = 0;
    } else if (id == link->sync_id) {
        take_sync(link, frame->body);
    } else if (pending != NULL && pending->reply == NULL) {
        pending->reply = json_incref(frame->body);
        g_cond_signal(&pending->changed);
    }
}

static void take_request(Link *link, const Peer *peer, const Frame *frame)
{
    Pending *pending = find_pending(link, get_number(frame->body, "id"));
    ServiceRequest *request = g_new(ServiceRequest, 1);

    *request = (ServiceRequest){peer->serial, frame->id, json_incref(frame->body)};
    if (pending != NULL && pending->reply == NULL) {
        g_queue_push_tail(&pending->requests, request);
        g_cond_signal(&pending->changed);
        /* One call's requests are served in turn, so they could pile up behind a slow one. */
        if (pending->requests.length > BURST_MESSAGES)
            link_blame(link, "it asked for more than %d services at once in one call",
                       BURST_MESSAGES);
    } else {
        g_queue_push_tail(&link->requests, request);
    }
    if (++link->unanswered > MOST_UNANSWERED)
        link_blame(link, "it asked for more than %d services at once", MOST_UNANSWERED);
}

static void take_notice(Link *link, const json_t *notice)
{
    const json_t *volume = json_object_get(notice, "reconcile");
    uint64_t number = get_number(notice, "number");

    pass_on_reconcile(volume);
    if (volume != NULL && number == link->heard + 1)
        link->heard = number;
    else if (number != 0)
        link->missed_notice = true;
}

static void welcome(Link *link, Peer *peer)
{
    if (peer->socket == SOCKET_EVENTS)
        link->events = peer;
    if (peer->socket != SOCKET_CALLS)
        return;
    if (link->describe_id != 0) {
        link_blame(link, "it connected to \"calls\" twice");
        return;
    }

    g_autoptr(json_t) request = json_pack("{sss[i]so}", "call", "describe", "protocols",
                                          WIRE_VERSION, "services", dispatch_names());
    link->calls = peer;
    link->describe_id = link_send(link, request);
}

static bool knows_a_secret(const Link *link)
{
    FOR_EACH(const Pending, pending, link->pending) {
        if (pending->has_secret)
            return true;
    }
    return false;
}

static void read_peer(Link *link, Peer *peer)
{
    g_autoptr(GError) error = NULL;
    bool was_greeted = peer->greeted;
    unsigned count = 0;

    peer->discreet = knows_a_secret(link);
    peer_receive(peer);
    for (Frame frame; link->kill_reason == NULL && peer_take(peer, &frame, &error); count++) {
        if (peer->socket == SOCKET_CALLS)
            take_reply(link, &frame);
        else if (peer->socket == SOCKET_SERVICES)
            take_request(link, peer, &frame);
        else
            take_notice(link, frame.body);
        json_decref(frame.body);
    }
    if (error != NULL)
        link_blame(link, "%s", error->message);
    else if (peer->greeted && !was_greeted)
        welcome(link, peer);
    if (count > BURST_MESSAGES)
        peer->paused_until = g_get_monotonic_time() + (int64_t)count * BURST_PAUSE_US;
}

static void accept_peer(Link *link, SocketKind kind)
{
    int fd = accept4(link->launch.listeners[kind], NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0)
        g_ptr_array_add(link->peers, peer_new(kind, fd, ++link->accepted));
    else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
        link_blame(link, "its connection could not be taken: %s", g_strerror(errno));
}

static void drop_closed_peers(Link *link)
{
    for (guint i = link->peers->len; i-- > 0;) {
        const Peer *peer = link->peers->pdata[i];

        if (!peer->closed)
            continue;
        if (peer == link->calls) {
            link->calls = NULL;
            link->exit_by = in_ms(EXIT_MS);
        }
        if (peer == link->events)
            link->events = NULL;
        g_ptr_array_remove_index(link->peers, i);
    }
}

static void check_limits(Link *link)
{
    size_t unfinished = 0;
    size_t unread = 0;

    FOR_EACH(const Peer, peer, link->peers) {
        unfinished += peer->in->len - peer->taken;
        unread += peer->socket == SOCKET_SERVICES ? peer->out->len : 0;
    }
    if (link->peers->len > MOST_CONNECTIONS)
        link_blame(link, "it opened more than %d connections", MOST_CONNECTIONS);
    else if (unfinished > MOST_BUFFERED_BYTES)
        link_blame(link, "it left over %d MiB of messages unfinished", MOST_BUFFERED_BYTES >> 20);
    else if (unread > MOST_BUFFERED_BYTES)
        link_blame(link, "it left over %d MiB of answers unread", MOST_BUFFERED_BYTES >> 20);
}

/* `now` is from before the last read, so that a pause of berthd's own is not held against it. */
static void check_times(Link *link, int64_t now)
{
    if (link->exit_by != 0 && now >= link->exit_by)
        link_blame_silence(link, "it closed its connection to \"calls\", but did not exit");
    if (link->answer_by == 0 || now < link->answer_by)
        return;

    g_autofree char *limit = duration_format((uint64_t)link->start_ms);
    g_autofree char *slow =
        g_strdup_printf("it did not %s in time (%s)",
                        link->accepted == 0 ? "connect" : "answer \"describe\"", limit);
    link_blame_silence(link, link->description == NULL ? slow : "it did not answer");
}

static int shorter(int timeout_ms, int limit_ms)
{
    return timeout_ms < 0 ? limit_ms : MIN(timeout_ms, limit_ms);
}

/* Fills in what to wait for, and gives the time to wait. */
static int list_sources(Link *link, int wake, int timeout_ms, GArray *sources)
{
    LOCK_SCOPE(&link->lock);
    g_array_set_size(sources, POLL_PEERS + link->peers->len);

    struct pollfd *source = &g_array_index(sources, struct pollfd, 0);
    source[POLL_PROCESS] = (struct pollfd){.fd = link->launch.handle, .events = POLLIN};
    source[POLL_LINK] = (struct pollfd){.fd = link->wake, .events = POLLIN};
    source[POLL_OWNER] = (struct pollfd){.fd = wake, .events = POLLIN};
    source += POLL_LISTENERS;
    for (SocketKind kind = 0; kind < SOCKET_COUNT; kind++)
        *source++ = (struct pollfd){.fd = link->launch.listeners[kind], .events = POLLIN};
    FOR_EACH(const Peer, peer, link->peers) {
        bool paused = peer->paused_until > g_get_monotonic_time();

        *source++ = (struct pollfd){.fd = paused ? -1 : peer->fd,
                                    .events = peer->out->len > 0 ? POLLIN | POLLOUT : POLLIN};
        if (paused)
            timeout_ms = shorter(timeout_ms, PAUSE_CHECK_MS);
    }
    return link->answer_by != 0 || link->exit_by != 0 || link->missed_notice
               ? shorter(timeout_ms, SYNC_MS)
               : timeout_ms;
}

/* Returns whether a connection had anything to read. */
static bool serve_sources(Link *link, const struct pollfd *sources, guint count)
{
    bool arrived = false;
    eventfd_t wakes = 0;

    for (unsigned i = POLL_LINK; i <= POLL_OWNER; i++) {
        if (sources[i].revents != 0)
            (void)eventfd_read(sources[i].fd, &wakes); /* it only had to end the wait */
    }
    for (guint i = POLL_PEERS; i < count; i++) {
        Peer *peer = link->peers->pdata[i - POLL_PEERS];

        if ((sources[i].revents & POLLOUT) != 0)
            peer_flush(peer);
        if ((sources[i].revents & ~POLLOUT) != 0) {
            read_peer(link, peer);
            arrived = arrived || (peer == link->calls && !peer->closed);
        }
    }
    drop_closed_peers(link);
    for (SocketKind kind = 0; kind < SOCKET_COUNT; kind++) {
        if (sources[POLL_LISTENERS + kind].revents != 0)
            accept_peer(link, kind);
    }
    return arrived;
}

bool link_pump(Link *link, int wake, int timeout_ms)
{
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct pollfd));
    int wait_ms = list_sources(link, wake, timeout_ms, list);
    struct pollfd *sources = &g_array_index(list, struct pollfd, 0);
    int64_t now = g_get_monotonic_time();

    if (poll(sources, list->len, wait_ms) < 0)
        return true; /* it was interrupted, or the kernel is short of memory */

    LOCK_SCOPE(&link->lock);
    bool arrived = serve_sources(link, sources, list->len);
    check_limits(link);
    check_times(link, now);
    if (link->missed_notice)
        link_send_sync(link);
    /* What a process sent just before it ended is still read. */
    return link->kill_reason == NULL && (sources[POLL_PROCESS].revents == 0 || arrived);
}
