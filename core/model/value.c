/* SPDX-License-Identifier: MIT */
#include "model/value.h"

#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <limits.h>

static char *describe(const json_t *value)
{
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        return g_strdup("a group { }");
    case JSON_ARRAY:
        return g_strdup("a list");
    case JSON_STRING:
        return g_strdup_printf("the string \"%.60s\"", json_string_value(value));
    case JSON_INTEGER:
        return g_strdup_printf("the number %lld", json_integer_value(value));
    case JSON_REAL:
        return g_strdup_printf("the number %g", json_real_value(value));
    default:
        return json_to_text(value);
    }
}

bool value_mismatch(const json_t *value, const char *wanted, GError **error)
{
    g_autofree char *found = describe(value);

    return error_set(error, REASON_INVALID, "must be %s, not %s", wanted, found);
}

bool value_text(const json_t *value, const char **text, GError **error)
{
    if (!json_is_string(value))
        return value_mismatch(value, "a string in double quotes", error);
    if (json_string_length(value) >= PATH_MAX)
        return error_set(error, REASON_INVALID, "is longer than %d bytes", PATH_MAX - 1);
    for (const char *letter = json_string_value(value); *letter != '\0'; letter++) {
        if (g_ascii_iscntrl(*letter))
            return error_set(error, REASON_INVALID, "has the control character \\x%02x", *letter);
    }
    *text = json_string_value(value);
    return true;
}

bool value_flag(const json_t *value, bool *flag, GError **error)
{
    if (!json_is_boolean(value))
        return value_mismatch(value, "true or false, without quotes", error);
    *flag = json_is_true(value);
    return true;
}

bool value_number(const json_t *value, uint64_t most, uint64_t *number, GError **error)
{
    if (!json_is_integer(value))
        return value_mismatch(value, "a whole number, without quotes", error);
    if (json_integer_value(value) < 0 || (uint64_t)json_integer_value(value) > most) {
        g_autofree char *range = g_strdup_printf("from 0 to %" PRIu64, most);

        return value_mismatch(value, range, error);
    }
    *number = (uint64_t)json_integer_value(value);
    return true;
}

bool value_size(const json_t *value, uint64_t *bytes, GError **error)
{
    g_autofree char *digits = json_is_integer(value) ? json_to_text(value) : NULL;
    const char *text = digits != NULL ? digits : json_string_value(value);
    uint64_t parsed = 0;

    if (text == NULL)
        return value_mismatch(value, "a string like \"10GiB\"", error);
    if (!size_parse(text, &parsed, error))
        return false;
    if (parsed < KIB)
        return error_set(error, REASON_INVALID,
                         "is only %" PRIu64 " bytes; write it with a unit, like \"10GiB\"", parsed);
    *bytes = parsed;
    return true;
}

bool value_amount(const json_t *value, Amount *amount, GError **error)
{
    enum { MOST_PERCENT = 1000 };
    const char *text = json_string_value(value);
    guint64 percent = 0;
    uint64_t bytes = 0;

    if (text == NULL || strchr(text, '%') == NULL) {
        if (!value_size(value, &bytes, NULL))
            return value_mismatch(value, "a percentage like \"25%\", or a size", error);
    } else {
        g_autofree char *digits = g_strstrip(g_strndup(text, strlen(text) - 1));

        if (!g_ascii_string_to_unsigned(digits, 10, 1, MOST_PERCENT, &percent, NULL))
            return value_mismatch(value, "a whole percentage from \"1%\" to \"1000%\"", error);
    }
    *amount = (Amount){bytes, percent};
    return true;
}

bool value_duration(const json_t *value, uint64_t *milliseconds, GError **error)
{
    if (!json_is_string(value))
        return value_mismatch(value, "a string like \"30s\"", error);
    return duration_parse(json_string_value(value), milliseconds, error);
}

bool value_mode(const json_t *value, uint32_t *mode, GError **error)
{
    guint64 bits = 0;

    if (!json_is_string(value) ||
        !g_ascii_string_to_unsigned(json_string_value(value), 8, 0, 07777, &bits, NULL))
        return value_mismatch(value, "octal digits in a string, like \"0750\"", error);
    *mode = (uint32_t)bits;
    return true;
}

bool value_choice(const json_t *value, const char *const *names, int *choice, GError **error)
{
    const char *text = "";

    if (!value_text(value, &text, error))
        return false;
    for (int i = 0; names[i] != NULL; i++) {
        if (g_ascii_strcasecmp(names[i], text) == 0) {
            *choice = i;
            return true;
        }
    }
    g_autofree char *hint = hint_from(text, names);
    return error_set(error, REASON_INVALID, "cannot be \"%s\"%s", text, hint);
}

bool value_strings(const json_t *value, GError **error)
{
    bool valid = json_is_array(value);

    for (size_t i = 0; valid && i < json_array_size(value); i++)
        valid = json_is_string(json_array_get(value, i));
    return valid || value_mismatch(value, "a list of strings", error);
}

bool value_texts(const json_t *value, GError **error)
{
    const char *text = NULL;

    if (!json_is_array(value))
        return value_mismatch(value, "a list of strings, like [ \"a\", \"b\" ]", error);
    FOR_EACH_JSON(item, value) {
        if (!value_text(item, &text, error))
            return error_prefix(error, "has an item that ");
    }
    return true;
}

static bool read_path(const json_t *value, bool absolute, char **path, GError **error)
{
    const char *text = "";

    if (!value_text(value, &text, error))
        return false;
    if (absolute && text[0] != '/')
        return value_mismatch(value, "a path that starts with /", error);
    if (!absolute && text[0] == '/')
        return value_mismatch(value, "a path within the volume, with no / in front", error);

    g_autofree char *clean = path_normalise(text);
    if (clean == NULL)
        return error_set(error, REASON_INVALID, "must not have \"..\" in it, as \"%s\" has", text);
    /* The journal has the clean path, and must be able to read it again. */
    if (g_str_has_suffix(clean, " "))
        return error_set(error, REASON_INVALID, "ends in a space: \"%s\"", clean);
    *path = g_steal_pointer(&clean);
    return true;
}

bool value_path(const json_t *value, char **path, GError **error)
{
    return read_path(value, true, path, error);
}

bool value_relative_path(const json_t *value, char **path, GError **error)
{
    return read_path(value, false, path, error);
}
