/* SPDX-License-Identifier: MIT */
/* Requests that wait for their work to finish, with a progress line on a terminal. */
#pragma once

#include "ctl/invocation.h"

/*
 * Sends the request, and waits up to --timeout for the work it starts. The caller owns the reply.
 */
json_t *ask_and_wait(const Invocation *invocation, json_t *request);
