/* SPDX-License-Identifier: MIT */
#include "base/text.h"

#include <string.h>

enum { LONGEST_GUESS = 64 };

/* A message has room for two of the longest paths. Its end often says what to do. */
enum { LONGEST_MESSAGE = 10000, ABRIDGED_HEAD = 200, ABRIDGED_TAIL = 300 };

bool name_is_valid(const char *name)
{
    size_t length = 0;

    while (g_ascii_isalnum(name[length]) || name[length] == '_' || name[length] == '.' ||
           name[length] == '-')
        length++;
    return g_ascii_isalnum(name[0]) && name[length] == '\0' && length <= NAME_LIMIT;
}

int name_index(const char *const *names, const char *name)
{
    for (int i = 0; name != NULL && names[i] != NULL; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
    }
    return -1;
}

static bool same_letter(char left, char right)
{
    return g_ascii_tolower(left) == g_ascii_tolower(right);
}

/* Insertions, deletions, substitutions and swaps of neighbours each count as one. */
static size_t edit_distance(const char *left, size_t rows, const char *right, size_t columns)
{
    size_t cost[3][LONGEST_GUESS + 1] = {{0}};

    for (size_t j = 0; j <= columns; j++)
        cost[0][j] = j;
    for (size_t i = 1; i <= rows; i++) {
        size_t *row = cost[i % 3];
        const size_t *above = cost[(i - 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= columns; j++) {
            row[j] = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], above[j - 1] + (same_letter(left[i - 1], right[j - 1]) ? 0 : 1));
            if (i > 1 && j > 1 && same_letter(left[i - 1], right[j - 2]) &&
                same_letter(left[i - 2], right[j - 1]))
                row[j] = MIN(row[j], cost[(i - 2) % 3][j - 2] + 1);
        }
    }
    return cost[rows % 3][columns];
}

void guess_consider(Guess *guess, const char *name)
{
    size_t typed = strlen(guess->typed);
    size_t length = strlen(name);

    if (typed > LONGEST_GUESS || length > LONGEST_GUESS)
        return;
    size_t distance = edit_distance(guess->typed, typed, name, length);
    bool close = distance <= MAX(1, MIN(typed, length) / 3) && distance < MAX(typed, length);
    bool start = MIN(typed, length) >= 3 && strncmp(guess->typed, name, MIN(typed, length)) == 0;

    if ((close || start) && (guess->best == NULL || distance < guess->distance)) {
        guess->best = name;
        guess->distance = distance;
    }
}

char *guess_hint(const Guess *guess)
{
    return guess->best != NULL ? g_strdup_printf("; did you mean \"%s\"?", guess->best)
                               : g_strdup("");
}

char *hint_from(const char *typed, const char *const *names)
{
    Guess guess = {.typed = typed};

    for (const char *const *name = names; *name != NULL; name++)
        guess_consider(&guess, *name);
    if (guess.best != NULL || names[0] == NULL)
        return guess_hint(&guess);

    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return g_strconcat(names[1] == NULL ? "; there is only " : "; use one of ", all, NULL);
}

static size_t count_printable_ascii(const char *text)
{
    size_t count = 0;

    while (text[count] >= ' ' && text[count] <= '~')
        count++;
    return count;
}

void text_append_printable(GString *safe, const char *text)
{
    for (;;) {
        size_t plain = count_printable_ascii(text);

        g_string_append_len(safe, text, (gssize)plain);
        text += plain;
        if (*text == '\0')
            return;

        gunichar letter = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(letter) && g_unichar_isprint(letter)) {
            g_string_append_unichar(safe, letter);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
        }
    }
}

char *text_printable(const char *text)
{
    if (text[count_printable_ascii(text)] == '\0')
        return g_strdup(text);

    GString *safe = g_string_new(NULL);
    text_append_printable(safe, text);
    return g_string_free(safe, false);
}

static bool is_prose(const char *text)
{
    for (; *text != '\0'; text++) {
        if (g_ascii_iscntrl(*text) && strchr("\t\r\n", *text) == NULL)
            return false;
    }
    return true;
}

char **text_lines(const char *text)
{
    g_auto(GStrv) parts =
        strchr(text, '\n') != NULL && is_prose(text) ? g_strsplit(text, "\n", -1) : NULL;
    GPtrArray *lines = g_ptr_array_new();

    for (char **part = parts; part != NULL && *part != NULL; part++) {
        if (g_strchomp(*part)[0] != '\0')
            g_ptr_array_add(lines, g_strdelimit(g_strdup(*part), "\t", ' '));
    }
    if (lines->len == 0)
        g_ptr_array_add(lines, g_strdup(text));
    return text_vector(lines);
}

char *text_replace(const char *text, const char *part, const char *replacement)
{
    g_auto(GStrv) pieces = g_strsplit(text, part, -1);

    return g_strjoinv(replacement, pieces);
}

size_t byte_order_mark_length(const char *text, size_t length)
{
    static const char mark[] = "\xef\xbb\xbf";

    return length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

void text_set(char **place, const char *text)
{
    char *old = *place;

    *place = g_strdup(text);
    g_free(old);
}

char **text_vector(GPtrArray *texts)
{
    g_ptr_array_add(texts, NULL);
    return (char **)g_ptr_array_free(texts, false);
}

char *text_abridge(char *message)
{
    size_t length = strlen(message);

    if (length <= LONGEST_MESSAGE)
        return message;

    /* Both cuts fall between characters. */
    g_autofree char *whole = message;
    const char *head_end = g_utf8_find_next_char(whole + ABRIDGED_HEAD, NULL);
    const char *tail = g_utf8_find_next_char(whole + length - ABRIDGED_TAIL, NULL);
    size_t head = MIN((size_t)(head_end - whole), 2 * (size_t)ABRIDGED_HEAD);
    return g_strdup_printf("%.*s[%zu bytes left out]%s", (int)head, whole,
                           (size_t)(tail - whole) - head, tail);
}

char *text_list(const GPtrArray *texts, guint most)
{
    GString *list = g_string_new(NULL);

    for (guint i = 0; i < MIN(texts->len, most); i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (const char *)texts->pdata[i]);
    if (texts->len > most)
        g_string_append_printf(list, " and %u more", texts->len - most);
    return g_string_free(list, false);
}

int text_order(gconstpointer left, gconstpointer right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

bool path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    if (strcmp(folder, "/") == 0)
        return path[0] == '/';
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

char *path_normalise(const char *path)
{
    g_autoptr(GString) clean = g_string_new(path[0] == '/' ? "/" : "");

    while (*path != '\0') {
        size_t length = strcspn(path, "/");

        if (length == 2 && path[0] == '.' && path[1] == '.')
            return NULL;
        if (length > 1 || (length == 1 && path[0] != '.')) {
            if (clean->len > 0 && clean->str[clean->len - 1] != '/')
                g_string_append_c(clean, '/');
            g_string_append_len(clean, path, (gssize)length);
        }
        path += length + (path[length] == '/' ? 1 : 0);
    }
    return g_strdup(clean->str);
}

void *text_at_end(size_t size, size_t offset, const char *text)
{
    size_t length = strlen(text) + 1;
    char *block = g_malloc0(MAX(size, offset + length));

    memcpy(block + offset, text, length);
    return block;
}
