/* SPDX-License-Identifier: MIT */
/* The journal's files. A crash at any moment leaves either the old journal or the whole new one. */
#pragma once

#include "store/journal.h"

/* Makes a new journal if the folder has never had one. Fails with REASON_INVALID on damage. */
Journal *store_open(const char *state_dir, GError **error);

/* What can still be read of a damaged journal. It works on a copy. */
Batch *store_salvage(const char *state_dir, GError **error);

/* Gives the journal's files a second name in a new folder, and returns that. */
char *store_set_aside(const char *state_dir, GError **error);

/* The highest N of the folders damaged.N; 0 if there is none. */
unsigned store_last_aside(const char *state_dir);

/* The rows of the journal in damaged.N, if it is sound. REASON_NOT_FOUND if it is not there. */
Batch *store_read_aside(const char *state_dir, unsigned number, GError **error);

/* Puts a journal with these rows in the place of the present one, which must be closed. */
bool store_replace(const char *state_dir, const Batch *batch, GError **error);
