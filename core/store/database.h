/* SPDX-License-Identifier: MIT */
/* The journal's connection to SQLite, which read.c and journal.c share. */
#pragma once

#include "store/backlog.h"
#include "store/journal.h"

/* The row that counts durable commits. */
#define COUNT_KIND "journal"
#define COUNT_KEY "commits"

enum { COUNT_DIGITS = 20 };

struct Journal {
    char *file, *folder;
    sqlite3 *database; /* NULL if reopening it failed */
    sqlite3_stmt *put, *drop;
    bool durable;   /* whether SQLite is set to sync each commit */
    bool written;   /* this connection has committed, so closing it may checkpoint */
    bool exclusive; /* see database_make_exclusive() */
    bool reserved;  /* the reserve had its full size at the last check */
    int format;     /* of the file */
    uint64_t commits;
    uint64_t backlog; /* its bytes; while it has any, every batch must go there */
    int count;        /* descriptor of the JOURNAL_COUNT file; -1 until the journal is read */
};

/* A journal with a connection that has not been used yet. `flags` are added to SQLite's. */
Journal *database_open(const char *file, int flags, GError **error);
bool database_connect(Journal *journal, int flags, GError **error);
void database_disconnect(Journal *journal);

/*
 * Before the first query, this makes SQLite keep the WAL's index in memory, and shuts other readers
 * out. Otherwise the index is a mapped file, where a write on a full disk ends in SIGBUS.
 */
bool database_make_exclusive(Journal *journal, GError **error);
/* Fails unless the file is a journal of a known format, whose pages fit together. */
bool database_check(Journal *journal, GError **error);
/* Readies the connection for commits. */
bool database_configure(Journal *journal, GError **error);
/* With `skip`, closing does not checkpoint the WAL, which would change an unwritten journal. */
bool database_skip_checkpoint_on_close(const Journal *journal, bool skip);

/* If one of these four fails, SQLite has the error. A row without a value is removed. */
bool database_run(const Journal *journal, const char *sql);
sqlite3_stmt *database_prepare(const Journal *journal, const char *sql);
bool database_write_row(const Journal *journal, const Row *row);
bool database_write_rows(const Journal *journal, const Batch *batch);

/* The first value that the query gives, as text. */
char *database_read_value(const Journal *journal, const char *sql, GError **error);

/* FNV-1a, over the three strings with their terminating NULs. */
uint32_t row_checksum(const Row *row);

/* Each sets `error`, and returns false. The last two take the cause from SQLite. */
bool database_report_damage(const Journal *journal, const char *finding, GError **error);
bool database_report_error(const Journal *journal, const char *verb, GError **error);
bool database_report_read_error(const Journal *journal, GError **error);
