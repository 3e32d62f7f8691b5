/* SPDX-License-Identifier: MIT */
/* The settings and params that a driver declares, so that it never parses anything itself. */
#pragma once

#include "model/schema.h"
#include "plugin/driver.h"

/* Any volume or class takes this one: every node of the cluster sees the same storage there. */
#define PARAM_SHARED "shared"

bool params_declare(Params *params, const struct berth_param *declared, GError **error);
void params_clear(Params *params);

/* Checks the draft's params, and puts them into their normal form. With no `problems`, only asks.
 */
bool params_accept(const Params *params, Draft *draft, Problems *problems);

/* `given`, which may be NULL, with the defaults filled in. */
json_t *params_complete(const Params *params, json_t *given);

/* The choice as the driver spells it, or NULL. */
json_t *params_read_choice(const struct berth_param *param, const json_t *value, GError **error);

/* The names of the params with that flag; NULL if there are none. */
char **params_flagged(const Params *params, uint64_t flag);

/* The paths in the BERTH_SOURCE params: the `given` ones, then the defaults. NULL if none. */
char **params_sources(const Params *params, const json_t *given);
