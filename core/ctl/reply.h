/* SPDX-License-Identifier: MIT */
/* From a reply to what the user sees, and the exit status. */
#pragma once

#include "ctl/invocation.h"

#define CODE_INVALID "invalid"
#define CODE_REFUSED "refused"
#define CODE_FAILED "failed"
#define CODE_TIMEOUT "timeout"
#define CODE_NO_DAEMON "no-daemon" /* berthctl's own */

/* A reply like the daemon's, for a failure on this side. */
json_t *reply_failure(const char *code, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool reply_has_code(const json_t *reply, const char *code);

/* Prints the warnings and the errors. */
void report_messages(const json_t *reply);

/* Takes over `reply`, and prints all of it. `print` may be NULL. */
ExitStatus report_reply(const Invocation *invocation, json_t *reply, Printer *print);

/* Reports bad usage, as JSON with --json, and returns EXIT_USAGE. */
ExitStatus report_usage_error(const Invocation *invocation, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
