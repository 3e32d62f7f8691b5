/* SPDX-License-Identifier: MIT */
/* From a reply to what the user sees, and the exit status. */
#pragma once

#include "api/client.h"
#include "ctl/invocation.h"

/* Sends the request on a connection of its own, and waits for at most --timeout. */
json_t *client_ask(const Invocation *invocation, const json_t *request);

/* Prints the warnings and the errors. */
void report_messages(const json_t *reply);

/* Takes over `reply`, and prints all of it. `print` may be NULL. */
ExitStatus report_reply(const Invocation *invocation, json_t *reply, Printer *print);

/* Reports bad usage, as JSON with --json, and returns EXIT_USAGE. */
ExitStatus report_usage_error(const Invocation *invocation, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
