/* SPDX-License-Identifier: MIT */
/* The lines of an fstab, as libmount reads them. */
#pragma once

#include "base/error.h"

enum { FSTAB_LIMIT = 1 << 20 };

/* A line that is neither empty nor a comment. Escapes such as \040 are undone. */
typedef struct FstabLine {
    unsigned number;
    char *source; /* NULL if the line is malformed, and then so are the next three */
    char *target; /* normalised, if it is an absolute path without ".." */
    char *type;
    char *options; /* "" if there are none */
} FstabLine;

/* The file that mount(8) reads. */
const char *fstab_path(void);

/* A new array of FstabLine; NULL if the text is over FSTAB_LIMIT bytes, or is no text. */
GPtrArray *fstab_parse(GBytes *text, GError **error);

/* Whether the line has the option, with or without a value. */
bool fstab_line_has(const FstabLine *line, const char *option);

/* Whether it is mounted at boot, or on first use, and not just on request. */
bool fstab_line_is_automatic(const FstabLine *line);
