/* SPDX-License-Identifier: MIT */
/* The host's service for a file with several secrets. No error here may quote the file. */
#include "plugin/services.h"

#include "base/text.h"
#include "model/map.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A shorter line of a secret, such as a lone brace, would be found in every message. */
enum { SHORTEST_HIDDEN_LINE = 8 };

static void wipe_lines(char **lines)
{
    for (char **line = lines; *line != NULL; line++)
        explicit_bzero(*line, strlen(*line));
    g_strfreev(lines);
}

static bool add_line(json_t *map, char *line, GError **error)
{
    char *sign = strchr(line, '=');
    size_t indent = strspn(line, " \t");

    if (line[indent] == '\0' || line[indent] == '#')
        return true;
    if (sign == NULL || sign == line + indent)
        return error_set(error, REASON_INVALID, "is not like KEY=VALUE");
    if (g_ascii_isspace(sign[-1]))
        return error_set(error, REASON_INVALID, "has a space before its =; write KEY=VALUE");
    if (!g_utf8_validate(line, -1, NULL))
        return error_set(error, REASON_INVALID, "is not UTF-8");

    g_autofree char *key = g_strndup(line + indent, (size_t)(sign - line) - indent);
    if (json_object_get(map, key) != NULL)
        return error_set(error, REASON_INVALID, "repeats a key; keep one");
    put_text(map, key, sign + 1);
    return true;
}

static bool read_lines(json_t *map, const char *text, GError **error)
{
    char **lines = g_strsplit(text, "\n", -1);
    bool valid = true;

    for (size_t i = 0; valid && lines[i] != NULL; i++) {
        if (g_str_has_suffix(lines[i], "\r"))
            lines[i][strlen(lines[i]) - 1] = '\0';
        valid = add_line(map, lines[i], error) || error_prefix(error, "its line %zu ", i + 1);
    }
    wipe_lines(lines);
    return valid;
}

static bool read_json(json_t *map, const char *text, GError **error)
{
    json_error_t where;
    g_autoptr(json_t) object = json_loads(text, JSON_REJECT_DUPLICATES, &where);

    if (object == NULL)
        return error_set(error, REASON_INVALID, "its line %d is not valid JSON, or repeats a key",
                         where.line);
    if (!map_is_normal(object, NULL))
        return error_set(error, REASON_INVALID, "its JSON has a value that is not a string");
    put_all(map, object);
    return true;
}

static bool read_secrets(json_t *map, const char *text, GError **error)
{
    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    if (!(text[strspn(text, " \t\r\n")] == '{' ? read_json : read_lines)(map, text, error))
        return false;
    return json_object_size(map) <= MAP_LIMIT ||
           error_set(error, REASON_INVALID, "it has more than %d entries", MAP_LIMIT);
}

/* A program that quotes a secret of several lines may escape the breaks, so each line counts. */
static void hide(Call *call, const char *secret)
{
    char **lines = g_strsplit_set(secret, "\r\n", -1);

    g_ptr_array_add(call->secrets, g_strdup(secret));
    for (char **line = lines; *line != NULL; line++) {
        if (strlen(*line) >= SHORTEST_HIDDEN_LINE && strcmp(*line, secret) != 0)
            g_ptr_array_add(call->secrets, g_strdup(*line));
    }
    wipe_lines(lines);
}

/* The longest comes first, or one secret that is a part of another would leave the rest in view. */
static int longest_first(gconstpointer left, gconstpointer right)
{
    size_t first = strlen(*(const char *const *)left);
    size_t second = strlen(*(const char *const *)right);

    return (first < second) - (first > second);
}

berth_status service_secret_map(Call *call, const berth_values *values, const char *key,
                                const berth_values **secrets)
{
    const char *text = NULL;
    berth_status status = service_secret(call, values, key, &text);
    const char *name = NULL;
    const json_t *value = NULL;
    GError *error = NULL;

    if (status != BERTH_DONE)
        return status;

    json_t *map = json_object();
    if (call->secret_maps == NULL)
        call->secret_maps = json_array();
    push_json(call->secret_maps, map);
    if (text != NULL && !read_secrets(map, text, &error)) {
        g_prefix_error(&error, "%s %s: ", key, get_text((const json_t *)values, key));
        return call_fail(call, BERTH_FAILED, error);
    }
    json_object_foreach(map, name, value)
        hide(call, json_string_value(value));
    g_ptr_array_sort(call->secrets, longest_first);
    *secrets = (const berth_values *)map;
    return BERTH_DONE;
}

void secret_maps_clear(Call *call)
{
    const char *name = NULL;
    json_t *value = NULL;

    FOR_EACH_JSON(map, call->secret_maps) {
        json_object_foreach(map, name, value)
            explicit_bzero((char *)json_string_value(value), json_string_length(value));
    }
    replace_json(&call->secret_maps, NULL);
}
