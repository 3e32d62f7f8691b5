/* SPDX-License-Identifier: MIT */
/*
 * The journal: rows in SQLite, written in batches that are all or nothing.
 *
 * SQLite notices neither a flipped bit in a row nor a WAL that has lost its end. So each row has a
 * checksum, and durable commits are counted, in the journal and in a file beside it.
 */
#pragma once

#include "plan/rows.h"

enum { JOURNAL_FORMAT = 1, JOURNAL_PAGE = 4096 };

/* Added to the journal's name. */
#define JOURNAL_COUNT "-count"

typedef struct Journal Journal;

/* Makes a new file with these rows, and waits for the disk. */
bool journal_create(const char *file, const Batch *batch, GError **error);

/*
 * These two fail with REASON_INVALID only if the journal is damaged, and with REASON_NO_SPACE if
 * its disk is full. Its files change only once it is written.
 */
Journal *journal_open(const char *file, GError **error);
Batch *journal_read(Journal *journal, GError **error);

/* The rows of a journal that is not in use, if it is sound. Its files stay as they are. */
Batch *journal_inspect(const char *file, GError **error);

void journal_close(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_close)

/* Tops up the disk space that is kept for the journal, as far as the disk allows. */
void journal_reserve(Journal *journal);

/* Fails if the disk is so full that new objects would use up the journal's last room. */
bool journal_check_room(const Journal *journal, GError **error);

/*
 * Any batch outlasts a crash of the daemon; a durable one also a power cut. On a full disk it draws
 * on the reserve.
 */
bool journal_write(Journal *journal, const Batch *batch, GError **error);

/* The sound rows that can be reached in a damaged file, which this may change. */
Batch *journal_scavenge(const char *file, GError **error);

/* Gives back the pages that it keeps in memory. */
void journal_drop_cache(Journal *journal);
