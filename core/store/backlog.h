/* SPDX-License-Identifier: MIT */
/*
 * The journal's backlog: commits that are appended whole, and sorted into the table of records
 * later. A large change writes most rows twice, and sorting one in costs more than its mount does.
 * A row in the backlog is as safe as any other, and prevails over the record of the same key.
 */
#pragma once

#include "plan/rows.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

#define BACKLOG_TABLE                                                                              \
    "backlog (number INTEGER PRIMARY KEY, rows BLOB NOT NULL, sum INTEGER NOT NULL)"
#define CREATE_BACKLOG "CREATE TABLE IF NOT EXISTS " BACKLOG_TABLE

/* Embed it, to be given the backlog's rows. */
typedef struct BacklogReader BacklogReader;
struct BacklogReader {
    /* Gets the latest row of each key; one that was removed has no value. False ends the reading.
     */
    bool (*take)(BacklogReader *reader, const Row *row);
    GHashTable *seen; /* from row_set_new: the keys to leave out, and then those that were taken */
};

typedef enum BacklogResult {
    BACKLOG_READ,
    BACKLOG_DAMAGED, /* a part failed its checksum, and was left out */
    BACKLOG_FAILED,  /* SQLite has the error */
} BacklogResult;

/* A set of rows, by their table and key. Adding one says whether it is new. */
GHashTable *row_set_new(void);
bool row_set_add(GHashTable *set, const Row *row);
bool row_set_has(GHashTable *set, const Row *row);

/* Appends the batch within the caller's transaction, and adds its bytes to `*size`. */
bool backlog_append(sqlite3 *database, const Batch *batch, uint64_t *size);

/* Reads it from the latest row back. It adds the bytes that it has read to `*size`. */
BacklogResult backlog_read(sqlite3 *database, BacklogReader *reader, uint64_t *size);

/* Reads the parts that can be reached in a damaged database. The rest is lost, like a WAL's end. */
void backlog_salvage(sqlite3 *database, BacklogReader *reader);
