/* SPDX-License-Identifier: MIT */
/*
 * The journal: rows in SQLite, written in batches that are all or nothing.
 *
 * SQLite notices neither a flipped bit in a row nor a WAL that has lost its end. So each row has a
 * checksum, and durable commits are counted, in the journal and in a file beside it.
 */
#pragma once

#include "plan/rows.h"

#define JOURNAL_FORMAT 2
enum { JOURNAL_PAGE = 4096 };

/* The suffix of the file beside the journal that counts its durable commits. */
#define JOURNAL_COUNT "-count"

typedef struct Journal Journal;

/* Creates a journal file with these rows, and syncs it. */
bool journal_create(const char *file, const Batch *batch, GError **error);

/*
 * Open a journal, and then read all its rows; the caller frees each result. Both return NULL on
 * failure: with REASON_INVALID only if the journal is damaged, and with REASON_NO_SPACE if its disk
 * is full. They leave the database and its WAL unchanged.
 */
Journal *journal_open(const char *file, GError **error);
Batch *journal_read(Journal *journal, GError **error);

/* Reads a journal that is not open, and leaves its files unchanged. NULL on damage or an error. */
Batch *journal_inspect(const char *file, GError **error);

void journal_close(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_close)

/*
 * Brings a journal that has been read to JOURNAL_FORMAT, in one transaction, after keeping a copy
 * of it as journal.format-N.db. journal_write does this first too, so no row gets into an old one.
 */
bool journal_migrate(Journal *journal, GError **error);

/* Tops up the disk space that is kept for the journal, as far as the disk allows. */
void journal_reserve(Journal *journal);

/* Fails if the disk is so full that new objects would use up the journal's last room. */
bool journal_check_room(const Journal *journal, GError **error);

/*
 * Commits a batch. Any batch survives a crash of the daemon; a durable one also survives a power
 * cut. On a full disk this draws on the reserve (store/reserve.h).
 */
bool journal_write(Journal *journal, const Batch *batch, GError **error);

typedef enum Scavenging { SCAVENGE_BACKLOG, SCAVENGE_ALL } Scavenging;

/*
 * Adds to `batch` the intact rows that can be reached in a damaged file, but for those in `seen`,
 * which is from row_set_new. This may change the file.
 */
bool journal_scavenge(const char *file, Scavenging extent, Batch *batch, GHashTable *seen,
                      GError **error);

/* Whether large batches wait to be sorted into the records; see store/backlog.h. */
bool journal_has_backlog(const Journal *journal);

/* Sorts those in, and frees SQLite's page cache. Call it when there is time to spare. */
void journal_tidy(Journal *journal);
