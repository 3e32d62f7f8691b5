/* SPDX-License-Identifier: MIT */
/* Columns, aligned by the width that their text takes on a terminal. */
#pragma once

#include "ctl/output.h"

typedef struct Table Table;

/* `indent` starts each line. */
Table *table_new(size_t columns, const char *indent);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Fills the next cell, row by row. NULL shows as "-". */
void table_add(Table *table, Tone tone, const char *text);

/* The same, taking over `text`. */
void table_take(Table *table, Tone tone, char *text);

/* As table_take. In the last column, each further line of the text gets a row of its own. */
void table_take_lines(Table *table, Tone tone, char *text);

/* A row of a table with two columns; none if `text`, which it takes over, is NULL. */
void table_take_pair(Table *table, const char *label, Tone tone, char *text);

/*
 * Narrows one column, to no less than `least`, until the table fits in `width`. A text that is too
 * long then loses its middle.
 */
void table_squeeze(Table *table, size_t column, size_t least, size_t width);

void table_print(const Table *table);
