/* SPDX-License-Identifier: MIT */
/* The host's services, for a driver that asks for them over the wire. Each is a row of a table. */
#pragma once

#include "plugin/call.h"

/* Carries out the request within a call that is under way, and gives the answer. */
json_t *dispatch_service(Call *call, const json_t *request);

/* The same for a request that belongs to no call. `config` and `state_dir` may be NULL. */
json_t *dispatch_alone(const char *driver, const Spec *config, const char *state_dir,
                       const json_t *request);

/* Whether the request names a service, and has its arguments. It carries nothing out. */
bool dispatch_check(const json_t *request, GError **error);

/* The names of all services, as a new list. */
json_t *dispatch_names(void);
