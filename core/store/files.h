/* SPDX-License-Identifier: MIT */
/* The journal's files. A crash at any moment leaves either the old journal or the whole new one. */
#pragma once

#include "store/journal.h"

/* Opens the journal, or creates it if the folder never had one. Damage is REASON_INVALID. */
Journal *store_open(const char *state_dir, GError **error);

/* Returns the rows that can still be read from a damaged journal. It works on a copy. */
Batch *store_salvage(const char *state_dir, GError **error);

/* Hard-links the journal and its WAL into a new folder damaged.N. The caller frees its path. */
char *store_set_aside(const char *state_dir, GError **error);

/* The highest N of the folders damaged.N; 0 if there is none. */
unsigned store_last_aside(const char *state_dir);

/* The rows of the journal in damaged.N. NULL if it is damaged, or absent (REASON_NOT_FOUND). */
Batch *store_read_aside(const char *state_dir, unsigned number, GError **error);

/* Replaces the current journal, which must be closed, with a new one that has these rows. */
bool store_replace(const char *state_dir, const Batch *batch, GError **error);
