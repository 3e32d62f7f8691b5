/* SPDX-License-Identifier: MIT */
#include "base/load.h"

#include <string.h>

enum { DEEPEST = 32, LONGEST_KEY = 255, MOST_DIGITS = 19 };

typedef struct Cursor {
    const char *at, *end;
    unsigned depth;
} Cursor;

static bool take(Cursor *cursor, char letter)
{
    if (cursor->at == cursor->end || *cursor->at != letter)
        return false;
    cursor->at++;
    return true;
}

static bool take_word(Cursor *cursor, const char *word)
{
    size_t length = strlen(word);

    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, word, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

/* Skips the bytes of a string that are not escaped. False if they are not UTF-8. */
static bool skip_plain(Cursor *cursor)
{
    const char *start = cursor->at;
    const char *at = start;
    unsigned bits = 0;

    for (; at < cursor->end && (unsigned char)*at >= ' ' && *at != '"' && *at != '\\'; at++)
        bits |= (unsigned char)*at;
    cursor->at = at;
    return bits <= G_MAXINT8 || g_utf8_validate_len(start, (size_t)(at - start), NULL);
}

static json_t *read_escaped(Cursor *cursor, const char *start)
{
    static const char meanings[UCHAR_MAX + 1] = {
        ['"'] = '"', ['\\'] = '\\', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    g_autoptr(GString) text = g_string_new_len(start, cursor->at - start);

    while (take(cursor, '\\')) {
        if (cursor->at == cursor->end || meanings[(unsigned char)*cursor->at] == '\0')
            return NULL;
        g_string_append_c(text, meanings[(unsigned char)*cursor->at]);
        start = ++cursor->at;
        if (!skip_plain(cursor))
            return NULL;
        g_string_append_len(text, start, cursor->at - start);
    }
    return take(cursor, '"') ? json_stringn_nocheck(text->str, text->len) : NULL;
}

static json_t *read_string(Cursor *cursor)
{
    const char *start = cursor->at;

    if (!skip_plain(cursor))
        return NULL;
    return take(cursor, '"') ? json_stringn_nocheck(start, (size_t)(cursor->at - 1 - start))
                             : read_escaped(cursor, start);
}

/* Stops at a fraction or an exponent, so the container fails and Jansson reads the text. */
static json_t *read_integer(Cursor *cursor)
{
    bool negative = take(cursor, '-');
    const char *start = cursor->at;
    uint64_t number = 0;

    for (; cursor->at < cursor->end && g_ascii_isdigit(*cursor->at); cursor->at++)
        number = number * 10 + (uint64_t)(*cursor->at - '0');

    ptrdiff_t digits = cursor->at - start;
    if (digits == 0 || digits > MOST_DIGITS || number > INT64_MAX || (digits > 1 && *start == '0'))
        return NULL;
    return json_integer(negative ? -(json_int_t)number : (json_int_t)number);
}

static json_t *read_value(Cursor *cursor);

static bool read_item(Cursor *cursor, json_t *array)
{
    return json_array_append_new(array, read_value(cursor)) == 0;
}

static bool read_member(Cursor *cursor, json_t *object)
{
    const char *key = take(cursor, '"') ? cursor->at : NULL;
    size_t members = json_object_size(object);

    if (key == NULL || !skip_plain(cursor))
        return false;

    char name[LONGEST_KEY + 1];
    size_t length = (size_t)(cursor->at - key);
    if (length > LONGEST_KEY)
        return false;
    memcpy(name, key, length);
    name[length] = '\0';
    return take(cursor, '"') && take(cursor, ':') &&
           json_object_set_new_nocheck(object, name, read_value(cursor)) == 0 &&
           json_object_size(object) > members;
}

/* Takes over `empty`. */
static json_t *fill(Cursor *cursor, json_t *empty, bool (*read_part)(Cursor *, json_t *),
                    char closing)
{
    g_autoptr(json_t) container = empty;

    if (take(cursor, closing))
        return g_steal_pointer(&container);
    if (++cursor->depth > DEEPEST)
        return NULL;
    do {
        if (!read_part(cursor, container))
            return NULL;
    } while (take(cursor, ','));
    cursor->depth--;
    return take(cursor, closing) ? g_steal_pointer(&container) : NULL;
}

static json_t *read_value(Cursor *cursor)
{
    if (take(cursor, '"'))
        return read_string(cursor);
    if (take(cursor, '{'))
        return fill(cursor, json_object(), read_member, '}');
    if (take(cursor, '['))
        return fill(cursor, json_array(), read_item, ']');
    if (take_word(cursor, "true"))
        return json_true();
    if (take_word(cursor, "false"))
        return json_false();
    return take_word(cursor, "null") ? json_null() : read_integer(cursor);
}

size_t load_count_values(const char *text, size_t length)
{
    size_t count = 1;
    bool quoted = false;

    /* Each value but the outermost follows a comma, or is the first in its container. */
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\' ? 1 : 0;
        else if (text[i] == ',' || text[i] == '[')
            count++;
        else if (text[i] == '{')
            count += GROUP_WEIGHT;
    }
    return count;
}

json_t *load_compact(const char *text, size_t length)
{
    if (length == 0 || text[0] != '{')
        return NULL;

    Cursor cursor = {text, text + length, 0};
    g_autoptr(json_t) object = read_value(&cursor);
    return cursor.at == cursor.end ? g_steal_pointer(&object) : NULL;
}

json_t *load_json(const char *text, size_t length, size_t flags, json_error_t *error)
{
    json_t *object = load_compact(text, length);

    return object != NULL ? object : json_loadb(text, length, flags, error);
}
