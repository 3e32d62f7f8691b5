/* SPDX-License-Identifier: MIT */
#include "base/json.h"

static void check(int status)
{
    if (status != 0)
        g_error("out of memory");
}

void put_json(json_t *object, const char *key, json_t *value)
{
    check(json_object_set_new_nocheck(object, key, value != NULL ? value : json_null()));
}

void push_json(json_t *array, json_t *value)
{
    check(json_array_append_new(array, value != NULL ? value : json_null()));
}

json_t *json_with(const char *key, json_t *value)
{
    json_t *object = json_object();

    put_json(object, key, value);
    return object;
}

json_t *text_to_json(const char *text)
{
    if (text == NULL)
        return json_null();
    if (g_utf8_validate(text, -1, NULL))
        return json_string_nocheck(text);

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

void put_text(json_t *object, const char *key, const char *text)
{
    put_json(object, key, text_to_json(text));
}

void put_number(json_t *object, const char *key, uint64_t number)
{
    put_json(object, key, json_integer((json_int_t)number));
}

void put_flag(json_t *object, const char *key, bool flag)
{
    put_json(object, key, json_boolean(flag));
}

json_t *strv_to_json(const char *const *texts)
{
    json_t *array = json_array();

    for (; texts != NULL && *texts != NULL; texts++)
        push_json(array, text_to_json(*texts));
    return array;
}

void put_all(json_t *object, json_t *from)
{
    if (json_is_object(from))
        check(json_object_update(object, from));
}

const char *get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

uint64_t get_number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

bool get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

char **json_to_strv(const json_t *array)
{
    char **texts = g_new0(char *, json_array_size(array) + 1);
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(array); i++) {
        if (json_is_string(json_array_get(array, i)))
            texts[count++] = g_strdup(json_string_value(json_array_get(array, i)));
    }
    return texts;
}

void replace_json(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = value;
}

GHashTable *json_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)json_decref);
}
