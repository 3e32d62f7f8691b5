/* SPDX-License-Identifier: MIT */
/* HTTP requests to etcd, through libcurl on the main loop. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct Transport Transport;

/* What has come of a request: its whole body, a line of its stream, or a failure. */
typedef struct Delivery {
    const char *text; /* it does not end in NUL */
    size_t length;
    const char *failure; /* NULL if there is a text */
    bool last;           /* nothing more will come */
} Delivery;

typedef struct Post Post;

/* One request. Embed it; it must stay as it is until its last delivery, or until it is cancelled.
 */
struct Post {
    char *url, *body;
    uint64_t limit_ms; /* 0 makes the response a stream of lines */
    void (*deliver)(Post *post, const Delivery *delivery);
};

/* Whether this build, on this machine, can reach etcd at all. */
bool transport_is_supported(GError **error);

/* `settings` are those of the configuration's cluster group, and must outlive the result. */
Transport *transport_new(const json_t *settings, GError **error);

/* Drops the pending requests. It must not be called during a delivery. */
void transport_free(Transport *transport);

/* Nothing is delivered before this returns. `token` may be NULL. */
void transport_post(Transport *transport, Post *post, const char *token);

/* Nothing more is delivered for the request. It may be called during a delivery. */
void transport_cancel(Transport *transport, const Post *post);
