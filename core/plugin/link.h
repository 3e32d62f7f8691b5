/* SPDX-License-Identifier: MIT */
/*
 * The three nng sockets between the daemon and one isolated driver, in a folder of their own. The
 * driver's process listens on all of them, so that its death cannot harm a listener that stays.
 *
 *   calls  req/rep  a call (exchange.h), or { sync: N, snapshot? } -> { seen, last, wishes }
 *   down   pub/sub  { number, volume, up }: what became of the driver's volumes
 *   up     pub/sub  { last, wish? }: look at this volume again; or { progress, done, total }
 *
 * A "wish" is a driver's request to reconcile a volume.
 *
 * Pub/sub drops messages, so both directions are numbered. A sync repairs both: its reply replays
 * the wishes after N, and a driver that has not `seen` all is sent a snapshot.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <nng/nng.h>

/* One end of the three sockets. */
typedef struct Link {
    nng_socket calls, down, up;
} Link;

/* Opens the driver's end. */
bool link_listen(Link *link, const char *folder, GError **error);

/* Opens the daemon's end, without waiting for the driver's. */
bool link_dial(Link *link, const char *folder, GError **error);
void link_close(Link *link);

/* A new message with the value as JSON text; NULL if there is no memory for it. */
nng_msg *link_pack(const json_t *value);

/* Takes over the message. NULL if it is not JSON. */
json_t *link_unpack(nng_msg *message);

/* Takes over `value`. It may be lost, as any published message may. */
void link_publish(nng_socket socket, json_t *value);
