/* SPDX-License-Identifier: MIT */
/* A client's connection to berthd, for berthctl, mount.berth and berth-csi. */
#pragma once

#include "api/protocol.h"
#include "base/json.h"

#include <nng/nng.h>

#define CODE_INVALID "invalid"
#define CODE_REFUSED "refused"
#define CODE_FAILED "failed"
#define CODE_TIMEOUT "timeout"
#define CODE_NO_DAEMON "no-daemon" /* the client's own */

/* Set `run_dir`; the socket is opened by the first call. */
typedef struct Client {
    const char *run_dir;
    nng_socket socket;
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

/* A reply like the daemon's, for a failure on this side. */
json_t *reply_failure(const char *code, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool reply_has_code(const json_t *reply, const char *code);

/* Like client_call, and passes `fd` with the request. It has a connection of its own. */
json_t *client_call_with_fd(const Client *client, const json_t *request, int fd,
                            uint64_t timeout_ms);

/*
 * Like client_call, but on a connection of its own and without libnng's threads, so any thread may
 * call it. It hangs up as soon as `cancel_fd` is readable, which the daemon takes as giving up.
 */
json_t *client_call_once(const Client *client, const json_t *request, int cancel_fd,
                         uint64_t timeout_ms);

/* Connects in the background to the socket `name` in the run folder. Returns nng's status. */
int client_dial(nng_socket socket, const char *run_dir, const char *name);

/* Takes over the message. NULL if it is not a JSON object. */
json_t *message_to_json(nng_msg *message);
