/* SPDX-License-Identifier: MIT */
/* Sizes and durations as people write them, like "1.5GiB" and "2m30s". Texts are for g_free. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define KIB (UINT64_C(1) << 10U)
#define MIB (UINT64_C(1) << 20U)
#define GIB (UINT64_C(1) << 30U)

/* The most bytes or milliseconds that the parsers take. */
#define LARGEST_AMOUNT (UINT64_C(1) << 60U)

/* The parsers fail with a message that shows how to write the value. */
bool size_parse(const char *text, uint64_t *bytes, GError **error);
char *size_format(uint64_t bytes);

bool duration_parse(const char *text, uint64_t *milliseconds, GError **error);
char *duration_format(uint64_t milliseconds);
