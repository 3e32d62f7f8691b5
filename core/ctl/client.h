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

/* Milliseconds on the clock that deadlines go by. */
uint64_t clock_ms(void);

/* 0 once it has passed. */
uint64_t time_until(uint64_t deadline);

json_t *request_new(const char *command);

/*
 * Sends the request at most once, and gives up after `patience_ms`. Never NULL: a failure to get
 * an answer is a reply too, with CODE_NO_DAEMON if a later call might do better.
 */
json_t *client_call(Client *client, const json_t *request, uint64_t patience_ms);

/* One call on a connection of its own, as patient as --timeout says. */
json_t *client_ask(const Invocation *invocation, const json_t *request);

/* Connects in the background to the socket `name` in the run folder. Returns nng's status. */
int client_dial(nng_socket socket, const char *run_dir, const char *name);

/* Takes over the message. NULL if it is not a JSON object. */
json_t *message_to_json(nng_msg *message);
