/* SPDX-License-Identifier: MIT */
/* The connection to berthd. */
#pragma once

#include "ctl/invocation.h"

#include <nng/nng.h>

/* Set `run_dir`; the socket is opened by the first call. */
typedef struct Client {
    const char *run_dir;
    nng_socket socket;
    bool open;
} Client;

void client_close(Client *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Client, client_close)

/* The monotonic clock, in milliseconds. Deadlines use it. */
uint64_t clock_ms(void);

/* Milliseconds until `deadline`; 0 once it has passed. */
uint64_t time_until(uint64_t deadline);

/* A new request with its version and command set. */
json_t *request_new(const char *command);

/*
 * Sends the request at most once, and gives up after `timeout_ms`. The caller owns the reply, which
 * is never NULL: a local failure is a reply too, with CODE_NO_DAEMON if a retry might succeed.
 */
json_t *client_call(Client *client, const json_t *request, uint64_t timeout_ms);

/* Like client_call, on a connection of its own and limited by --timeout. */
json_t *client_ask(const Invocation *invocation, const json_t *request);

/* Connects in the background to the socket `name` in the run folder. Returns nng's status. */
int client_dial(nng_socket socket, const char *run_dir, const char *name);

/* Takes over the message. NULL if it is not a JSON object. */
json_t *message_to_json(nng_msg *message);
