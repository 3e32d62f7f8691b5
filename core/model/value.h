/* SPDX-License-Identifier: MIT */
/*
 * One typed value out of a document. The keys of objects and the params of drivers share these,
 * so both accept the same spellings. An error's text is made to follow the key's name.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* No user or group: the id that chown takes for "leave it". Also "no mode". */
#define ID_UNSET UINT32_MAX

/* A size, or a percentage of one. One of the two is 0. */
typedef struct Amount {
    uint64_t bytes, percent;
} Amount;

/* Each checks `value` and stores it, or fails with an error. `text` points into `value`. */
bool value_text(const json_t *value, const char **text, GError **error);
bool value_flag(const json_t *value, bool *flag, GError **error);
bool value_number(const json_t *value, uint64_t most, uint64_t *number, GError **error);
bool value_size(const json_t *value, uint64_t *bytes, GError **error);
bool value_amount(const json_t *value, Amount *amount, GError **error);
bool value_duration(const json_t *value, uint64_t *milliseconds, GError **error);
bool value_mode(const json_t *value, uint32_t *mode, GError **error);
bool value_choice(const json_t *value, const char *const *names, int *choice, GError **error);
/* Checks that `value` is a list of strings that value_text accepts. */
bool value_texts(const json_t *value, GError **error);

/* As value_texts, but of any length and with any characters. */
bool value_strings(const json_t *value, GError **error);

/* These give a normalised path, for g_free. */
bool value_path(const json_t *value, char **path, GError **error);
bool value_relative_path(const json_t *value, char **path, GError **error);

/* Sets "must be `wanted`, not a list" and returns false. */
bool value_mismatch(const json_t *value, const char *wanted, GError **error);
