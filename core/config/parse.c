/* SPDX-License-Identifier: MIT */
#include "config/parse.h"

#include "config/scan.h"

#include <libconfig.h>

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(config_t, config_destroy)

static json_t *convert(Document *document, const config_setting_t *setting, Problems *problems);

static bool convert_members(Document *document, const config_setting_t *setting, json_t *container,
                            Problems *problems)
{
    for (int i = 0; i < config_setting_length(setting); i++) {
        const config_setting_t *member = config_setting_get_elem(setting, (unsigned)i);
        unsigned line = config_setting_source_line(member);
        json_t *value = convert(document, member, problems);

        if (value == NULL)
            return false;
        if (json_is_object(value))
            document_note_item(document, value, line);
        if (json_is_object(container)) {
            put_json(container, config_setting_name(member), value);
            if (line != config_setting_source_line(setting) || config_setting_is_root(setting))
                document_note_member(document, container, config_setting_name(member), line);
        } else {
            push_json(container, value);
        }
    }
    return true;
}

static json_t *convert(Document *document, const config_setting_t *setting, Problems *problems)
{
    g_autoptr(json_t) value = NULL;

    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        return json_integer(config_setting_get_int64(setting));
    case CONFIG_TYPE_BOOL:
        return json_boolean(config_setting_get_bool(setting));
    case CONFIG_TYPE_FLOAT:
        value = json_real(config_setting_get_float(setting));
        break;
    case CONFIG_TYPE_STRING:
        value = json_string(config_setting_get_string(setting));
        break;
    default:
        value = config_setting_is_group(setting) ? json_object() : json_array();
        return convert_members(document, setting, value, problems) ? g_steal_pointer(&value) : NULL;
    }
    if (value == NULL)
        problems_add(problems, SEVERITY_ERROR,
                     (Place){document->file, config_setting_source_line(setting)}, "%s",
                     config_setting_type(setting) == CONFIG_TYPE_FLOAT
                         ? "the number is too large"
                         : "the string's \\x escapes are not valid UTF-8");
    return g_steal_pointer(&value);
}

Document *config_parse(const char *file, const char *text, size_t length, Problems *problems)
{
    g_autoptr(Document) document = document_new(file, json_object());
    g_autofree char *clean = config_scan(document->file, text, length, problems);

    if (clean == NULL)
        return NULL;

    g_auto(config_t) config;
    config_init(&config);
    if (config_read_string(&config, clean) != CONFIG_TRUE) {
        problems_add(problems, SEVERITY_ERROR,
                     (Place){document->file, (unsigned)config_error_line(&config)}, "%s",
                     config_error_text(&config));
        return NULL;
    }
    if (!convert_members(document, config_root_setting(&config), document->root, problems))
        return NULL;
    return g_steal_pointer(&document);
}
