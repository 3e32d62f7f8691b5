/* SPDX-License-Identifier: MIT */
/*
 * One connection of a driver's process, in the framing of nng's IPC transport. It never blocks.
 *
 * libnng cannot be Berth's end: its listener stops accepting once a peer hangs up during the
 * handshake, and it drops a peer that sends rubbish or too much without a word of what it sent.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* The sockets that a driver connects to. */
typedef enum SocketKind {
    SOCKET_CALLS,    /* Berth asks, the driver replies */
    SOCKET_SERVICES, /* the driver asks, Berth replies */
    SOCKET_EVENTS,   /* Berth publishes */
    SOCKET_NOTICES,  /* the driver publishes */
    SOCKET_COUNT
} SocketKind;

/* The most that a driver may send in one message. */
enum { PEER_MESSAGE_BYTES = 4 << 20, PEER_MESSAGE_VALUES = 100000 };

/* Its file's name in the folder of sockets. */
const char *socket_name(SocketKind socket);

/* A connection, with what has been read and not yet taken, and what is yet to be written. */
typedef struct Peer {
    SocketKind socket;
    int fd;
    uint64_t serial;      /* unlike the descriptor, it is never used again */
    bool greeted, closed; /* its handshake has come; it has hung up */
    bool discreet;        /* errors do not quote what it sent, which may hold a secret */
    int64_t paused_until; /* it is not read before then */
    GByteArray *in, *out;
    size_t taken; /* of `in` */
} Peer;

/* A message. Only those of req/rep have an id. */
typedef struct Frame {
    uint32_t id;
    json_t *body; /* an object, for json_decref */
} Frame;

/* Takes over `fd`, and sends the handshake. */
Peer *peer_new(SocketKind socket, int fd, uint64_t serial);
void peer_free(Peer *peer);

/* Reads some of what has arrived, and writes what it can of the rest. */
void peer_receive(Peer *peer);
void peer_flush(Peer *peer);

/* The next whole message. False if there is none yet, or with an error if it sent rubbish. */
bool peer_take(Peer *peer, Frame *frame, GError **error);

/* The start of an unfinished message in words, for g_free; NULL if there is none. */
char *peer_describe_rest(const Peer *peer);

/* Sends the message, or queues it. */
void peer_send(Peer *peer, uint32_t id, const json_t *body);
