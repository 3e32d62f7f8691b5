/* SPDX-License-Identifier: MIT */
#include "model/param.h"

#include "model/map.h"

/* A new string with the choice as the driver spells it. */
static json_t *read_choice(const struct berth_param *param, const json_t *value, GError **error)
{
    g_auto(GStrv) names = g_strsplit(param->choices != NULL ? param->choices : "", "|", -1);
    int choice = 0;

    return value_choice(value, (const char *const *)names, &choice, error)
               ? json_string(names[choice])
               : NULL;
}

json_t *param_read(const struct berth_param *param, json_t *value, GError **error)
{
    g_autofree char *path = NULL;
    const char *text = NULL;
    uint64_t number = 0;
    bool flag = false;

    switch (param->type) {
    case BERTH_TEXT:
        return value_text(value, &text, error) ? json_incref(value) : NULL;
    case BERTH_NUMBER:
        return value_number(value, INT64_MAX, &number, error) ? json_incref(value) : NULL;
    case BERTH_FLAG:
        return value_flag(value, &flag, error) ? json_incref(value) : NULL;
    case BERTH_SIZE:
        return value_size(value, &number, error) ? json_integer((json_int_t)number) : NULL;
    case BERTH_DURATION:
        return value_duration(value, &number, error) ? json_integer((json_int_t)number) : NULL;
    case BERTH_PATH:
    case BERTH_SECRET_FILE:
        return value_path(value, &path, error) ? json_string(path) : NULL;
    case BERTH_LIST:
        return value_texts(value, error) ? json_incref(value) : NULL;
    case BERTH_MAP:
        return map_read(value, error);
    case BERTH_CHOICE:
        return read_choice(param, value, error);
    default:
        error_set(error, REASON_UNSUPPORTED, "has a type that needs a newer Berth");
        return NULL;
    }
}

json_t *param_read_text(const struct berth_param *param, const char *text, GError **error)
{
    bool bare = param->type == BERTH_NUMBER || param->type == BERTH_FLAG ||
                param->type == BERTH_LIST || param->type == BERTH_MAP;
    g_autoptr(json_t) written = bare ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;

    if (written == NULL)
        written = text_to_json(text);
    return param_read(param, written, error);
}
