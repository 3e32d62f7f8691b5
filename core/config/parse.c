/* SPDX-License-Identifier: MIT */
#include "config/parse.h"

#include "base/each.h"
#include "config/json.h"

#include <libconfig.h>

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(config_t, config_destroy)

/* The parsing of one Piece. */
typedef struct Part {
    const Piece *piece;
    Document *document;
    Problems *problems;
} Part;

static unsigned line_of(const Part *part, const config_setting_t *setting)
{
    return part->piece->lines_before + config_setting_source_line(setting);
}

static json_t *convert(const Part *part, const config_setting_t *setting);

static bool convert_members(const Part *part, const config_setting_t *setting, json_t *container)
{
    for (int i = 0, count = config_setting_length(setting); i < count; i++) {
        const config_setting_t *member = config_setting_get_elem(setting, (unsigned)i);
        unsigned line = line_of(part, member);
        /* A key comes twice only where a list goes on from the piece before. */
        json_t *begun = config_setting_is_root(setting)
                            ? json_object_get(container, config_setting_name(member))
                            : NULL;

        if (begun != NULL) {
            if (!convert_members(part, member, begun))
                return false;
            continue;
        }

        json_t *value = convert(part, member);
        if (value == NULL)
            return false;
        if (json_is_object(value))
            document_note_item(part->document, value, line);
        if (json_is_object(container)) {
            put_json(container, config_setting_name(member), value);
            if (line != line_of(part, setting) || config_setting_is_root(setting))
                document_note_member(part->document, container, config_setting_name(member), line);
        } else {
            push_json(container, value);
        }
    }
    return true;
}

static json_t *convert(const Part *part, const config_setting_t *setting)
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
        return convert_members(part, setting, value) ? g_steal_pointer(&value) : NULL;
    }
    if (value == NULL)
        problems_add(part->problems, SEVERITY_ERROR,
                     (Place){part->document->file, line_of(part, setting)}, "%s",
                     config_setting_type(setting) == CONFIG_TYPE_FLOAT
                         ? "the number is too large"
                         : "the string's \\x escapes are not valid UTF-8");
    return g_steal_pointer(&value);
}

static bool parse_part(const Part *part)
{
    g_auto(config_t) config;

    config_init(&config);
    if (config_read_string(&config, part->piece->text->str) == CONFIG_TRUE)
        return convert_members(part, config_root_setting(&config), part->document->root);

    unsigned line = part->piece->lines_before + (unsigned)config_error_line(&config);
    problems_add(part->problems, SEVERITY_ERROR, (Place){part->document->file, line}, "%s",
                 config_error_text(&config));
    return false;
}

Document *config_parse(const char *file, const char *text, size_t length, Problems *problems)
{
    if (config_is_json(text, length))
        return config_parse_json(file, text, length, problems);

    g_autoptr(Document) document = document_new(file, json_object());
    g_autoptr(GPtrArray) pieces = config_scan(document->file, text, length, problems);

    FOR_EACH(const Piece, piece, pieces) {
        if (!parse_part(&(Part){piece, document, problems}))
            return NULL;
    }
    return pieces != NULL ? g_steal_pointer(&document) : NULL;
}

Document *config_parse_piece(const char *file, const Piece *piece, Problems *problems)
{
    g_autoptr(Document) document = document_new(file, json_object());

    document->continued = piece->continued;
    return parse_part(&(Part){piece, document, problems}) ? g_steal_pointer(&document) : NULL;
}
