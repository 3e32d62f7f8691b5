/* SPDX-License-Identifier: MIT */
/*
 * The listening end of nng's IPC transport, for rep and pub, on the main loop.
 *
 * libnng 1.5 cannot be that end: its listener stops accepting, for good and in silence, once a
 * client hangs up during the handshake, which any client does that gives up on a busy daemon.
 * Here a client can harm only its own connection.
 */
#pragma once

#include "api/peers.h"
#include "base/error.h"

typedef enum WireRole { WIRE_REP, WIRE_PUB } WireRole;

typedef struct Listener Listener;

/* Where the reply to one request goes. */
typedef struct Envelope Envelope;

typedef struct WireHandler WireHandler;
/* The callbacks of a WIRE_REP listener. */
struct WireHandler {
    /* `body` is NULL if the request was larger than MESSAGE_LIMIT. Takes over the envelope. */
    void (*request)(WireHandler *handler, Envelope *envelope, const char *body, size_t length);
    void (*hung_up)(WireHandler *handler);
};

/* Clients can connect from now on, and are served from wire_serve on. */
Listener *wire_listen(const char *path, WireRole role, GError **error);
/* Starts accepting clients. `handler` is NULL for WIRE_PUB. */
void wire_serve(Listener *listener, WireHandler *handler);
/*
 * Lets the members of `group` connect and look, or with NO_GROUP nobody. Those whom an earlier call
 * let in are cut off, unless they are members too.
 */
bool wire_admit_readers(Listener *listener, gid_t group, GError **error);

/* Disconnects the clients, removes the socket and frees the listener, which may be NULL. */
void wire_close(Listener *listener);

/* Listens anew if the socket has been removed. Clients that are connected stay so. */
bool wire_repair(Listener *listener, GError **error);

/* Does nothing if the client has gone. The caller still frees the envelope. */
void wire_reply(const Envelope *envelope, const char *body);
/* False once the main loop has closed the client's connection. */
bool envelope_is_open(const Envelope *envelope);

/* Whether the client may only look. */
bool envelope_is_from_reader(const Envelope *envelope);

/* Asks the socket itself, as the main loop may not have come to the hang-up yet. */
bool envelope_has_hung_up(const Envelope *envelope);

/* The descriptor that came with the request, for the caller to close; -1 if none did. */
int envelope_take_descriptor(Envelope *envelope);

void envelope_free(Envelope *envelope);

bool wire_has_peers(const Listener *listener);
/* Sends to every subscriber, except those that are far behind. */
void wire_publish(Listener *listener, const char *body);
