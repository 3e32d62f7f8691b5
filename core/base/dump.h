/* SPDX-License-Identifier: MIT */
/* Writes compact JSON member by member, where building the tree first would cost too much. */
#pragma once

#include "base/json.h"

/* Starts a member of the object that is open. Its value must follow. */
void dump_key(GString *out, const char *key);

/* Bytes that are not UTF-8 are replaced. NULL becomes null. */
void dump_text(GString *out, const char *text);
void dump_integer(GString *out, json_int_t number);
void dump_json(GString *out, const json_t *value);

/* These append a key with its value, unless that is NULL. */
void dump_text_member(GString *out, const char *key, const char *text);
void dump_json_member(GString *out, const char *key, const json_t *value);
