/* SPDX-License-Identifier: MIT */
/* Names, paths and other text that users type. Each `char *` that is returned is for g_free. */
#pragma once

#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>

enum { NAME_LIMIT = 128 };

/* In a function whose parameters end in `format, ...`: the text that they make, for g_free. */
#define FORMAT_ARGUMENTS(format)                                                                   \
    __extension__({                                                                                \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = g_strdup_vprintf(format, arguments);                                     \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

/* A name is up to NAME_LIMIT of A-Z a-z 0-9 _ . - and starts with a letter or digit. */
bool name_is_valid(const char *name);

/* The place of `name` in a list that ends in NULL, or -1. */
int name_index(const char *const *names, const char *name);

/* The search for the name that a typo meant. Set `typed`, then pass each name to guess_consider. */
typedef struct Guess {
    const char *typed;
    const char *best;
    size_t distance;
} Guess;

void guess_consider(Guess *guess, const char *name);

/* `; did you mean "size"?`, or "" if nothing came close. */
char *guess_hint(const Guess *guess);

/* The same over a list; where nothing is close, the hint lists the choices. */
char *hint_from(const char *typed, const char *const *names);

/* Escapes control characters and stray bytes, so that text stays on its line in a log. */
char *text_printable(const char *text);
void text_append_printable(GString *safe, const char *text);

/*
 * The lines of a message that are not blank, for g_strfreev; at least one. Text that has other
 * control characters is no program's message, and stays whole, to be escaped.
 */
char **text_lines(const char *text);

/* A copy of `text` with `replacement` for every `part`, which must not be empty. */
char *text_replace(const char *text, const char *part, const char *replacement);

/* The length of the UTF-8 byte-order mark that the text starts with; 0 if it has none. */
size_t byte_order_mark_length(const char *text, size_t length);

/* Replaces the string at `place` with a copy of `text`, which may be NULL. */
void text_set(char **place, const char *text);

/* Ends the array with NULL, frees it, and returns its strings. */
char **text_vector(GPtrArray *texts);

/* Takes over `message`. One that quotes something huge keeps only its start and its end. */
char *text_abridge(char *message);

/* Joins the first `most` texts, like "a, b, c and 7 more". */
char *text_list(const GPtrArray *texts, guint most);

/* For g_ptr_array_sort on an array of strings. */
int text_order(gconstpointer left, gconstpointer right);

/* Whether `path` is `folder` or lies beneath it. Both must be normalised. */
bool path_within(const char *path, const char *folder);

/* Drops doubled slashes, "." and a last slash. NULL if the path has a "..". */
char *path_normalise(const char *path);

/* A new struct of zeros, for g_free, but for `member`: the array at its end, which gets the text.
 */
#define NEW_NAMED(Type, member, text)                                                              \
    ((Type *)text_at_end(sizeof(Type), offsetof(Type, member), text))
void *text_at_end(size_t size, size_t offset, const char *text);
