/* SPDX-License-Identifier: MIT */
#include "plugin/wire/peer.h"

#include "base/fd.h"
#include "base/load.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    HANDSHAKE_BYTES = 8,
    HEADER_BYTES = 9, /* the byte MESSAGE_TYPE, and the length in 8 bytes */
    ID_BYTES = 4,
    MESSAGE_TYPE = 1,
    READ_BYTES = 64 << 10,
    QUOTED_BYTES = 80,
};

/* The numbers of nng's protocols. */
typedef enum Protocol { PUB = 0x20, SUB = 0x21, REQ = 0x30, REP = 0x31 } Protocol;

static const struct {
    const char *name;
    Protocol ours, theirs;
    size_t id_bytes;
} sockets[SOCKET_COUNT] = {
    [SOCKET_CALLS] = {"calls", REQ, REP, ID_BYTES},
    [SOCKET_SERVICES] = {"services", REP, REQ, ID_BYTES},
    [SOCKET_EVENTS] = {"events", PUB, SUB, 0},
    [SOCKET_NOTICES] = {"notices", SUB, PUB, 0},
};

const char *socket_name(SocketKind socket)
{
    return sockets[socket].name;
}

Peer *peer_new(SocketKind socket, int fd, uint64_t serial)
{
    const guint8 handshake[HANDSHAKE_BYTES] = {0, 'S', 'P', 0, 0, (guint8)sockets[socket].ours};
    Peer *peer = g_new(Peer, 1);

    *peer = (Peer){socket, fd, serial, .in = g_byte_array_new(), .out = g_byte_array_new()};
    g_byte_array_append(peer->out, handshake, sizeof handshake);
    peer_flush(peer);
    return peer;
}

void peer_free(Peer *peer)
{
    fd_clear(&peer->fd);
    g_byte_array_unref(peer->in);
    g_byte_array_unref(peer->out);
    g_free(peer);
}

void peer_receive(Peer *peer)
{
    guint8 bytes[READ_BYTES];
    ssize_t count = TEMP_FAILURE_RETRY(recv(peer->fd, bytes, sizeof bytes, MSG_DONTWAIT));

    if (count == 0 || (count < 0 && errno != EAGAIN))
        peer->closed = true;
    if (count <= 0)
        return;
    g_byte_array_remove_range(peer->in, 0, (guint)peer->taken);
    peer->taken = 0;
    g_byte_array_append(peer->in, bytes, (guint)count);
}

void peer_flush(Peer *peer)
{
    if (peer->out->len == 0)
        return;

    ssize_t count = TEMP_FAILURE_RETRY(
        send(peer->fd, peer->out->data, peer->out->len, MSG_DONTWAIT | MSG_NOSIGNAL));
    /* A peer that has gone may have sent something first, so only reading marks it as closed. */
    if (count < 0 && errno != EAGAIN)
        count = (ssize_t)peer->out->len;
    if (count > 0)
        g_byte_array_remove_range(peer->out, 0, (guint)count);
}

static void append_number(GByteArray *to, uint64_t number, size_t bytes)
{
    uint64_t big_endian = GUINT64_TO_BE(number);

    g_byte_array_append(to, (const guint8 *)&big_endian + sizeof big_endian - bytes, (guint)bytes);
}

static uint64_t read_number(const guint8 *from, size_t bytes)
{
    uint64_t number = 0;

    for (size_t i = 0; i < bytes; i++)
        number = number << 8U | from[i];
    return number;
}

void peer_send(Peer *peer, uint32_t id, const json_t *body)
{
    g_autofree char *text = json_to_text(body);
    size_t id_bytes = sockets[peer->socket].id_bytes;
    size_t length = strlen(text);

    append_number(peer->out, MESSAGE_TYPE, 1);
    append_number(peer->out, id_bytes + length, sizeof(uint64_t));
    append_number(peer->out, id, id_bytes);
    g_byte_array_append(peer->out, (const guint8 *)text, (guint)length);
    peer_flush(peer);
}

static char *quote(const Peer *peer, const guint8 *bytes, size_t count)
{
    if (peer->discreet)
        return g_strdup("(not shown, as the driver has read a secret)");

    GString *text = g_string_new("`");
    for (size_t i = 0; i < MIN(count, QUOTED_BYTES); i++)
        g_string_append_printf(text, g_ascii_isprint(bytes[i]) ? "%c" : "\\x%02x", bytes[i]);
    g_string_append(text, count > QUOTED_BYTES ? "`..." : "`");
    return g_string_free(text, false);
}

/* Sets `it sent WHAT on "SOCKET": BYTES`. It takes over `what`. */
static bool refuse(const Peer *peer, char *what, const guint8 *bytes, size_t count, GError **error)
{
    g_autofree char *words = what;
    g_autofree char *quoted = quote(peer, bytes, count);

    return error_set(error, REASON_INVALID, "on \"%s\" it sent %s: %s", socket_name(peer->socket),
                     words, quoted);
}

static bool take_handshake(Peer *peer, GError **error)
{
    Protocol theirs = sockets[peer->socket].theirs;
    const guint8 expected[HANDSHAKE_BYTES] = {0, 'S', 'P', 0, 0, (guint8)theirs};

    if (memcmp(peer->in->data, expected, MIN(peer->in->len, sizeof expected)) != 0)
        return refuse(peer, g_strdup_printf("no handshake 00 53 50 00 00 %02x 00 00, but", theirs),
                      peer->in->data, peer->in->len, error);
    peer->greeted = peer->in->len >= sizeof expected;
    peer->taken = peer->greeted ? sizeof expected : 0;
    return peer->greeted;
}

static json_t *parse_body(const Peer *peer, const guint8 *bytes, size_t count, GError **error)
{
    json_error_t flaw = {0};

    if (load_count_values((const char *)bytes, count) > PEER_MESSAGE_VALUES) {
        refuse(peer, g_strdup_printf("more than %d values", PEER_MESSAGE_VALUES), bytes, count,
               error);
        return NULL;
    }

    json_t *body = load_json((const char *)bytes, count, 0, &flaw);
    if (json_is_object(body))
        return body;
    refuse(peer,
           body != NULL ? g_strdup("JSON that is no object")
                        : g_strdup_printf("what is not JSON (at byte %d)", flaw.position),
           bytes, count, error);
    json_decref(body);
    return NULL;
}

bool peer_take(Peer *peer, Frame *frame, GError **error)
{
    if (peer->in->len == peer->taken || (!peer->greeted && !take_handshake(peer, error)))
        return false;

    const guint8 *bytes = peer->in->data + peer->taken;
    size_t count = peer->in->len - peer->taken;
    size_t id_bytes = sockets[peer->socket].id_bytes;
    if (count > 0 && (bytes[0] != MESSAGE_TYPE || peer->socket == SOCKET_EVENTS))
        return refuse(peer,
                      g_strdup(peer->socket == SOCKET_EVENTS
                                   ? "something, where it may only listen"
                                   : "a message that does not start with the byte 01"),
                      bytes, count, error);
    if (count < HEADER_BYTES)
        return false;

    uint64_t length = read_number(bytes + 1, sizeof length);
    if (length > PEER_MESSAGE_BYTES || length < id_bytes)
        return refuse(peer,
                      g_strdup_printf("a message of %" PRIu64 " bytes, where %zu to %d are allowed",
                                      length, id_bytes, PEER_MESSAGE_BYTES),
                      bytes, count, error);
    if (count - HEADER_BYTES < length)
        return false;
    peer->taken += HEADER_BYTES + (size_t)length;
    frame->id = (uint32_t)read_number(bytes + HEADER_BYTES, id_bytes);
    if (id_bytes > 0 && frame->id <= INT32_MAX)
        return refuse(peer, g_strdup("a message without a request id"), bytes + HEADER_BYTES,
                      (size_t)length, error);
    frame->body =
        parse_body(peer, bytes + HEADER_BYTES + id_bytes, (size_t)length - id_bytes, error);
    return frame->body != NULL;
}

char *peer_describe_rest(const Peer *peer)
{
    size_t count = peer->in->len - peer->taken;

    if (count == 0)
        return peer->greeted
                   ? NULL
                   : g_strdup_printf("on \"%s\" it sent no handshake", socket_name(peer->socket));

    g_autofree char *quoted = quote(peer, peer->in->data + peer->taken, count);
    return g_strdup_printf("on \"%s\" it sent only the first %zu bytes of a message: %s",
                           socket_name(peer->socket), count, quoted);
}
