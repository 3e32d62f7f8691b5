/* SPDX-License-Identifier: MIT */
/*
 * Jansson parses the text, but keeps no line numbers. It does keep the order of members, so a
 * second pass walks the text and the tree side by side, and notes the line of each part.
 */
#include "config/json.h"

#include "base/load.h"
#include "base/text.h"
#include "config/scan.h"

#include <string.h>

#define JSON_SPACE " \t\r\n"

/* A place in a text that Jansson has accepted. */
typedef struct Walk {
    const char *at;
    unsigned line;
    Document *document;
    Problems *problems;
} Walk;

bool config_is_json(const char *text, size_t length)
{
    size_t first = byte_order_mark_length(text, length);

    while (first < length && g_ascii_isspace(text[first]))
        first++;
    return first < length && (text[first] == '{' || text[first] == '[');
}

static void skip_separators(Walk *walk)
{
    for (; *walk->at != '\0' && strchr(JSON_SPACE ",:", *walk->at) != NULL; walk->at++)
        walk->line += *walk->at == '\n' ? 1 : 0;
}

static void skip_scalar(Walk *walk)
{
    if (*walk->at != '"') {
        walk->at += strcspn(walk->at, JSON_SPACE ",]}");
        return;
    }
    for (walk->at++; *walk->at != '"'; walk->at++)
        walk->at += *walk->at == '\\' ? 1 : 0;
    walk->at++;
}

static bool refuse_size(const Walk *walk, const char *what, int limit, const char *unit)
{
    problems_add(walk->problems, SEVERITY_ERROR, (Place){walk->document->file, walk->line},
                 "%s more than %d %s", what, limit, unit);
    return false;
}

static bool walk_value(Walk *walk, json_t *value, unsigned depth);

static bool walk_members(Walk *walk, json_t *group, unsigned depth)
{
    unsigned group_line = walk->line;
    const char *key = NULL;
    json_t *value = NULL;

    if (json_object_size(group) > GROUP_LIMIT)
        return refuse_size(walk, "a group has", GROUP_LIMIT, "keys");
    document_note_item(walk->document, group, group_line);
    json_object_foreach(group, key, value) {
        skip_separators(walk);
        if (walk->line != group_line)
            document_note_member(walk->document, group, key, walk->line);
        skip_scalar(walk);
        if (!walk_value(walk, value, depth + 1))
            return false;
    }
    return true;
}

static bool walk_value(Walk *walk, json_t *value, unsigned depth)
{
    skip_separators(walk);
    if (!json_is_object(value) && !json_is_array(value)) {
        skip_scalar(walk);
        return true;
    }
    if (depth > NESTING_LIMIT)
        return refuse_size(walk, "groups and lists are nested", NESTING_LIMIT, "deep");
    walk->at++;
    if (json_is_object(value) && !walk_members(walk, value, depth))
        return false;
    FOR_EACH_JSON(item, value) {
        if (!walk_value(walk, item, depth + 1))
            return false;
    }
    skip_separators(walk);
    walk->at++;
    return true;
}

/* Jansson names the token that it met, which for these slips is not the cause. */
static const char *hint_at(const char *text, const json_error_t *syntax)
{
    const char *token = text + MAX(syntax->position, 1) - 1;
    const char *before = token;

    while (before > text && g_ascii_isspace(before[-1]))
        before--;
    if (json_error_code(syntax) != json_error_invalid_syntax)
        return "";
    if ((*token == '}' || *token == ']') && before > text && before[-1] == ',')
        return "; JSON allows no comma after the last item";
    if (*token == '#' || *token == '/')
        return "; JSON has no comments";
    return *token == '\'' ? "; JSON's strings have double quotes" : "";
}

static json_t *load(Place place, const char *text, Problems *problems)
{
    json_error_t syntax;

    if (load_count_values(text, strlen(text)) > VALUE_LIMIT) {
        problems_add(problems, SEVERITY_ERROR, place, "the file has more than %d values; split it",
                     VALUE_LIMIT);
        return NULL;
    }

    g_autoptr(json_t) root = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
    if (json_is_object(root))
        return g_steal_pointer(&root);
    if (root != NULL)
        problems_add(problems, SEVERITY_ERROR, place,
                     "JSON must be one object that holds the lists, like { \"claims\": [ ... ] }");
    else
        problems_add(problems, SEVERITY_ERROR, (Place){place.file, (unsigned)MAX(syntax.line, 1)},
                     "this is not valid JSON: %s%s", syntax.text, hint_at(text, &syntax));
    return NULL;
}

Document *config_parse_json(const char *file, const char *text, size_t length, Problems *problems)
{
    const Place start = {g_intern_string(file), 1};
    size_t mark = byte_order_mark_length(text, length);

    if (!config_check_encoding(start.file, text, length, problems))
        return NULL;

    g_autofree char *terminated = g_strndup(text + mark, length - mark);
    json_t *root = load(start, terminated, problems);
    if (root == NULL)
        return NULL;

    g_autoptr(Document) document = document_new(file, root);
    Walk walk = {terminated, 1, document, problems};
    return walk_value(&walk, root, 0) ? g_steal_pointer(&document) : NULL;
}
