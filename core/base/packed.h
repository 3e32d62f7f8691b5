/* SPDX-License-Identifier: MIT */
/*
 * A JSON object that is kept as its compact text, which takes an eighth of the memory of Jansson's
 * tree. It is copied and freed as any string is. NULL stands for an empty object.
 */
#pragma once

#include "base/json.h"

/* Stores the text of `object`, which may be NULL, and frees the text that was there. */
void packed_set(char **packed, const json_t *object);

/* A new object, which the caller may change; NULL for NULL. */
json_t *packed_open(const char *packed);

/* Whether the two have the same members, in any order. */
bool packed_equal(const char *left, const char *right);
