/* SPDX-License-Identifier: MIT */
/* etcd's JSON gateway, through libcurl on the main loop. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct Etcd Etcd;

/* Embed it. With `error`, there is no answer, and none will follow. */
typedef struct EtcdListener EtcdListener;
struct EtcdListener {
    void (*heard)(EtcdListener *listener, const json_t *answer, const GError *error);
};

/* Whether this build, on this machine, can reach etcd at all. */
bool etcd_is_supported(GError **error);

/* `settings` are those of the configuration's cluster group. */
Etcd *etcd_new(json_t *settings, const char *endpoint, GError **error);

/* What is under way is dropped unheard. Not from within a listener. */
void etcd_free(Etcd *etcd);

/*
 * Takes over `body`. The listener hears once, and never before this returns; with no time limit it
 * hears each answer of a stream.
 */
void etcd_post(Etcd *etcd, const char *path, json_t *body, uint64_t limit_ms,
               EtcdListener *listener);
