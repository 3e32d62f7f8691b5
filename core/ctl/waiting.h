/* SPDX-License-Identifier: MIT */
/* Requests that wait for their work to finish, with a progress line on a terminal. */
#pragma once

#include "ctl/invocation.h"

/*
 * Sends the request, and waits up to --timeout for the work it starts. The caller owns the reply.
 */
json_t *ask_and_wait(const Invocation *invocation, json_t *request);

/* A new request named after the command, with its operands and its options' fields. */
json_t *request_from(const Invocation *invocation);

/*
 * Sends the command's request once, with the descriptor `fd` unless that is -1, and returns the
 * reply when the work has ended. The daemon cancels the work if berthctl goes away.
 */
json_t *ask_procedure(const Invocation *invocation, int fd);
