/* SPDX-License-Identifier: MIT */
/* Moves bytes between a socket and an nghttp2 session. */
#include "grpc/http2.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { READ_SIZE = 16384 };

bool http2_receive(Http2 *link)
{
    uint8_t buffer[READ_SIZE];
    ssize_t length = recv(link->fd, buffer, sizeof buffer, MSG_DONTWAIT);

    if (length < 0)
        return errno == EAGAIN || errno == EINTR;
    return length > 0 && nghttp2_session_mem_recv(link->session, buffer, (size_t)length) >= 0;
}

bool http2_send(Http2 *link)
{
    for (;;) {
        if (link->unsent_length == 0) {
            ssize_t length = nghttp2_session_mem_send(link->session, &link->unsent);

            if (length <= 0)
                return length == 0;
            link->unsent_length = (size_t)length;
        }

        ssize_t sent =
            send(link->fd, link->unsent, link->unsent_length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR;
        link->unsent += sent;
        link->unsent_length -= (size_t)sent;
    }
}

short http2_events(const Http2 *link)
{
    return (short)((nghttp2_session_want_read(link->session) ? POLLIN : 0) |
                   (link->unsent_length > 0 ? POLLOUT : 0));
}

void http2_close(Http2 *link)
{
    nghttp2_session_del(link->session);
    if (link->fd >= 0)
        (void)close(link->fd); /* A socket has nothing left to report. */
    *link = (Http2){.fd = -1};
}

nghttp2_nv http2_header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NONE};
}

ssize_t http2_read_body(GrpcBody *body, uint8_t *buffer, size_t room, uint32_t *flags)
{
    size_t left = body->length - body->sent;
    size_t length = left < room ? left : room;

    memcpy(buffer, body->bytes + body->sent, length);
    body->sent += length;
    if (length == left)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)length;
}

int64_t grpc_clock_ms(void)
{
    struct timespec now = {0};

    (void)clock_gettime(CLOCK_MONOTONIC, &now); /* Linux always has this clock. */
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
