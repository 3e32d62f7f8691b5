/* SPDX-License-Identifier: MIT */
/* Checks what a driver gives back against what the interface and its own table declare. */
#pragma once

#include "plugin/call.h"

/* Whether anything reads the results of the operation. */
bool results_matter(DriverOperation operation);

/* Checks a successful call. If its results are wrong, makes it uncertain, and returns false. */
bool results_check(Call *call);

/* The new volume's params from the checked results of provision; NULL if it has none. */
json_t *results_to_params(const Driver *driver, const json_t *results);
