/* SPDX-License-Identifier: MIT */
/*
 * The three nng sockets between the daemon and one isolated driver, in a folder of their own. The
 * driver's process listens on all of them, so that its death cannot harm a listener that stays.
 *
 *   calls  req/rep  a call (exchange.h), or { sync: N, state? } -> { seen, last, reconcile }
 *   down   pub/sub  { number, volume, up }: what became of the driver's volumes; or { cancel:
 * VOLUME } up     pub/sub  { last, reconcile? }: look at this volume again; or { progress, done,
 * total }
 *
 * Pub/sub drops messages, so both directions are numbered. A sync repairs both: its reply repeats
 * the reconcile requests after N, and a driver that has not `seen` all is sent the whole state.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <nng/nng.h>

/* One end of the three sockets. */
typedef struct Channel {
    nng_socket calls, down, up;
} Channel;

/* The driver's process listens. The daemon dials, and does not wait for it. */
typedef enum ChannelEnd { CHANNEL_DAEMON, CHANNEL_DRIVER } ChannelEnd;

/* Opens and closes one end. After a failure, nothing is open. */
bool channel_open(Channel *channel, const char *folder, ChannelEnd end, GError **error);
void channel_close(Channel *channel);

/* A new message with the value as JSON text; NULL if there is no memory for it. */
nng_msg *channel_pack(const json_t *value);

/* Takes over the message. NULL if it is not JSON. */
json_t *channel_unpack(nng_msg *message);

/* Takes over `value`. It may be lost, as any published message may. */
void channel_publish(nng_socket socket, json_t *value);
