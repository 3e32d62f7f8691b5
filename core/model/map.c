/* SPDX-License-Identifier: MIT */
#include "model/map.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

/* A whole number or a flag stands for its text. A fraction does not: 1.10 would become 1.1. */
static bool add_entry(json_t *map, const char *key, json_t *value, GError **error)
{
    g_autoptr(json_t) name = text_to_json(key);
    g_autofree char *bare =
        json_is_integer(value) || json_is_boolean(value) ? json_to_text(value) : NULL;
    const char *text = bare;

    if (!value_text(name, &key, error))
        return error_prefix(error, "has a key that ");
    if (key[0] == '\0')
        return error_set(error, REASON_INVALID, "has an entry with no key");
    if (json_object_get(map, key) != NULL)
        return error_set(error, REASON_INVALID, "has the key \"%s\" twice; keep one", key);
    if (text == NULL && !value_text(value, &text, error))
        return error_prefix(error, "has an entry \"%s\" that ", key);
    put_text(map, key, text);
    return true;
}

static bool add_item(json_t *map, const json_t *item, GError **error)
{
    const char *text = "";

    if (!value_text(item, &text, error))
        return error_prefix(error, "has an item that ");

    const char *sign = strchr(text, '=');
    if (sign == NULL) {
        value_mismatch(item, "like \"key=value\"", error);
        return error_prefix(error, "has an item that ");
    }
    /* The spaces could be meant as a part of the key or value, or only as layout. */
    if (g_ascii_isspace(text[0]) || (sign > text && g_ascii_isspace(sign[-1])))
        return error_set(error, REASON_INVALID,
                         "has the item \"%.60s\", with a space beside its key; write \"key=value\"",
                         text);

    g_autofree char *key = g_strndup(text, (size_t)(sign - text));
    g_autoptr(json_t) value = text_to_json(sign + 1);
    return add_entry(map, key, value, error);
}

static json_t *sorted_copy(json_t *map)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    json_t *sorted = json_object();
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach(map, name, value)
        g_ptr_array_add(keys, (gpointer)name);
    g_ptr_array_sort(keys, text_order);
    FOR_EACH(const char, key, keys)
        put_json(sorted, key, json_incref(json_object_get(map, key)));
    return sorted;
}

json_t *map_read(json_t *value, GError **error)
{
    g_autoptr(json_t) map = json_object();
    const char *key = NULL;
    json_t *entry = NULL;

    if (!json_is_object(value) && !json_is_array(value)) {
        value_mismatch(value, "a group like { key = \"value\"; } or a list like [ \"key=value\" ]",
                       error);
        return NULL;
    }
    if (json_object_size(value) + json_array_size(value) > MAP_LIMIT) {
        error_set(error, REASON_INVALID, "has more than %d entries", MAP_LIMIT);
        return NULL;
    }
    json_object_foreach(value, key, entry) {
        if (!add_entry(map, key, entry, error))
            return NULL;
    }
    FOR_EACH_JSON(item, value) {
        if (!add_item(map, item, error))
            return NULL;
    }
    return sorted_copy(map);
}

bool map_is_normal(json_t *value, GError **error)
{
    bool valid = json_is_object(value);
    const char *key = NULL;
    const json_t *entry = NULL;

    json_object_foreach(value, key, entry)
        valid = valid && json_is_string(entry);
    return valid || value_mismatch(value, "a map of texts", error);
}
