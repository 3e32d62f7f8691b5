/* SPDX-License-Identifier: MIT */
/* The settings and params that a driver declares, so that it never parses anything itself. */
#pragma once

#include "model/schema.h"
#include "plugin/driver.h"

/* A param of every volume and class: the admin's word that all nodes see the same storage. */
#define PARAM_SHARED "shared"

/* Copies and checks a driver's list, which may be NULL. Call params_clear even after a failure. */
bool params_declare(Params *params, const struct berth_param *declared, GError **error);
void params_clear(Params *params);

/* Checks the draft's params and normalises them. */
bool params_accept(const Params *params, Draft *draft, Problems *problems);

/* A new reference to `given`, which may be NULL, with the defaults filled in. Do not change it. */
json_t *params_complete(const Params *params, json_t *given);

/* The same for the params of a volume or class. */
json_t *params_of_spec(const Params *params, const Spec *spec);

/* NULL if there is none of that name. */
const struct berth_param *params_find(const Params *params, const char *name);

/* A hint at the name that was meant, for g_free. */
char *params_hint(const Params *params, const char *typed);

/* The names of the params with that flag, for g_strfreev; NULL if there are none. */
char **params_flagged(const Params *params, uint64_t flag);

/* The paths in BERTH_SOURCE params, those given before defaults, for g_strfreev; NULL if none. */
char **params_sources(const Params *params, const Spec *spec);
