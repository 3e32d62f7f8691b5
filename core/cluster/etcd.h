/* SPDX-License-Identifier: MIT */
/* A client of etcd's JSON gateway, through libcurl on the main loop. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct Etcd Etcd;

/* Receives a response. If `failure` is set, `answer` is NULL and the request has failed. */
typedef void EtcdListener(gpointer data, const json_t *answer, const char *failure);

/* Whether this build, on this machine, can reach etcd at all. */
bool etcd_is_supported(GError **error);

/* `settings` are those of the configuration's cluster group. They and `endpoint` must outlive the
 * result, which is NULL if libcurl is not usable. */
Etcd *etcd_new(const json_t *settings, const char *endpoint, GError **error);

/* Drops pending requests without calling their listeners. A listener must not call this. */
void etcd_free(Etcd *etcd);

/*
 * Posts `body`, which it takes over, to /v3/`path`. The listener is called once, and never before
 * this returns. With a `limit_ms` of 0 the response is a stream, and it is called for each message.
 */
void etcd_post(Etcd *etcd, const char *path, json_t *body, uint64_t limit_ms,
               EtcdListener *listener, gpointer data);
