/* SPDX-License-Identifier: MIT */
/* An isolated shared object's process, which speaks the wire as any program does, with libnng. */
#pragma once

#include "base/error.h"
#include "plugin/driver.h"

#include <nng/nng.h>

/* Loads the file, connects to the sockets in that folder, and serves. It returns only on failure.
 */
void bridge_serve(const char *file, const char *sockets_folder, GError **error);

/* Takes over `value`. The message is NULL if there is no memory for it. */
nng_msg *bridge_pack(json_t *value);

/* Takes over the message. NULL if it is not JSON. */
json_t *bridge_unpack(nng_msg *message);

/* bridge-calls.c: makes the call of a request, and gives its reply. */
json_t *bridge_call(Driver *driver, const json_t *request);

/* Reports the progress of the calls under way, and learns which of them are cancelled. */
void bridge_follow_calls(nng_socket services);

/* Waits until a call is under way. */
void bridge_await_call(void);

/* bridge-events.c: hands events to the driver's notify, and publishes its reconcile requests. */
bool bridge_start_events(Driver *driver, nng_socket events, nng_socket notices, GError **error);

/* The reply to "sync". */
json_t *bridge_sync(const json_t *request);
