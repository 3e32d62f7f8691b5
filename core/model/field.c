/* SPDX-License-Identifier: MIT */
#include "model/field.h"

#include "base/dump.h"
#include "base/text.h"
#include "model/options.h"

#include <inttypes.h>
#include <string.h>

#define MEMBER(Type, field, record) (*(Type *)(void *)((char *)(record) + (field)->offset))

static bool read_string(FieldType type, const json_t *value, char **place, GError **error)
{
    char *copy = NULL;
    const char *text = json_string_value(value);

    if (type == FIELD_PATH || type == FIELD_RELATIVE_PATH) {
        if (!(type == FIELD_PATH ? value_path : value_relative_path)(value, &copy, error))
            return false;
        if (copy[0] == '\0')
            g_clear_pointer(&copy, g_free);
    } else if (text == NULL) {
        return value_mismatch(value, "a string in double quotes", error);
    } else if (type == FIELD_NAME && !name_is_valid(text)) {
        return value_mismatch(
            value, "1 to 128 of A-Z a-z 0-9 _ . - and start with a letter or digit", error);
    } else {
        copy = g_strdup(text);
    }
    g_free(*place);
    *place = copy;
    return true;
}

static bool read_id(const json_t *value, uint32_t *place, GError **error)
{
    uint64_t number = 0;

    if (!value_number(value, ID_UNSET - 1, &number, error))
        return false;
    *place = (uint32_t)number;
    return true;
}

static bool read_ids(json_t *value, json_t **place, GError **error)
{
    uint32_t id = 0;

    if (!json_is_array(value))
        return value_mismatch(value, "a list of numbers, like [ 100, 101 ]", error);
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!read_id(json_array_get(value, i), &id, error)) {
            g_prefix_error(error, "has an item that ");
            return false;
        }
    }
    replace_json(place, json_array_size(value) > 0 ? json_incref(value) : NULL);
    return true;
}

static bool read_texts(FieldType type, const json_t *value, char ***place, GError **error)
{
    /* These may hold the state folder's path, which can have any character. */
    if (type == FIELD_TEXTS ? !value_strings(value, error) : !value_texts(value, error))
        return false;

    g_auto(GStrv) texts = json_to_strv(value);
    if (type == FIELD_OPTIONS && !options_check((const char *const *)texts, error))
        return false;
    g_strfreev(*place);
    *place = texts[0] != NULL ? g_steal_pointer(&texts) : NULL;
    return true;
}

bool field_read(const Field *field, Record *record, json_t *value, GError **error)
{
    switch (field->type) {
    case FIELD_NAME:
    case FIELD_TEXT:
    case FIELD_PATH:
    case FIELD_RELATIVE_PATH:
        return read_string(field->type, value, &MEMBER(char *, field, record), error);
    case FIELD_FLAG:
        return value_flag(value, &MEMBER(bool, field, record), error);
    case FIELD_CHOICE:
        return value_choice(value, field->choices, &MEMBER(int, field, record), error);
    case FIELD_ID:
        return read_id(value, &MEMBER(uint32_t, field, record), error);
    case FIELD_MODE:
        return value_mode(value, &MEMBER(uint32_t, field, record), error);
    case FIELD_SIZE:
        return value_size(value, &MEMBER(uint64_t, field, record), error);
    case FIELD_DURATION:
        return value_duration(value, &MEMBER(uint64_t, field, record), error);
    case FIELD_TEXTS:
    case FIELD_OPTIONS:
        return read_texts(field->type, value, &MEMBER(char **, field, record), error);
    case FIELD_GROUP:
        if (!json_is_object(value))
            return value_mismatch(value, "a group, like { key = \"value\"; }", error);
        replace_json(&MEMBER(json_t *, field, record),
                     json_object_size(value) > 0 ? json_incref(value) : NULL);
        return true;
    case FIELD_IDS:
        return read_ids(value, &MEMBER(json_t *, field, record), error);
    case FIELD_MOUNTS:
        break;
    }
    return json_is_array(value) || value_mismatch(value, "a list, like ( { ... } )", error);
}

json_t *field_write(const Field *field, const Record *record)
{
    switch (field->type) {
    case FIELD_NAME:
    case FIELD_TEXT:
    case FIELD_PATH:
    case FIELD_RELATIVE_PATH:
        return text_to_json(MEMBER(char *, field, record));
    case FIELD_FLAG:
        return json_boolean(MEMBER(bool, field, record));
    case FIELD_CHOICE:
        return json_string(field->choices[MEMBER(int, field, record)]);
    case FIELD_ID:
        return json_integer(MEMBER(uint32_t, field, record));
    case FIELD_MODE:
        return json_sprintf("%04o", MEMBER(uint32_t, field, record));
    case FIELD_SIZE:
        return json_integer((json_int_t)MEMBER(uint64_t, field, record));
    case FIELD_DURATION:
        return json_sprintf("%" PRIu64 "ms", MEMBER(uint64_t, field, record));
    case FIELD_TEXTS:
    case FIELD_OPTIONS:
        return strv_to_json(MEMBER(const char *const *, field, record));
    case FIELD_GROUP:
    case FIELD_IDS:
        return json_incref(MEMBER(json_t *, field, record));
    case FIELD_MOUNTS:
        break;
    }
    return NULL;
}

void field_dump(const Field *field, const Record *record, GString *out)
{
    if (field->type <= FIELD_RELATIVE_PATH) {
        dump_text(out, MEMBER(char *, field, record));
        return;
    }
    if (field->type == FIELD_CHOICE) {
        dump_text(out, field->choices[MEMBER(int, field, record)]);
        return;
    }

    g_autoptr(json_t) value = field_write(field, record);
    dump_json(out, value);
}

static bool texts_equal(const char *const *left, const char *const *right)
{
    return left == NULL || right == NULL ? left == right : g_strv_equal(left, right);
}

bool field_equal(const Field *field, const Record *left, const Record *right)
{
    switch (field->type) {
    case FIELD_NAME:
    case FIELD_TEXT:
    case FIELD_PATH:
    case FIELD_RELATIVE_PATH:
        return g_strcmp0(MEMBER(char *, field, left), MEMBER(char *, field, right)) == 0;
    case FIELD_FLAG:
        return MEMBER(bool, field, left) == MEMBER(bool, field, right);
    case FIELD_CHOICE:
    case FIELD_ID:
    case FIELD_MODE:
        return MEMBER(uint32_t, field, left) == MEMBER(uint32_t, field, right);
    case FIELD_SIZE:
    case FIELD_DURATION:
        return MEMBER(uint64_t, field, left) == MEMBER(uint64_t, field, right);
    case FIELD_TEXTS:
    case FIELD_OPTIONS:
        return texts_equal(MEMBER(const char *const *, field, left),
                           MEMBER(const char *const *, field, right));
    case FIELD_GROUP:
    case FIELD_IDS:
        return MEMBER(json_t *, field, left) == MEMBER(json_t *, field, right) ||
               json_equal(MEMBER(json_t *, field, left), MEMBER(json_t *, field, right));
    case FIELD_MOUNTS:
        break;
    }
    return true;
}
