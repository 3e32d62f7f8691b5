/* SPDX-License-Identifier: MIT */
/*
 * Helpers for Jansson. As in GLib, running out of memory aborts, so building a value cannot fail.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* These take over `value`. NULL becomes null. */
void put_json(json_t *object, const char *key, json_t *value);
void push_json(json_t *array, json_t *value);

/* A new object with one member. It takes over `value` likewise. */
json_t *json_with(const char *key, json_t *value);

/* Bytes that are not UTF-8 are replaced. NULL becomes null. */
json_t *text_to_json(const char *text);
void put_text(json_t *object, const char *key, const char *text);
void put_number(json_t *object, const char *key, uint64_t number);
void put_flag(json_t *object, const char *key, bool flag);
json_t *strv_to_json(const char *const *texts);

/* Copies the members of `from`, which may be NULL, into `object`. */
void put_all(json_t *object, json_t *from);

/* What is absent or of another type reads as NULL, 0 or false. */
const char *get_text(const json_t *object, const char *key);
uint64_t get_number(const json_t *object, const char *key);
bool get_flag(const json_t *object, const char *key);
/* The state of one FOR_EACH_JSON. */
typedef struct JsonCursor {
    const json_t *array;
    size_t index;
} JsonCursor;

static inline json_t *json_cursor_next(JsonCursor *cursor)
{
    return json_array_get(cursor->array, cursor->index++);
}

/* Like FOR_EACH, over an array's items. NULL, or a value of another type, has none. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name */
#define FOR_EACH_JSON(item, items)                                                                 \
    for (json_t * item, *item##_cursor = (json_t *)&(JsonCursor){.array = (items)};                \
         (item = json_cursor_next((JsonCursor *)item##_cursor)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Copies of the array's strings, for g_strfreev. Other items are skipped. */
char **json_to_strv(const json_t *array);

/* Compact text, for g_free. */
char *json_to_text(const json_t *value);

/* Stores `value`, taking it over, and drops the reference that was there. */
void replace_json(json_t **place, json_t *value);

/* A table that owns its keys, and a reference to each of its values. */
GHashTable *json_table_new(void);
