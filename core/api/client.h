/* SPDX-License-Identifier: MIT */
/* Calls to berthd, for berthctl, mount.berth and berth-csi. Any thread may make them. */
#pragma once

#include "api/protocol.h"
#include "base/json.h"

#define CODE_INVALID "invalid"
#define CODE_REFUSED "refused"
#define CODE_FAILED "failed"
#define CODE_TIMEOUT "timeout"
#define CODE_NO_DAEMON "no-daemon" /* the client's own */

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
json_t *client_call(const char *run_dir, const json_t *request, uint64_t timeout_ms);

/* A reply like the daemon's, for a failure on this side. */
json_t *reply_failure(const char *code, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool reply_has_code(const json_t *reply, const char *code);

/* Like client_call, and passes `fd` with the request. */
json_t *client_call_with_fd(const char *run_dir, const json_t *request, int fd,
                            uint64_t timeout_ms);

/* Like client_call, but hangs up once `cancel_fd` is readable. The daemon takes that as giving up.
 */
json_t *client_call_cancellable(const char *run_dir, const json_t *request, int cancel_fd,
                                uint64_t timeout_ms);
