/* SPDX-License-Identifier: MIT */
/* The folder that a new driver starts from. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/*
 * Makes the folder `name`, which must not exist, in the working folder. `language` may be NULL.
 * Gives { name, language, files, driver, build }; or NULL, with REASON_INVALID for a bad argument.
 */
json_t *scaffold_write(const char *name, const char *language, GError **error);
