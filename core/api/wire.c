/* SPDX-License-Identifier: MIT */
#include "api/wire.h"

#include "api/protocol.h"
#include "base/fd.h"

#include <endian.h>
#include <glib-unix.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    GREETING_SIZE = 8,
    FRAME_HEADER_SIZE = 9, /* a 1, then the length in eight bytes */
    ROUTE_LIMIT = 32,      /* four bytes for each hop, the last with its top bit set */
    PEER_LIMIT = 8192,     /* above WAITER_LIMIT, whose refusal can give a reason */
    BACKLOG_LIMIT = 4 << 20,
    ACCEPT_PAUSE_MS = 100,
};

/* Limits for those who may only look, so that they can use up nothing that root needs. */
enum { READER_LIMIT = 64, READER_REQUEST_LIMIT = 8, READER_MESSAGE_LIMIT = 1 << 20 };

typedef struct Greetings {
    guint8 own[GREETING_SIZE], expected[GREETING_SIZE];
} Greetings;

static const Greetings greetings[] = {
    [WIRE_REP] = {{0, 'S', 'P', 0, 0, 0x31, 0, 0}, {0, 'S', 'P', 0, 0, 0x30, 0, 0}},
    [WIRE_PUB] = {{0, 'S', 'P', 0, 0, 0x20, 0, 0}, {0, 'S', 'P', 0, 0, 0x21, 0, 0}},
};

struct Listener {
    char *path;
    int fd;
    WireRole role;
    guint source;
    WireHandler *handler;
    GQueue peers;
    gid_t read_group;
    unsigned readers; /* how many of the peers may only look */
};

/* Reference-counted: the listener has one while the peer is connected, and each envelope one. */
typedef struct Peer {
    Listener *listener; /* NULL once it is closed */
    GList link;
    int fd;
    guint source;
    bool writing; /* while a reply is stuck, nothing more is read */
    bool greeted;
    bool reader;
    unsigned requests; /* that are not answered yet */
    uint64_t discard;  /* what is still to come of a request that was too large */
    Fd passed;         /* a descriptor that came with the request that is being read; or -1 */
    GByteArray *in, *out;
    size_t sent;
} Peer;

struct Envelope {
    Peer *peer;
    Fd passed;
    guint8 route[ROUTE_LIMIT];
    size_t length;
};

static void peer_clear(gpointer data)
{
    Peer *peer = data;

    g_byte_array_unref(peer->in);
    g_byte_array_unref(peer->out);
}

static void peer_close(Peer *peer)
{
    peer->listener->readers -= peer->reader ? 1 : 0;
    g_queue_unlink(&peer->listener->peers, &peer->link);
    g_clear_handle_id(&peer->source, g_source_remove);
    fd_clear(&peer->fd);
    fd_clear(&peer->passed);
    peer->listener = NULL;
    g_rc_box_release_full(peer, peer_clear);
}

static gboolean peer_ready(int fd, GIOCondition condition, gpointer data);

static void peer_watch(Peer *peer, bool writing)
{
    if (peer->source != 0 && peer->writing == writing)
        return;
    g_clear_handle_id(&peer->source, g_source_remove);
    peer->writing = writing;
    peer->source = g_unix_fd_add(peer->fd, writing ? G_IO_OUT : G_IO_IN, peer_ready, peer);
}

/* False if the connection is broken; the main loop then finds that too, and closes it. */
static bool peer_flush(Peer *peer)
{
    while (peer->sent < peer->out->len) {
        ssize_t sent =
            send(peer->fd, peer->out->data + peer->sent, peer->out->len - peer->sent, MSG_NOSIGNAL);

        if (sent < 0) {
            bool alive = errno == EAGAIN || errno == EINTR;

            peer_watch(peer, true);
            return alive;
        }
        peer->sent += (size_t)sent;
    }
    g_byte_array_unref(peer->out);
    peer->out = g_byte_array_new();
    peer->sent = 0;
    peer_watch(peer, false);
    return true;
}

static void peer_send(Peer *peer, const guint8 *route, size_t route_length, const char *body)
{
    size_t length = strlen(body);
    uint64_t total = htobe64(route_length + length);

    g_byte_array_append(peer->out, (const guint8[]){1}, 1);
    g_byte_array_append(peer->out, (const guint8 *)&total, sizeof total);
    if (route_length > 0)
        g_byte_array_append(peer->out, route, (guint)route_length);
    g_byte_array_append(peer->out, (const guint8 *)body, (guint)length);
    (void)peer_flush(peer);
}

static size_t message_limit(const Peer *peer)
{
    return peer->reader ? READER_MESSAGE_LIMIT : MESSAGE_LIMIT;
}

/* `length` bytes of the message are at hand; with `whole`, that is all of it. */
static bool deliver(Peer *peer, const guint8 *message, size_t length, bool whole)
{
    size_t route = 0;

    do {
        route += 4;
        if (route > MIN(length, ROUTE_LIMIT))
            return false;
    } while (message[route - 4] < 0x80);
    if (peer->reader && (!whole || peer->requests >= READER_REQUEST_LIMIT))
        return false;
    peer->requests++;

    WireHandler *handler = peer->listener->handler;
    Envelope *envelope = g_new(Envelope, 1);
    envelope->peer = g_rc_box_acquire(peer);
    envelope->passed = fd_steal(&peer->passed);
    envelope->length = route;
    memcpy(envelope->route, message, route);
    handler->request(handler, envelope, whole ? (const char *)message + route : NULL,
                     length - route);
    return true;
}

/*
 * Consumes a greeting or a frame. Returns the bytes used, 0 if more are needed, or -1 if invalid.
 */
static ssize_t consume(Peer *peer, const guint8 *bytes, size_t available)
{
    uint64_t length = 0;

    if (peer->discard > 0) {
        length = MIN(peer->discard, available);
        peer->discard -= length;
        return (ssize_t)length;
    }
    if (available < (peer->greeted ? FRAME_HEADER_SIZE : GREETING_SIZE))
        return 0;
    if (!peer->greeted) {
        peer->greeted = true;
        return memcmp(bytes, greetings[peer->listener->role].expected, GREETING_SIZE) == 0
                   ? GREETING_SIZE
                   : -1;
    }
    if (bytes[0] != 1 || peer->listener->role != WIRE_REP)
        return -1;

    memcpy(&length, bytes + 1, sizeof length);
    length = be64toh(length);
    bool whole = length <= message_limit(peer);
    size_t needed = whole ? (size_t)length : ROUTE_LIMIT;
    if (available - FRAME_HEADER_SIZE < needed)
        return 0;
    peer->discard = length - needed;
    return deliver(peer, bytes + FRAME_HEADER_SIZE, needed, whole)
               ? (ssize_t)(FRAME_HEADER_SIZE + needed)
               : -1;
}

/* Like recv. It keeps one descriptor that comes with the bytes, and closes any others. */
static ssize_t peer_receive(Peer *peer, struct iovec block)
{
    DescriptorMessage control;
    struct msghdr message = {.msg_iov = &block,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = peer->reader ? 0 : sizeof control};
    ssize_t length = recvmsg(peer->fd, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = length >= 0 ? CMSG_FIRSTHDR(&message) : NULL;

    for (size_t i = 0; header != NULL && header->cmsg_type == SCM_RIGHTS &&
                       CMSG_LEN((i + 1) * sizeof(int)) <= header->cmsg_len;
         i++) {
        fd_clear(&peer->passed);
        memcpy(&peer->passed, CMSG_DATA(header) + i * sizeof(int), sizeof(int));
    }
    return length;
}

static bool peer_read(Peer *peer)
{
    guint8 block[64 * 1024];
    ssize_t length = peer_receive(peer, (struct iovec){block, sizeof block});
    size_t used = 0;

    if (length <= 0)
        return length < 0 && (errno == EAGAIN || errno == EINTR);
    g_byte_array_append(peer->in, block, (guint)length);
    while (peer->out->len <= message_limit(peer) &&
           (length = consume(peer, peer->in->data + used, peer->in->len - used)) > 0)
        used += (size_t)length;
    g_byte_array_remove_range(peer->in, 0, (guint)used);
    /* A client that waits must not keep the room that its large request took. */
    if (used > sizeof block && peer->in->len == 0) {
        g_byte_array_unref(peer->in);
        peer->in = g_byte_array_new();
    }
    return length == 0 || (length > 0 && peer->in->len == 0);
}

static gboolean peer_ready(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                           gpointer data)
{
    Peer *peer = data;
    WireHandler *handler = peer->listener->handler;

    if (peer->writing ? peer_flush(peer) : peer_read(peer))
        return G_SOURCE_CONTINUE;
    peer_close(peer);
    if (handler != NULL)
        handler->hung_up(handler);
    return G_SOURCE_REMOVE;
}

static gboolean resume(gpointer data)
{
    Listener *listener = data;

    wire_serve(listener, listener->handler);
    return G_SOURCE_REMOVE;
}

static gboolean accept_peer(int socket, GIOCondition condition G_GNUC_UNUSED, gpointer data)
{
    Listener *listener = data;
    g_auto(Fd) fd = accept4(socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        /* Out of descriptors: the client waits in the backlog. */
        listener->source = g_timeout_add(ACCEPT_PAUSE_MS, resume, listener);
        return G_SOURCE_REMOVE;
    }

    Rights rights = fd >= 0 ? peer_rights(fd, listener->read_group) : RIGHTS_NONE;
    bool reader = rights == RIGHTS_LOOK;
    if (rights == RIGHTS_NONE || listener->peers.length >= PEER_LIMIT ||
        (reader && listener->readers >= READER_LIMIT))
        return G_SOURCE_CONTINUE;

    Peer *peer = g_rc_box_new0(Peer);
    peer->listener = listener;
    peer->link.data = peer;
    peer->fd = fd_steal(&fd);
    peer->passed = -1;
    peer->reader = reader;
    listener->readers += reader ? 1 : 0;
    peer->in = g_byte_array_new();
    peer->out = g_byte_array_new();
    g_queue_push_tail_link(&listener->peers, &peer->link);
    g_byte_array_append(peer->out, greetings[listener->role].own, GREETING_SIZE);
    (void)peer_flush(peer);
    return G_SOURCE_CONTINUE;
}

static int bind_socket(const char *path, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_auto(Fd) fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat old;
    bool stale = lstat(path, &old) == 0 && S_ISSOCK(old.st_mode);

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        error_set(error, REASON_INVALID,
                  "%s is too long for a socket, whose path ends at %zu bytes; use a shorter "
                  "--run-dir",
                  path, sizeof address.sun_path - 1);
    else if (fd < 0 || (stale && unlink(path) < 0) ||
             bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
             chmod(path, 0600) < 0 || listen(fd, SOMAXCONN) < 0)
        error_set_errno(error, errno, "cannot listen on %s", path);
    else
        return fd_steal(&fd);
    return -1;
}

Listener *wire_listen(const char *path, WireRole role, GError **error)
{
    int fd = bind_socket(path, error);

    if (fd < 0)
        return NULL;

    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){.path = g_strdup(path), .fd = fd, .role = role, .read_group = NO_GROUP};
    return listener;
}

void wire_serve(Listener *listener, WireHandler *handler)
{
    listener->handler = handler;
    listener->source = g_unix_fd_add(listener->fd, G_IO_IN, accept_peer, listener);
}

/* The socket's mode only spares the daemon the others' connections: accept_peer decides. */
static bool open_to_readers(const Listener *listener, GError **error)
{
    bool open = listener->read_group != NO_GROUP;

    return (lchown(listener->path, (uid_t)-1, open ? listener->read_group : getegid()) == 0 &&
            chmod(listener->path, open ? 0660 : 0600) == 0) ||
           error_set_errno(error, errno, "cannot set the group of %s", listener->path);
}

bool wire_admit_readers(Listener *listener, gid_t group, GError **error)
{
    if (group == listener->read_group && group == NO_GROUP)
        return true;
    for (const GList *link = listener->peers.head; link != NULL; link = link->next) {
        const Peer *peer = link->data;

        /* The main loop then closes it, as for any client that has left. */
        if (peer->reader && peer_rights(peer->fd, group) == RIGHTS_NONE)
            (void)shutdown(peer->fd, SHUT_RDWR);
    }
    listener->read_group = group;
    return open_to_readers(listener, error);
}

bool wire_repair(Listener *listener, GError **error)
{
    struct stat found;

    if (lstat(listener->path, &found) == 0)
        return true;

    int fd = bind_socket(listener->path, error);
    bool serving = listener->source != 0;
    if (fd < 0)
        return false;
    g_clear_handle_id(&listener->source, g_source_remove);
    fd_clear(&listener->fd);
    listener->fd = fd;
    if (serving)
        wire_serve(listener, listener->handler);
    return listener->read_group == NO_GROUP || open_to_readers(listener, error);
}

void wire_close(Listener *listener)
{
    if (listener == NULL)
        return;
    while (listener->peers.head != NULL)
        peer_close(listener->peers.head->data);
    g_clear_handle_id(&listener->source, g_source_remove);
    (void)unlink(listener->path); /* the next daemon replaces a socket that is left */
    fd_clear(&listener->fd);
    g_free(listener->path);
    g_free(listener);
}

bool envelope_is_open(const Envelope *envelope)
{
    return envelope->peer->listener != NULL;
}

bool envelope_is_from_reader(const Envelope *envelope)
{
    return envelope->peer->reader;
}

bool envelope_has_hung_up(const Envelope *envelope)
{
    return !envelope_is_open(envelope) ||
           poll(&(struct pollfd){.fd = envelope->peer->fd}, 1, 0) != 0;
}

void wire_reply(const Envelope *envelope, const char *body)
{
    if (envelope_is_open(envelope))
        peer_send(envelope->peer, envelope->route, envelope->length, body);
}

int envelope_take_descriptor(Envelope *envelope)
{
    return fd_steal(&envelope->passed);
}

void envelope_free(Envelope *envelope)
{
    if (envelope == NULL)
        return;
    envelope->peer->requests--;
    g_rc_box_release_full(envelope->peer, peer_clear);
    fd_clear(&envelope->passed);
    g_free(envelope);
}

bool wire_has_peers(const Listener *listener)
{
    return listener != NULL && listener->peers.length > 0;
}

void wire_publish(Listener *listener, const char *body)
{
    for (const GList *link = listener->peers.head; link != NULL; link = link->next) {
        Peer *peer = link->data;

        if (peer->out->len < BACKLOG_LIMIT)
            peer_send(peer, NULL, 0, body);
    }
}
