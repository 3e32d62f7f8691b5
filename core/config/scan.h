/* SPDX-License-Identifier: MIT */
/*
 * libconfig 1.5 misreads ordinary files in silence: it wraps large numbers, takes 0750 as decimal,
 * joins strings that lack a comma, and drops what follows an unclosed comment. So the text is
 * checked here first, and rewritten, line for line, into a form that libconfig reads correctly.
 */
#pragma once

#include "model/problems.h"

enum { NESTING_LIMIT = 16, GROUP_LIMIT = 256 };

/* NULL, with one problem added, if the text is not well formed. */
char *config_scan(const char *file, const char *text, size_t length, Problems *problems);
