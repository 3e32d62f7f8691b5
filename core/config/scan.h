/* SPDX-License-Identifier: MIT */
/*
 * libconfig 1.5 misreads ordinary files in silence: it wraps large numbers, takes 0750 as decimal,
 * joins strings that lack a comma, and drops what follows an unclosed comment. So the text is
 * checked here first, and rewritten, line for line, into a form that libconfig reads correctly.
 */
#pragma once

#include "model/problems.h"

enum { NESTING_LIMIT = 16, GROUP_LIMIT = 256, PIECE_SIZE = 16384 };

/* An object is never cut into pieces, so libconfig has all of its values in memory at once. */
enum { OBJECT_VALUE_LIMIT = 500000 };

/*
 * One setting at the top of a file, which libconfig can read by itself. A long list is cut between
 * items, and goes on in the next piece under the same key. That bounds the memory for parsing.
 */
typedef struct Piece {
    GString *text;
    unsigned lines_before;
    bool continued; /* its list began in an earlier piece */
} Piece;

/* Whether the piece is of the setting with that key. */
bool piece_has_key(const Piece *piece, const char *key);

/* False, with one problem added, if the text is not UTF-8. */
bool config_check_encoding(const char *file, const char *text, size_t length, Problems *problems);

/* The Pieces; NULL, with one problem added, if the text is not well formed. */
GPtrArray *config_scan(const char *file, const char *text, size_t length, Problems *problems);
