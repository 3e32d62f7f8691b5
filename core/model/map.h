/* SPDX-License-Identifier: MIT */
/*
 * A map of texts under keys that nobody declares. It is written as a group, { tier = "gold"; }, or
 * as a list, [ "example.com/tier=gold" ], since libconfig allows no dot or slash in a name.
 */
#pragma once

#include "model/value.h"

enum { MAP_LIMIT = 256 };

/* A new object of strings, sorted by key; or NULL. The error's text follows the key's name. */
json_t *map_read(json_t *value, GError **error);

/* Whether `value` is an object that has only strings. */
bool map_is_normal(json_t *value, GError **error);
