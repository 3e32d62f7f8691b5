/* SPDX-License-Identifier: MIT */
/* Helpers for GLib's containers. In the typed loops, no item may be NULL; the container may be. */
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

/* Adds `item` to a set, or removes it. */
static inline void set_member(GHashTable *set, gpointer item, gboolean member)
{
    if (member)
        g_hash_table_add(set, item);
    else if (g_hash_table_size(set) > 0)
        g_hash_table_remove(set, item);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name */
#define FOR_EACH(Type, item, items)                                                                \
    for (Type * item, *item##_cursor = (Type *)&(Cursor){.array = (items)};                        \
         (item = cursor_next_item((Cursor *)item##_cursor)) != NULL;)

#define FOR_EACH_VALUE(Type, item, items)                                                          \
    for (Type * item, *item##_cursor = (Type *)&(Cursor){.table = (items)};                        \
         (item = cursor_next_value((Cursor *)item##_cursor)) != NULL;)

/* Over a GQueue. The loop may unlink the present item. */
#define FOR_EACH_LINK(Type, item, queue)                                                           \
    for (Type * item, *item##_link = (Type *)(queue)->head;                                        \
         item##_link != NULL && (item = ((GList *)item##_link)->data,                              \
                                item##_link = (Type *)((GList *)item##_link)->next, true);)
/* NOLINTEND(bugprone-macro-parentheses) */
