/* SPDX-License-Identifier: MIT */
/* A client of etcd's JSON gateway. It logs in when it must, and tells refusals from outages. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct Etcd Etcd;

typedef struct EtcdFailure {
    const char *message; /* with the endpoint, and in etcd's words if it gave any */
    bool refused;        /* etcd has answered, and has said no */
} EtcdFailure;

/* Receives a response. If `failure` is set, `answer` is NULL and the request has ended. */
typedef void EtcdListener(gpointer data, const json_t *answer, const EtcdFailure *failure);

/* `settings` are those of the configuration's cluster group. They and `endpoint` must outlive the
 * result, which is NULL if libcurl or the password is not usable. */
Etcd *etcd_new(const json_t *settings, const char *endpoint, GError **error);

/* How many bytes of keys and values a change may have before it is cut into parts. */
size_t etcd_part_bytes(void);

/* Drops pending requests without calling their listeners. A listener must not call this. */
void etcd_free(Etcd *etcd);

/*
 * Posts `body`, which it takes over, to /v3/`path`. The listener is called once, and never before
 * this returns. With a `limit_ms` of 0 the response is a stream, and it is called for each message.
 */
void etcd_post(Etcd *etcd, const char *path, json_t *body, uint64_t limit_ms,
               EtcdListener *listener, gpointer data);

/* Drops the requests that were posted with this `data`. A listener may call it. */
void etcd_cancel(Etcd *etcd, gconstpointer data);
