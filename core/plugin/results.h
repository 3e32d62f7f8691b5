/* SPDX-License-Identifier: MIT */
/* Checks what a driver gives back against what the interface and its own table declare. */
#pragma once

#include "plugin/call.h"

/* Whether anything reads the results of the operation. */
bool results_matter(DriverOperation operation);

/* Makes a call that is done uncertain, with an error, if its results are wrong. False if so. */
bool results_check(Call *call);

/* The new volume's params from the checked results of provision; NULL if it has none. */
json_t *results_to_params(const Driver *driver, const json_t *results);
