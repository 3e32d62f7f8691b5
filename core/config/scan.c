/* SPDX-License-Identifier: MIT */
#include "config/scan.h"

#include "base/load.h"
#include "base/text.h"
#include "model/manifest.h"

#include <string.h>

#define WORD_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-*"

typedef struct Word {
    const char *start;
    size_t length;
} Word;

typedef struct Scanner {
    const char *file;
    const char *at;
    unsigned line;
    unsigned depth;
    Word section;             /* the latest key at the top of the file */
    unsigned objects, values; /* so far in the file */
    unsigned object_values;   /* so far in the latest object */
    GPtrArray *pieces;
    GString *clean; /* the last piece's text */
    Problems *problems;
} Scanner;

/* Adds a problem at the scanner's line, and returns false. */
G_GNUC_PRINTF(2, 3)
static bool refuse(const Scanner *scanner, const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);

    problems_add(scanner->problems, SEVERITY_ERROR, (Place){scanner->file, scanner->line}, "%s",
                 message);
    return false;
}

/* The problem is shown at the `line` where the bracket opened. */
static bool refuse_unclosed(Scanner *scanner, unsigned line, char opening, char closing)
{
    scanner->line = line;
    return refuse(scanner, "this %c is never closed; add %c", opening, closing);
}

static void piece_free(gpointer data)
{
    Piece *piece = data;

    g_string_free(piece->text, true);
    g_free(piece);
}

static Piece *begin_piece(Scanner *scanner)
{
    Piece *piece = g_new(Piece, 1);

    *piece = (Piece){.text = g_string_new(NULL), .lines_before = scanner->line - 1};
    g_ptr_array_add(scanner->pieces, piece);
    scanner->clean = piece->text;
    return piece;
}

bool piece_has_key(const Piece *piece, const char *key)
{
    return strspn(piece->text->str, WORD_LETTERS) == strlen(key) &&
           g_str_has_prefix(piece->text->str, key);
}

/* Writes the comma between two items, or starts a new piece if a top-level list is long enough. */
static void separate_items(Scanner *scanner)
{
    if (scanner->depth > 1 || scanner->clean->len < PIECE_SIZE) {
        g_string_append_c(scanner->clean, ',');
        return;
    }
    g_string_append(scanner->clean, ");");
    begin_piece(scanner)->continued = true;
    g_string_append_len(scanner->clean, scanner->section.start, (gssize)scanner->section.length);
    g_string_append(scanner->clean, "=(");
}

static void keep(Scanner *scanner, size_t length)
{
    if (length == 1)
        g_string_append_c(scanner->clean, *scanner->at);
    else
        g_string_append_len(scanner->clean, scanner->at, (gssize)length);
    scanner->at += length;
}

static void drop_until(Scanner *scanner, const char *end)
{
    for (; scanner->at < end; scanner->at++) {
        if (*scanner->at == '\n') {
            scanner->line++;
            g_string_append_c(scanner->clean, '\n');
        }
    }
}

static bool skip_space(Scanner *scanner)
{
    for (;;) {
        const char *at = scanner->at;
        const char *end = at;

        while (g_ascii_isspace(*end))
            end++;
        if (at[0] == '#' || (at[0] == '/' && at[1] == '/')) {
            end = at + strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            end = strstr(at + 2, "*/");
            if (end == NULL)
                return refuse(scanner, "this /* comment is never closed; add */");
            end += 2;
        }
        if (end == at)
            return true;
        drop_until(scanner, end);
    }
}

/* Reports what was found where `wanted` was expected, and returns false. */
static bool unexpected(const Scanner *scanner, const char *wanted)
{
    const char *at = scanner->at;
    gunichar letter = g_utf8_get_char(at);
    size_t word = strspn(at, WORD_LETTERS);

    if (letter == '\0')
        return refuse(scanner, "the file ends where %s should be", wanted);
    if (g_str_has_prefix(at, "@include"))
        return refuse(scanner, "@include is not supported; put the other file in conf.d");
    if (letter == '\'')
        return refuse(scanner, "single quotes do not make a string; use double quotes: \"...\"");
    if (letter >= 0x2018 && letter <= 0x201f)
        return refuse(scanner,
                      "curly quotes do not make a string; use straight double quotes: \"...\"");
    if (letter == 0xa0)
        return refuse(scanner, "there is a no-break space here; use a plain one");
    if (!g_unichar_isgraph(letter))
        return refuse(scanner, "there is an invisible character (U+%04X) here", letter);
    return refuse(scanner, "expected %s, but found \"%.*s\"", wanted,
                  word > 0 ? (int)MIN(word, 40) : (int)(g_utf8_next_char(at) - at), at);
}

static bool check_escape(const Scanner *scanner, const char *escape)
{
    if (escape[1] == 'x' && g_ascii_isxdigit(escape[2]) && g_ascii_isxdigit(escape[3])) {
        if (escape[2] == '0' && escape[3] == '0')
            return refuse(scanner, "a string cannot hold a NUL (\\x00)");
        return true;
    }
    if (escape[1] != '\0' && strchr("\\\"nrtf", escape[1]) != NULL)
        return true;
    return refuse(scanner, "a string has a \\ that starts no escape; write \\\\ for a backslash");
}

static bool scan_string(Scanner *scanner)
{
    const char *end = scanner->at + 1;

    while (*end != '"') {
        if (*end == '\0' || *end == '\n')
            return refuse(scanner,
                          "a string opens here and is never closed; add the missing quote (\")");
        if (*end == '\\' && !check_escape(scanner, end))
            return false;
        end += *end == '\\' ? 2 : 1;
    }
    keep(scanner, (size_t)(end + 1 - scanner->at));
    return true;
}

static bool is_fraction(const char *digits)
{
    size_t whole = strspn(digits, G_CSET_DIGITS);

    return digits[whole] == '.' &&
           digits[whole + 1 + strspn(digits + whole + 1, G_CSET_DIGITS)] == '\0';
}

/* In `size = 10 GiB;` the unit would be taken for the next key. */
static size_t length_with_unit(const char *number, size_t length)
{
    const char *unit = number + length + strspn(number + length, " \t");
    const char *end = unit + strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z);
    char next = end[strspn(end, " \t")];

    return end != unit && strchr(";,}", next) != NULL ? (size_t)(end - number) : length;
}

/* Every whole number is passed on as a 64-bit one, which libconfig does not wrap. */
static bool scan_number(Scanner *scanner, const char *word)
{
    g_autofree char *digits = g_strdup(word + (word[0] == '-' || word[0] == '+' ? 1 : 0));
    bool hex = g_ascii_strncasecmp(digits, "0x", 2) == 0;
    size_t length =
        hex ? 2 + strspn(digits + 2, G_CSET_DIGITS "abcdefABCDEF") : strspn(digits, G_CSET_DIGITS);
    const char *suffix = digits + length;
    int spaced = (int)MIN(length_with_unit(scanner->at, strlen(word)), 200);
    guint64 number = 0;

    if ((size_t)spaced > strlen(word))
        return refuse(scanner, "%.*s needs quotes; write \"%.*s\"", spaced, scanner->at, spaced,
                      scanner->at);
    if (is_fraction(digits)) {
        keep(scanner, strlen(word));
        return true;
    }
    if (suffix[0] != '\0' && strcmp(suffix, "L") != 0 && strcmp(suffix, "LL") != 0)
        return refuse(scanner, "%s needs quotes; write \"%s\"", word, word);
    if (!hex && length > 1 && digits[0] == '0')
        return refuse(scanner, "%s would be read as decimal; write a mode as a string: \"%s\"",
                      word, word);
    digits[length] = '\0';
    if (!g_ascii_string_to_unsigned(digits + (hex ? 2 : 0), hex ? 16 : 10, 0, G_MAXINT64, &number,
                                    NULL))
        return refuse(scanner, "the number %.40s is too large", word);
    g_string_append_printf(scanner->clean, "%s%" G_GUINT64_FORMAT "L", word[0] == '-' ? "-" : "",
                           number);
    scanner->at += strlen(word);
    return true;
}

static bool scan_word(Scanner *scanner)
{
    static const char *const yes[] = {"yes", "on", "y", NULL};
    static const char *const no[] = {"no", "off", "n", NULL};
    const char *at = scanner->at;
    size_t length = strspn(at, at[0] == '/' ? WORD_LETTERS "./" : WORD_LETTERS ".+");
    g_autofree char *word = g_strndup(at, length);
    g_autofree char *lower = g_ascii_strdown(word, -1);

    if (length == 0)
        return unexpected(scanner, "a value");
    if (g_ascii_isdigit(word[word[0] == '-' || word[0] == '+' ? 1 : 0]))
        return scan_number(scanner, word);
    if (strcmp(lower, "true") == 0 || strcmp(lower, "false") == 0) {
        keep(scanner, length);
        return true;
    }
    if (name_index(yes, lower) >= 0 || name_index(no, lower) >= 0)
        return refuse(scanner, "%s is not a value; write %s", word,
                      name_index(yes, lower) >= 0 ? "true" : "false");
    return refuse(scanner, "%.200s needs quotes; write \"%.200s\"", word, word);
}

static bool scan_value(Scanner *scanner);

/* Arrays become lists, so that libconfig leaves the types of their items to be checked later. */
static bool scan_list(Scanner *scanner)
{
    char opening = *scanner->at++;
    char closing = opening == '(' ? ')' : ']';
    unsigned line = scanner->line;

    g_string_append_c(scanner->clean, '(');
    for (bool first = true; skip_space(scanner); first = false) {
        bool comma = !first && *scanner->at == ',';

        scanner->at += comma ? 1 : 0;
        if (comma && !skip_space(scanner))
            return false;
        if (*scanner->at == closing) {
            scanner->at++;
            g_string_append_c(scanner->clean, ')');
            return true;
        }
        if (*scanner->at == '\0')
            return refuse_unclosed(scanner, line, opening, closing);
        if (!first && !comma && strchr("\"{([" G_CSET_DIGITS, *scanner->at) != NULL)
            return refuse(scanner, "missing comma between two items of a list");
        if (!first && !comma)
            return unexpected(scanner, closing == ')' ? "a comma or )" : "a comma or ]");
        if (scanner->depth == 1 && ++scanner->objects > OBJECT_LIMIT)
            return refuse(scanner, "there are more than %d objects", OBJECT_LIMIT);
        if (comma)
            separate_items(scanner);
        if (!scan_value(scanner))
            return false;
    }
    return false;
}

static bool is_word(Word word, const char *text)
{
    return word.length == strlen(text) && g_ascii_strncasecmp(word.start, text, word.length) == 0;
}

/* The group has had `count` keys, which are in `keys`; this adds the next. */
static bool scan_key(Scanner *scanner, Word keys[GROUP_LIMIT], size_t count)
{
    const char *at = scanner->at;
    size_t length = 0;

    if (!g_ascii_isalpha(*at))
        return unexpected(scanner, scanner->depth > 0 ? "a key or }" : "a key");
    while (g_ascii_isalnum(at[length]) || at[length] == '_' || at[length] == '-' ||
           at[length] == '*')
        length++;
    for (size_t i = 0; i < count; i++) {
        if (keys[i].length == length && memcmp(keys[i].start, at, length) == 0)
            return refuse(scanner, "duplicate key \"%.*s\"; give it once", (int)length, at);
    }
    if (count == GROUP_LIMIT)
        return refuse(scanner, "a group has more than %d keys", GROUP_LIMIT);
    keys[count] = (Word){at, length};
    if (is_word(keys[count], "true") || is_word(keys[count], "false"))
        return unexpected(scanner, "a key");
    if (scanner->depth == 0) {
        scanner->section = keys[count];
        begin_piece(scanner);
    }
    keep(scanner, length);
    if (!skip_space(scanner))
        return false;
    if (*scanner->at != '=' && *scanner->at != ':') {
        g_autofree char *wanted = g_strdup_printf("= after %.*s", (int)MIN(length, 40), at);

        return unexpected(scanner, wanted);
    }
    keep(scanner, 1);
    return skip_space(scanner);
}

/* The settings of a group that opened on `line`, or of the file. */
static bool scan_settings(Scanner *scanner, unsigned line)
{
    Word keys[GROUP_LIMIT];

    for (size_t count = 0; skip_space(scanner); count++) {
        if (*scanner->at == (scanner->depth > 0 ? '}' : '\0'))
            return true;
        if (*scanner->at == '\0')
            return refuse_unclosed(scanner, line, '{', '}');
        if (!scan_key(scanner, keys, count) || !scan_value(scanner) || !skip_space(scanner))
            return false;
        if (*scanner->at == '"')
            return refuse(scanner,
                          "two strings follow each other; join them, or add the missing comma "
                          "and write a list: [ \"a\", \"b\" ]");
        if (*scanner->at == ';' || *scanner->at == ',')
            scanner->at++;
        g_string_append_c(scanner->clean, ';');
    }
    return false;
}

static bool scan_group(Scanner *scanner)
{
    keep(scanner, 1);
    if (!scan_settings(scanner, scanner->line))
        return false;
    keep(scanner, 1);
    return true;
}

/* Counts the value that starts here. An object is a value at the top, or in a list there. */
static bool count_value(Scanner *scanner)
{
    unsigned weight = *scanner->at == '{' ? GROUP_WEIGHT : 1;

    scanner->values += weight;
    scanner->object_values = (scanner->depth > 1 ? scanner->object_values : 0) + weight;
    if (scanner->values > VALUE_LIMIT)
        return refuse(scanner, "the file has more than %d values; split it", VALUE_LIMIT);
    if (scanner->object_values > OBJECT_VALUE_LIMIT)
        return refuse(scanner, "one object has more than %d values; split it", OBJECT_VALUE_LIMIT);
    return true;
}

static bool scan_value(Scanner *scanner)
{
    if (!count_value(scanner))
        return false;
    if (*scanner->at == '"')
        return scan_string(scanner);
    if (*scanner->at != '{' && *scanner->at != '(' && *scanner->at != '[')
        return scan_word(scanner);
    if (scanner->depth == NESTING_LIMIT)
        return refuse(scanner, "groups and lists are nested more than %d deep", NESTING_LIMIT);

    scanner->depth++;
    bool well_formed = *scanner->at == '{' ? scan_group(scanner) : scan_list(scanner);
    scanner->depth--;
    return well_formed;
}

static bool check_encoding(Scanner *scanner, const char *text, size_t length)
{
    const char *bad = NULL;

    if (g_utf8_validate_len(text, length, &bad))
        return true;
    if (length >= 4 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
                        (text[0] == 0 && text[2] == 0 && text[1] != 0) ||
                        (text[1] == 0 && text[3] == 0 && text[0] != 0)))
        return refuse(scanner, "the file is UTF-16; save it as UTF-8");
    for (; text < bad; text++)
        scanner->line += *text == '\n' ? 1 : 0;
    if (*bad == '\0')
        return refuse(scanner, "there is a NUL byte here; is this a text file?");
    return refuse(scanner, "the byte \\x%02x is not valid UTF-8; save the file as UTF-8",
                  (unsigned char)*bad);
}

bool config_check_encoding(const char *file, const char *text, size_t length, Problems *problems)
{
    return check_encoding(&(Scanner){.file = file, .line = 1, .problems = problems}, text, length);
}

GPtrArray *config_scan(const char *file, const char *text, size_t length, Problems *problems)
{
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func(piece_free);
    Scanner scanner = {.file = file, .line = 1, .pieces = pieces, .problems = problems};

    if (!check_encoding(&scanner, text, length))
        return NULL;

    g_autofree char *terminated = g_strndup(text, length);
    scanner.at = terminated + byte_order_mark_length(text, length);
    begin_piece(&scanner); /* for the lines before the first key */
    return scan_settings(&scanner, 1) ? g_steal_pointer(&pieces) : NULL;
}
