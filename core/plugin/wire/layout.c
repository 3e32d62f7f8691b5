/* SPDX-License-Identifier: MIT */
#include "plugin/wire/layout.h"

#include "base/text.h"

#include <berth/driver.h>
#include <string.h>

enum { BIT_COUNT = 64, QUOTED_CHARACTERS = 80 };

static uint64_t load_number(const Member *member, const char *place)
{
    uint32_t narrow = 0;
    uint64_t wide = 0;

    memcpy(member->width == sizeof wide ? (void *)&wide : (void *)&narrow, place, member->width);
    return wide | narrow;
}

static void store_number(const Member *member, char *place, uint64_t wide)
{
    uint32_t narrow = (uint32_t)wide;

    memcpy(place, member->width == sizeof wide ? (void *)&wide : (void *)&narrow, member->width);
}

static const void *load_pointer(const char *place)
{
    const void *pointer = NULL;

    memcpy((void *)&pointer, place, sizeof pointer);
    return pointer;
}

static bool store_pointer(char *place, const void *pointer)
{
    memcpy(place, (const void *)&pointer, sizeof pointer);
    return true;
}

/* A driver that was built on a later header may use what has no name here. That stays a number. */
static json_t *write_name(const Member *member, uint64_t index)
{
    return index < g_strv_length((char **)member->names) ? text_to_json(member->names[index])
                                                         : json_integer((json_int_t)index);
}

static json_t *write_bits(const Member *member, uint64_t bits)
{
    json_t *names = json_array();

    for (unsigned bit = 0; bits != 0; bit++, bits >>= 1U) {
        if ((bits & 1U) != 0)
            push_json(names, write_name(member, bit));
    }
    return names;
}

static json_t *write_struct(const Layout *layout, const void *from)
{
    json_t *object = from != NULL ? json_object() : NULL;

    if (from != NULL)
        layout_write(layout->members, from, object);
    return object;
}

static json_t *write_member(const Member *member, const char *place)
{
    switch (member->kind) {
    case MEMBER_TEXT:
    case MEMBER_PATH:
        return text_to_json(load_pointer(place));
    case MEMBER_TEXTS:
        return load_pointer(place) != NULL ? strv_to_json(load_pointer(place)) : NULL;
    case MEMBER_NUMBER_OR_UNSET:
        return load_number(member, place) != BERTH_UNSET
                   ? json_integer((json_int_t)load_number(member, place))
                   : NULL;
    case MEMBER_NUMBER:
        return json_integer((json_int_t)MIN(load_number(member, place), INT64_MAX));
    case MEMBER_CHOICE:
        return write_name(member, load_number(member, place));
    case MEMBER_BIT:
        return write_name(member, (uint64_t)g_bit_nth_lsf((gulong)load_number(member, place), -1));
    case MEMBER_BITS:
        return write_bits(member, load_number(member, place));
    case MEMBER_VALUES:
        return json_is_object((const json_t *)load_pointer(place))
                   ? json_incref((json_t *)load_pointer(place))
                   : json_object();
    case MEMBER_STRUCT:
        return write_struct(member->layout, load_pointer(place));
    }
    return NULL;
}

void layout_write(const Member *members, const void *from, json_t *object)
{
    for (const Member *member = members; member->name != NULL; member++)
        put_json(object, member->name, write_member(member, (const char *)from + member->offset));
}

bool layout_mismatch(const char *key, const char *expected, const json_t *value, GError **error)
{
    g_autofree char *text =
        value != NULL ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII)
                      : NULL;
    g_autofree char *start = g_utf8_make_valid(key, (gssize)MIN(strlen(key), QUOTED_CHARACTERS));

    if (text == NULL)
        return error_set(error, REASON_INVALID, "\"%s\" is missing; it must be %s", start,
                         expected);
    return error_set(error, REASON_INVALID, "\"%s\" must be %s, not %.*s%s", start, expected,
                     QUOTED_CHARACTERS, text, strlen(text) > QUOTED_CHARACTERS ? "..." : "");
}

static bool read_number(const Member *member, const json_t *value, uint64_t *number, GError **error)
{
    bool wide = member->width == sizeof(uint64_t);

    if (!json_is_integer(value) || json_integer_value(value) < 0 ||
        (!wide && json_integer_value(value) > UINT32_MAX))
        return layout_mismatch(member->name,
                               wide ? "a whole number, zero or more" : "a whole number below 2^32",
                               value, error);
    *number = (uint64_t)json_integer_value(value);
    return true;
}

static bool read_name(const Member *member, const json_t *value, uint64_t *index, GError **error)
{
    int found = json_is_string(value) ? name_index(member->names, json_string_value(value)) : -1;

    if (json_is_integer(value) && !member->strict)
        return read_number(member, value, index, error);
    if (found >= 0) {
        *index = (uint64_t)found;
        return true;
    }

    g_autofree char *names = g_strjoinv(", ", (char **)member->names);
    g_autofree char *expected = g_strconcat("one of ", names, NULL);
    return layout_mismatch(member->name, expected, value, error);
}

static bool read_bit(const Member *member, const json_t *value, uint64_t *bits, GError **error)
{
    uint64_t index = 0;

    if (json_is_string(value) && !member->strict &&
        name_index(member->names, json_string_value(value)) < 0)
        return true;
    if (!read_name(member, value, &index, error))
        return false;
    *bits |= index < BIT_COUNT ? UINT64_C(1) << index : 0;
    return true;
}

static bool read_bits(const Member *member, const json_t *value, uint64_t *bits, GError **error)
{
    if (!json_is_array(value))
        return layout_mismatch(member->name, "a list of names", value, error);
    FOR_EACH_JSON(name, value) {
        if (!read_bit(member, name, bits, error))
            return false;
    }
    return true;
}

static bool read_text(const Member *member, const json_t *value, char *place, GError **error)
{
    const char *text = json_string_value(value);
    bool is_path = member->kind == MEMBER_PATH;

    if (text == NULL || (is_path && text[0] != '/'))
        return layout_mismatch(member->name, is_path ? "an absolute path" : "a text", value, error);
    return store_pointer(place, text);
}

static bool read_texts(const Member *member, const json_t *value, char *place, GPtrArray *arena,
                       GError **error)
{
    const char **texts = g_new0(const char *, json_array_size(value) + 1);
    bool valid = json_is_array(value);

    g_ptr_array_add(arena, (gpointer)texts);
    for (size_t i = 0; valid && i < json_array_size(value); i++) {
        texts[i] = json_string_value(json_array_get(value, i));
        valid = texts[i] != NULL;
    }
    return valid ? store_pointer(place, (const void *)texts)
                 : layout_mismatch(member->name, "a list of texts", value, error);
}

static bool read_struct(const Member *member, const json_t *value, char *place, GPtrArray *arena,
                        GError **error)
{
    const Layout *layout = member->layout;
    void *made = g_malloc0(layout->size);

    g_ptr_array_add(arena, made);
    memcpy(made, &layout->size, sizeof layout->size);
    return layout_read(layout->members, value, made, arena, error) && store_pointer(place, made);
}

static bool read_member(const Member *member, const json_t *value, char *place, GPtrArray *arena,
                        GError **error)
{
    uint64_t number = 0;
    bool valid = false;

    switch (member->kind) {
    case MEMBER_TEXT:
    case MEMBER_PATH:
        return read_text(member, value, place, error);
    case MEMBER_TEXTS:
        return read_texts(member, value, place, arena, error);
    case MEMBER_VALUES:
    case MEMBER_STRUCT:
        if (!json_is_object(value))
            return layout_mismatch(member->name, "an object", value, error);
        return member->kind == MEMBER_VALUES ? store_pointer(place, value)
                                             : read_struct(member, value, place, arena, error);
    case MEMBER_NUMBER:
    case MEMBER_NUMBER_OR_UNSET:
        valid = read_number(member, value, &number, error);
        break;
    case MEMBER_CHOICE:
        valid = read_name(member, value, &number, error);
        break;
    case MEMBER_BIT:
        valid = read_bit(member, value, &number, error);
        break;
    case MEMBER_BITS:
        valid = read_bits(member, value, &number, error);
        break;
    }
    if (valid)
        store_number(member, place, number);
    return valid;
}

bool layout_read(const Member *members, const json_t *object, void *to, GPtrArray *arena,
                 GError **error)
{
    for (const Member *member = members; member->name != NULL; member++) {
        const json_t *value = json_object_get(object, member->name);
        char *place = (char *)to + member->offset;

        if ((value != NULL && !json_is_null(value)) || member->required) {
            if (!read_member(member, value, place, arena, error))
                return false;
        } else if (member->kind == MEMBER_NUMBER_OR_UNSET) {
            store_number(member, place, BERTH_UNSET);
        }
    }
    return true;
}
