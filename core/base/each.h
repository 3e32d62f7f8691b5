/* SPDX-License-Identifier: MIT */
/* Typed loops over GLib's containers. The items must not be NULL; the container may be. */
#pragma once

#include <glib.h>

/* The state of one loop; only the macros below use it. */
typedef struct Cursor {
    const GPtrArray *array;
    guint index;
    GHashTable *table;
    GHashTableIter iterator;
} Cursor;

static inline gpointer cursor_next_item(Cursor *cursor)
{
    if (cursor->array == NULL || cursor->index >= cursor->array->len)
        return NULL;
    return cursor->array->pdata[cursor->index++];
}

static inline gpointer cursor_next_value(Cursor *cursor)
{
    gpointer value = NULL;

    if (cursor->table == NULL)
        return NULL;
    if (cursor->index++ == 0)
        g_hash_table_iter_init(&cursor->iterator, cursor->table);
    return g_hash_table_iter_next(&cursor->iterator, NULL, &value) ? value : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name */
#define FOR_EACH(Type, item, items)                                                                \
    for (Type * item, *item##_cursor = (Type *)&(Cursor){.array = (items)};                        \
         (item = cursor_next_item((Cursor *)item##_cursor)) != NULL;)

#define FOR_EACH_VALUE(Type, item, items)                                                          \
    for (Type * item, *item##_cursor = (Type *)&(Cursor){.table = (items)};                        \
         (item = cursor_next_value((Cursor *)item##_cursor)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */
