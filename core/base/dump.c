/* SPDX-License-Identifier: MIT */
/*
 * Jansson's own writer guards against cycles with a table of printed addresses, which costs more
 * than SQLite does to store the result. Berth builds no cycles.
 */
#include "base/dump.h"

#include <string.h>

/* Faster than g_string_append_len, which makes two calls even where the string has room. */
static void append(GString *out, const char *bytes, size_t length)
{
    if (out->len + length >= out->allocated_len) {
        g_string_append_len(out, bytes, (gssize)length);
        return;
    }
    memcpy(out->str + out->len, bytes, length);
    out->len += length;
    out->str[out->len] = '\0';
}

/* The length of the prefix of `text` that needs no escaping. `text` must end in a NUL. */
static size_t count_plain(const char *text, unsigned char highest)
{
    const unsigned char *at = (const unsigned char *)text;

    while (*at >= ' ' && *at <= highest && *at != '"' && *at != '\\')
        at++;
    return (size_t)((const char *)at - text);
}

static void dump_escape(GString *out, unsigned char byte)
{
    static const char letters[UCHAR_MAX + 1] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};

    if (letters[byte] != '\0')
        append(out, (const char[]){'\\', letters[byte]}, 2);
    else
        g_string_append_printf(out, "\\u%04X", byte);
}

/* A NUL follows the `length` bytes. */
static void dump_bytes(GString *out, const char *text, size_t length)
{
    g_string_append_c(out, '"');
    for (const char *at = text;; at++) {
        size_t plain = count_plain(at, UCHAR_MAX);

        append(out, at, plain);
        at += plain;
        if (at == text + length)
            break;
        dump_escape(out, (unsigned char)*at);
    }
    g_string_append_c(out, '"');
}

void dump_integer(GString *out, json_int_t number)
{
    char digits[sizeof "-9223372036854775808"];
    char *first = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) != 0);
    if (number < 0)
        *--first = '-';
    append(out, first, (size_t)(digits + sizeof digits - first));
}

void dump_text(GString *out, const char *text)
{
    size_t ascii = text != NULL ? count_plain(text, G_MAXINT8) : 0;

    if (text != NULL && text[ascii] == '\0') {
        g_string_append_c(out, '"');
        append(out, text, ascii);
        g_string_append_c(out, '"');
        return;
    }

    g_autoptr(json_t) checked = text_to_json(text);
    dump_json(out, checked);
}

void dump_key(GString *out, const char *key)
{
    if (out->str[out->len - 1] != '{')
        g_string_append_c(out, ',');
    dump_bytes(out, key, strlen(key));
    g_string_append_c(out, ':');
}

static void dump_object(GString *out, json_t *object)
{
    const char *key = NULL;
    json_t *member = NULL;

    g_string_append_c(out, '{');
    json_object_foreach(object, key, member) {
        dump_key(out, key);
        dump_json(out, member);
    }
    g_string_append_c(out, '}');
}

void dump_json(GString *out, const json_t *value)
{
    if (json_is_string(value)) {
        dump_bytes(out, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        dump_integer(out, json_integer_value(value));
    } else if (json_is_object(value)) {
        dump_object(out, (json_t *)value);
    } else if (json_is_array(value)) {
        g_string_append_c(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (i > 0)
                g_string_append_c(out, ',');
            dump_json(out, json_array_get(value, i));
        }
        g_string_append_c(out, ']');
    } else if (json_is_real(value)) {
        g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);

        g_string_append(out, text);
    } else if (json_is_boolean(value)) {
        g_string_append(out, json_is_true(value) ? "true" : "false");
    } else {
        g_string_append(out, "null");
    }
}

void dump_text_member(GString *out, const char *key, const char *text)
{
    if (text == NULL)
        return;
    dump_key(out, key);
    dump_text(out, text);
}

void dump_json_member(GString *out, const char *key, const json_t *value)
{
    if (value == NULL)
        return;
    dump_key(out, key);
    dump_json(out, value);
}

char *json_to_text(const json_t *value)
{
    GString *out = g_string_sized_new(255);

    dump_json(out, value);
    return g_string_free(out, false);
}
