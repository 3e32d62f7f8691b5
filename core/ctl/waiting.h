/* SPDX-License-Identifier: MIT */
#pragma once

#include "ctl/invocation.h"

/* Sends the request, and waits up to --timeout for all that it sets off. Returns the reply. */
json_t *ask_and_wait(const Invocation *invocation, json_t *request);
