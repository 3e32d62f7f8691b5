/* SPDX-License-Identifier: MIT */
/* The value of one param, read by the type that its driver declares for it. */
#pragma once

#include "model/value.h"

#include <berth/driver.h>

/* The value in its normal form, as a new reference; or NULL. */
json_t *param_read(const struct berth_param *param, json_t *value, GError **error);

/* The same for text that stands for any type, as a default does: "3", "true" or "[]". */
json_t *param_read_text(const struct berth_param *param, const char *text, GError **error);

/* Whether two values are equal, or both NULL. */
static inline bool param_equal(const json_t *left, const json_t *right)
{
    return left == right || json_equal(left, right);
}
