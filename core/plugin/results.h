/* SPDX-License-Identifier: MIT */
/* Checks what a driver gives back against what the interface and its own table declare. */
#pragma once

#include "plugin/call.h"

/* Checks a successful call. If its results are wrong, makes it uncertain, and returns false. */
bool results_check(Call *call);

/* The table's checks: of the berth.* keys; of those and the new size; of those and the params. */
bool results_check_reserved(const Call *call, GError **error);
bool results_check_growth(const Call *call, GError **error);
bool results_check_volume(const Call *call, GError **error);
/* pools.c: checks that a pool has a name, and figures that can be true. */
bool results_check_pool(const Call *call, GError **error);

/* The new volume's params from the checked results of provision; NULL if it has none. */
json_t *results_to_params(const Driver *driver, const json_t *results);
