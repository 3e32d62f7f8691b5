/* SPDX-License-Identifier: MIT */
/* etcd's keys, with every revision of each. */
#include "rig.h"

static void pair_free(gpointer data)
{
    Pair *pair = data;

    g_free(pair->key);
    g_free(pair->value);
    g_free(pair);
}

Store store_new(void)
{
    return (Store){g_ptr_array_new_with_free_func(pair_free), g_tree_new((GCompareFunc)strcmp), 1};
}

static void append(Store *store, const Pair *written)
{
    Pair *pair = g_new(Pair, 1);

    *pair =
        (Pair){g_strdup(written->key), g_strdup(written->value), written->revision, written->lease};
    g_ptr_array_add(store->history, pair);
    if (pair->value != NULL)
        g_tree_replace(store->keys, pair->key, pair);
    else
        g_tree_remove(store->keys, pair->key);
}

Store store_copy(const Store *store)
{
    Store copy = store_new();

    FOR_EACH(const Pair, pair, store->history)
        append(&copy, pair);
    copy.revision = store->revision;
    return copy;
}

void store_clear(Store *store)
{
    g_clear_pointer(&store->keys, g_tree_unref);
    g_clear_pointer(&store->history, g_ptr_array_unref);
}

const Pair *store_find(const Store *store, const char *key, uint64_t revision)
{
    if (revision == 0)
        return g_tree_lookup(store->keys, key);
    for (guint i = store->history->len; i-- > 0;) {
        const Pair *pair = store->history->pdata[i];

        if (pair->revision <= revision && strcmp(pair->key, key) == 0)
            return pair->value != NULL ? pair : NULL;
    }
    return NULL;
}

bool key_is_within(const char *key, const char *first, const char *end)
{
    return end == NULL ? strcmp(key, first) == 0 : strcmp(key, first) >= 0 && strcmp(key, end) < 0;
}

typedef struct Listing {
    const char *first, *end;
    GPtrArray *pairs;
} Listing;

static gboolean add_if_within(gpointer key, gpointer pair, gpointer data)
{
    const Listing *listing = data;

    if (key_is_within(key, listing->first, listing->end))
        g_ptr_array_add(listing->pairs, pair);
    return false;
}

GPtrArray *store_list(const Store *store, const char *first, const char *end)
{
    Listing listing = {first, end, g_ptr_array_new()};

    g_tree_foreach(store->keys, add_if_within, &listing);
    return listing.pairs;
}

void store_write(Store *store, const char *key, const char *value, uint64_t lease)
{
    if (value != NULL || store_find(store, key, 0) != NULL)
        append(store, &(Pair){(char *)key, (char *)value, store->revision + 1, lease});
}

void store_commit(Store *store)
{
    const GPtrArray *history = store->history;

    if (history->len > 0)
        store->revision =
            MAX(store->revision, ((const Pair *)history->pdata[history->len - 1])->revision);
}
