/* SPDX-License-Identifier: MIT */
#include "model/field.h"

#include "base/dump.h"
#include "base/packed.h"
#include "base/text.h"
#include "model/options.h"
#include "model/schema.h"
#include "model/snapshot.h"

#include <inttypes.h>
#include <string.h>

#define MEMBER(Type, field, record) (*(Type *)(void *)((char *)(record) + (field)->offset))

/* What a member points to, which decides how it is compared, copied and freed. */
typedef enum Shape {
    SHAPE_PLAIN,
    SHAPE_STRING,
    SHAPE_STRINGS,
    SHAPE_JSON,
    SHAPE_LIST,
    SHAPE_STRUCT,
    SHAPE_SPEC
} Shape;

static const Shape shapes[FIELD_TYPE_COUNT] = {
    [FIELD_NAME] = SHAPE_STRING,   [FIELD_TEXT] = SHAPE_STRING,
    [FIELD_PATH] = SHAPE_STRING,   [FIELD_RELATIVE_PATH] = SHAPE_STRING,
    [FIELD_TEXTS] = SHAPE_STRINGS, [FIELD_OPTIONS] = SHAPE_STRINGS,
    [FIELD_GROUP] = SHAPE_JSON,    [FIELD_IDS] = SHAPE_JSON,
    [FIELD_LIST] = SHAPE_LIST,     [FIELD_SNAPSHOT] = SHAPE_STRING,
    [FIELD_SOURCE] = SHAPE_STRING, [FIELD_STRUCT] = SHAPE_STRUCT,
    [FIELD_VOLUME] = SHAPE_SPEC,   [FIELD_PACKED] = SHAPE_STRING,
};

static bool read_string(FieldType type, const json_t *value, char **place, GError **error)
{
    char *copy = NULL;
    const char *text = json_string_value(value);

    if (type == FIELD_SOURCE && text != NULL && text[0] == '/')
        type = FIELD_PATH;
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
    } else if (type == FIELD_SNAPSHOT && !snapshot_name_is_valid(text)) {
        return value_mismatch(value, "a snapshot's name, like \"db@monday\"", error);
    } else if (type == FIELD_SOURCE && !name_is_valid(text) && !snapshot_name_is_valid(text)) {
        return value_mismatch(
            value, "a snapshot like \"db@monday\", a claim or volume, or a folder's absolute path",
            error);
    } else {
        copy = g_strdup(text);
    }
    g_free(*place);
    *place = copy;
    return true;
}

static bool read_interned(const json_t *value, const char **place, GError **error)
{
    g_autofree char *name = NULL;

    if (!read_string(FIELD_NAME, value, &name, error))
        return false;
    *place = g_intern_string(name);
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
    FOR_EACH_JSON(item, value) {
        if (!read_id(item, &id, error))
            return error_prefix(error, "has an item that ");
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

static int choice_in(const Field *field, const Record *record)
{
    return field->size == 1 ? MEMBER(uint8_t, field, record) : MEMBER(int, field, record);
}

static bool read_choice(const Field *field, Record *record, const json_t *value, GError **error)
{
    int choice = 0;

    if (!value_choice(value, field->choices, &choice, error))
        return false;
    if (field->size == 1)
        MEMBER(uint8_t, field, record) = (uint8_t)choice;
    else
        MEMBER(int, field, record) = choice;
    return true;
}

static bool read_group(const Field *field, Record *record, json_t *value, GError **error)
{
    if (!json_is_object(value))
        return value_mismatch(value, "a group, like { key = \"value\"; }", error);
    if (field->type == FIELD_STRUCT)
        MEMBER(void *, field, record) = g_malloc0(field->item_size);
    else if (field->type == FIELD_PACKED)
        packed_set(&MEMBER(char *, field, record), value);
    else
        replace_json(&MEMBER(json_t *, field, record),
                     json_object_size(value) > 0 ? json_incref(value) : NULL);
    return true;
}

bool field_read(const Field *field, Record *record, json_t *value, GError **error)
{
    switch (field->type) {
    case FIELD_INTERNED:
        return read_interned(value, &MEMBER(const char *, field, record), error);
    case FIELD_FLAG:
        return value_flag(value, &MEMBER(bool, field, record), error);
    case FIELD_CHOICE:
        return read_choice(field, record, value, error);
    case FIELD_ID:
        return read_id(value, &MEMBER(uint32_t, field, record), error);
    case FIELD_MODE:
        return value_mode(value, &MEMBER(uint32_t, field, record), error);
    case FIELD_NUMBER:
        return value_number(value, INT64_MAX, &MEMBER(uint64_t, field, record), error);
    case FIELD_SIZE:
        return value_size(value, &MEMBER(uint64_t, field, record), error);
    case FIELD_AMOUNT:
        return value_amount(value, &MEMBER(Amount, field, record), error);
    case FIELD_DURATION:
        return value_duration(value, &MEMBER(uint64_t, field, record), error);
    case FIELD_TEXTS:
    case FIELD_OPTIONS:
        return read_texts(field->type, value, &MEMBER(char **, field, record), error);
    case FIELD_GROUP:
    case FIELD_PACKED:
    case FIELD_STRUCT:
        return read_group(field, record, value, error);
    case FIELD_IDS:
        return read_ids(value, &MEMBER(json_t *, field, record), error);
    case FIELD_VOLUME:
        MEMBER(Spec *, field, record) = spec_from_json(KIND_VOLUME, value, error);
        return MEMBER(Spec *, field, record) != NULL;
    case FIELD_LIST:
        return json_is_array(value) || value_mismatch(value, "a list, like ( { ... } )", error);
    default:
        return read_string(field->type, value, &MEMBER(char *, field, record), error);
    }
}

static bool lists_equal(const Field *members, const GPtrArray *left, const GPtrArray *right)
{
    bool equal = left->len == right->len;

    for (guint i = 0; equal && i < left->len; i++)
        equal = fields_equal(members, left->pdata[i], right->pdata[i]);
    return equal;
}

bool field_equal(const Field *field, const Record *left, const Record *right)
{
    static const Amount zero; /* the largest of the plain members */
    const void *other = right != NULL ? &MEMBER(char, field, right) : (const char *)&zero;

    if (shapes[field->type] == SHAPE_PLAIN)
        return memcmp(&MEMBER(char, field, left), other, field->size) == 0;

    void *first = MEMBER(void *, field, left);
    void *second = right != NULL ? MEMBER(void *, field, right) : NULL;
    if (first == second || first == NULL || second == NULL)
        return first == second;
    switch (shapes[field->type]) {
    case SHAPE_STRINGS:
        return g_strv_equal(first, second);
    case SHAPE_JSON:
        return json_equal(first, second);
    case SHAPE_STRUCT:
        return fields_equal(field->members, first, second);
    case SHAPE_SPEC:
        return spec_equal(first, second);
    case SHAPE_LIST:
        return lists_equal(field->members, first, second);
    default:
        return field->type == FIELD_PACKED ? packed_equal(first, second)
                                           : strcmp(first, second) == 0;
    }
}

bool fields_equal(const Field *fields, const Record *left, const Record *right)
{
    while (fields->name != NULL && field_equal(fields, left, right))
        fields++;
    return fields->name == NULL;
}

static void dump_list(const Field *members, const GPtrArray *items, GString *out)
{
    g_string_append_c(out, '[');
    for (guint i = 0; i < items->len; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        fields_dump(members, items->pdata[i], NULL, out);
    }
    g_string_append_c(out, ']');
}

static void dump_texts(const char *const *texts, GString *out)
{
    g_string_append_c(out, '[');
    for (size_t i = 0; texts[i] != NULL; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        dump_text(out, texts[i]);
    }
    g_string_append_c(out, ']');
}

static void dump_amount(Amount amount, GString *out)
{
    if (amount.percent != 0)
        g_string_append_printf(out, "\"%" PRIu64 "%%\"", amount.percent);
    else
        dump_integer(out, (json_int_t)amount.bytes);
}

static void dump_member(const Field *field, const Record *record, GString *out)
{
    switch (field->type) {
    case FIELD_FLAG:
        dump_json(out, json_boolean(MEMBER(bool, field, record)));
        break;
    case FIELD_CHOICE:
        dump_text(out, field->choices[choice_in(field, record)]);
        break;
    case FIELD_ID:
        dump_integer(out, MEMBER(uint32_t, field, record));
        break;
    case FIELD_MODE:
        g_string_append_printf(out, "\"%04o\"", MEMBER(uint32_t, field, record));
        break;
    case FIELD_NUMBER:
    case FIELD_SIZE:
        dump_integer(out, (json_int_t)MEMBER(uint64_t, field, record));
        break;
    case FIELD_AMOUNT:
        dump_amount(MEMBER(Amount, field, record), out);
        break;
    case FIELD_DURATION:
        g_string_append_printf(out, "\"%" PRIu64 "ms\"", MEMBER(uint64_t, field, record));
        break;
    case FIELD_TEXTS:
    case FIELD_OPTIONS:
        dump_texts(MEMBER(const char *const *, field, record), out);
        break;
    case FIELD_GROUP:
    case FIELD_IDS:
        dump_json(out, MEMBER(json_t *, field, record));
        break;
    case FIELD_PACKED:
        g_string_append(out, MEMBER(char *, field, record));
        break;
    case FIELD_STRUCT:
        fields_dump(field->members, MEMBER(Record *, field, record), NULL, out);
        break;
    case FIELD_VOLUME:
        spec_dump(MEMBER(Spec *, field, record), out);
        break;
    case FIELD_LIST:
        dump_list(field->members, MEMBER(GPtrArray *, field, record), out);
        break;
    default:
        dump_text(out, MEMBER(char *, field, record));
        break;
    }
}

void fields_dump(const Field *fields, const Record *record, const Record *defaults, GString *out)
{
    g_string_append_c(out, '{');
    FOR_EACH_FIELD(field, fields) {
        if (!field_equal(field, record, defaults)) {
            dump_key(out, field->name);
            dump_member(field, record, out);
        }
    }
    g_string_append_c(out, '}');
}

/* Makes the member a copy of what it points to. */
static void duplicate_member(const Field *field, void **member)
{
    if (shapes[field->type] == SHAPE_STRING) {
        *member = g_strdup(*member);
    } else if (shapes[field->type] == SHAPE_STRINGS) {
        *member = g_strdupv(*member);
    } else if (shapes[field->type] == SHAPE_JSON) {
        json_incref(*member);
    } else if (shapes[field->type] == SHAPE_SPEC) {
        *member = spec_ref(*member);
    } else if (shapes[field->type] == SHAPE_STRUCT) {
        *member = memcpy(g_malloc(field->item_size), *member, field->item_size);
        fields_duplicate(field->members, *member);
    } else {
        GPtrArray *items = *member = g_ptr_array_copy(*member, NULL, NULL);

        for (guint i = 0; i < items->len; i++) {
            items->pdata[i] = memcpy(g_malloc(field->item_size), items->pdata[i], field->item_size);
            fields_duplicate(field->members, items->pdata[i]);
        }
    }
}

void fields_duplicate(const Field *fields, Record *record)
{
    FOR_EACH_FIELD(field, fields) {
        if (shapes[field->type] != SHAPE_PLAIN && MEMBER(void *, field, record) != NULL)
            duplicate_member(field, &MEMBER(void *, field, record));
    }
}

void fields_clear(const Field *fields, Record *record)
{
    FOR_EACH_FIELD(field, fields) {
        if (shapes[field->type] == SHAPE_STRUCT && MEMBER(Record *, field, record) != NULL)
            fields_clear(field->members, MEMBER(Record *, field, record));
        if (shapes[field->type] == SHAPE_STRING || shapes[field->type] == SHAPE_STRUCT)
            g_free(MEMBER(void *, field, record));
        else if (shapes[field->type] == SHAPE_SPEC)
            spec_unref(MEMBER(Spec *, field, record));
        else if (shapes[field->type] == SHAPE_STRINGS)
            g_strfreev(MEMBER(char **, field, record));
        else if (shapes[field->type] == SHAPE_JSON)
            json_decref(MEMBER(json_t *, field, record));
        else if (shapes[field->type] == SHAPE_LIST)
            g_clear_pointer(&MEMBER(GPtrArray *, field, record), g_ptr_array_unref);
    }
}
