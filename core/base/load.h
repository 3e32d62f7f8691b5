/* SPDX-License-Identifier: MIT */
/*
 * Reads JSON. Jansson takes its input a byte at a time through callbacks, which makes a restart
 * with 10,000 volumes a quarter slower. So the compact objects that dump.c writes are read here,
 * and all other text, sound or not, is left to Jansson.
 */
#pragma once

#include "base/json.h"

/*
 * A value takes up to a hundred times the memory of its text, so values are counted before they
 * are parsed. A group costs twice what others do, and counts as two.
 */
enum { VALUE_LIMIT = 2000000, GROUP_WEIGHT = 2 };

/* An upper bound on the number of values that parsing the text would make. */
size_t load_count_values(const char *text, size_t length);

/* Returns what json_loadb would, but faster for compact text. */
json_t *load_json(const char *text, size_t length, size_t flags, json_error_t *error);

/* The fast path of load_json. NULL if the text must be left to Jansson. */
json_t *load_compact(const char *text, size_t length);
