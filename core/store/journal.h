/* SPDX-License-Identifier: MIT */
/* The journal: rows in SQLite, written in batches that are all or nothing. */
#pragma once

#include "plan/rows.h"

enum { JOURNAL_FORMAT = 1 };

typedef struct Journal Journal;

/* Makes a new one if there is no file. A damaged or newer one is refused, and left as it is. */
Journal *journal_open(const char *file, GError **error);
void journal_close(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_close)

Batch *journal_read(Journal *journal, GError **error);

/* Any batch outlasts a crash of the daemon; a durable one also a power cut. */
bool journal_write(Journal *journal, const Batch *batch, GError **error);
