/* SPDX-License-Identifier: MIT */
#include "config/parse.h"

#include "config/scan.h"

#include <libconfig.h>
#include <stdatomic.h>

enum { MOST_HELPERS = 3 };

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(config_t, config_destroy)

/* The result of parsing one Piece. */
typedef struct Part {
    const Piece *piece;
    Document *document;
    const char *fault; /* static */
    unsigned fault_line;
} Part;

static unsigned line_of(const Part *part, const config_setting_t *setting)
{
    return part->piece->lines_before + config_setting_source_line(setting);
}

static json_t *convert(Part *part, const config_setting_t *setting);

static bool convert_members(Part *part, const config_setting_t *setting, json_t *container)
{
    for (int i = 0, count = config_setting_length(setting); i < count; i++) {
        const config_setting_t *member = config_setting_get_elem(setting, (unsigned)i);
        unsigned line = line_of(part, member);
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

static json_t *convert(Part *part, const config_setting_t *setting)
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
    if (value == NULL) {
        part->fault = config_setting_type(setting) == CONFIG_TYPE_FLOAT
                          ? "the number is too large"
                          : "the string's \\x escapes are not valid UTF-8";
        part->fault_line = line_of(part, setting);
    }
    return g_steal_pointer(&value);
}

static void parse_part(Part *part)
{
    g_auto(config_t) config;

    config_init(&config);
    if (config_read_string(&config, part->piece->text->str) == CONFIG_TRUE) {
        (void)convert_members(part, config_root_setting(&config), part->document->root);
        return;
    }
    part->fault = g_intern_string(config_error_text(&config));
    part->fault_line = part->piece->lines_before + (unsigned)config_error_line(&config);
}

typedef struct Work {
    Part *parts;
    unsigned count;
    atomic_uint next;
} Work;

static gpointer take_parts(gpointer data)
{
    Work *work = data;

    for (unsigned index = 0; (index = work->next++) < work->count;)
        parse_part(&work->parts[index]);
    return NULL;
}

/* If a thread cannot be started, the others, this one included, do its share. */
static void parse_parts(Work *work)
{
    GThread *helpers[MOST_HELPERS] = {NULL};
    unsigned wanted = work->count > 1 ? MIN(work->count, g_get_num_processors()) - 1 : 0;

    for (unsigned i = 0; i < MIN(wanted, MOST_HELPERS); i++)
        helpers[i] = g_thread_try_new("parser", take_parts, work, NULL);
    take_parts(work);
    for (unsigned i = 0; i < MOST_HELPERS; i++) {
        if (helpers[i] != NULL)
            g_thread_join(helpers[i]);
    }
}

Document *config_parse(const char *file, const char *text, size_t length, Problems *problems)
{
    g_autoptr(Document) document = document_new(file, json_object());
    g_autoptr(GPtrArray) pieces = config_scan(document->file, text, length, problems);

    if (pieces == NULL)
        return NULL;

    g_autofree Part *parts = g_new(Part, pieces->len);
    const Part *faulty = NULL;
    for (guint i = 0; i < pieces->len; i++)
        parts[i] = (Part){.piece = pieces->pdata[i], .document = document_new(file, json_object())};
    parse_parts(&(Work){.parts = parts, .count = pieces->len});
    for (guint i = 0; i < pieces->len; i++) {
        faulty = faulty == NULL && parts[i].fault != NULL ? &parts[i] : faulty;
        document_continue(document, parts[i].document);
    }
    if (faulty == NULL)
        return g_steal_pointer(&document);
    problems_add(problems, SEVERITY_ERROR, (Place){document->file, faulty->fault_line}, "%s",
                 faulty->fault);
    return NULL;
}
