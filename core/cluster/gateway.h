/* SPDX-License-Identifier: MIT */
/*
 * The JSON of etcd's gateway, which has bytes as base64, 64-bit numbers as strings, and leaves out
 * what is zero. Each function gives a new value.
 */
#pragma once

#include "base/json.h"

/*
 * etcd takes 128 operations in a transaction, less those of each that it is nested in. Two levels
 * of this many leave room for the guards.
 */
enum { GROUP_SIZE = 60, MOST_OPERATIONS = GROUP_SIZE * GROUP_SIZE };

json_t *gateway_text(const char *text);
json_t *gateway_number(uint64_t number);
char *gateway_get_text(const json_t *object, const char *key);
uint64_t gateway_get_number(const json_t *object, const char *key);

/* The revision that etcd had when it gave the answer. */
uint64_t gateway_revision(const json_t *answer);

/* A request about one key; and about those from `first` to the last that starts with `last`. */
json_t *gateway_key(const char *prefix, const char *key);
json_t *gateway_range(const char *prefix, const char *first, const char *last);

/* Takes over at most MOST_OPERATIONS, and nests them so that one transaction holds them. */
json_t *gateway_nest(json_t *operations);

/* Appends to `pairs` the keys and values that a transaction has read, however it was nested. */
void gateway_collect(const json_t *answer, json_t *pairs);
