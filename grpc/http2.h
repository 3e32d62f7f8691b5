/* SPDX-License-Identifier: MIT */
/* What the client and the server share: an nghttp2 session on a socket that does not block. */
#pragma once

#include "grpc/body.h"

#include <nghttp2/nghttp2.h>

#define GRPC_CONTENT_TYPE "application/grpc"

typedef struct {
    int fd;
    nghttp2_session *session;
    const uint8_t *unsent; /* What the socket has not yet taken. The session owns it. */
    size_t unsent_length;
} Http2;

/* These two move what they can without waiting. False means that the connection is over. */
bool http2_receive(Http2 *link);
bool http2_send(Http2 *link);

/* The events to poll for; none if both sides have finished. */
short http2_events(const Http2 *link);

void http2_close(Http2 *link);

nghttp2_nv http2_header(const char *name, const char *value);

/* Copies the next part of a body for nghttp2, and flags its end. Returns the part's length. */
ssize_t http2_read_body(GrpcBody *body, uint8_t *buffer, size_t room, uint32_t *flags);

/* The monotonic clock. */
int64_t grpc_clock_ms(void);
