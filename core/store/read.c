/* SPDX-License-Identifier: MIT */
/* Reads the journal's rows: all of them, or what can be reached in a damaged file. */
#include "store/database.h"

#include "base/fd.h"
#include "base/timer.h"

#include <string.h>

#define SELECT_ROWS "SELECT kind, key, value, sum FROM records"

/* The strings are SQLite's, until its next step. False if the row is not as it was written. */
static bool read_row(sqlite3_stmt *query, Row *row)
{
    *row = (Row){(const char *)sqlite3_column_text(query, 0), (char *)sqlite3_column_text(query, 1),
                 (char *)sqlite3_column_text(query, 2)};
    return row->table != NULL && row->key != NULL && row->value != NULL &&
           sqlite3_column_int64(query, 3) == row_checksum(row);
}

/*
 * Detects lost commits. The count file is written after each durable commit, so it may be behind
 * the journal's own count, but is never ahead of it.
 */
static bool check_count(Journal *journal, GError **error)
{
    g_autofree char *file = g_strconcat(journal->file, JOURNAL_COUNT, NULL);
    char digits[COUNT_DIGITS + 1] = "";

    fd_clear(&journal->count);
    journal->count = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    ssize_t length = journal->count >= 0 ? pread(journal->count, digits, COUNT_DIGITS, 0) : -1;
    if (length < 0)
        return error_set_errno(error, errno, "cannot read %s", file);
    if (length == COUNT_DIGITS && g_ascii_strtoull(digits, NULL, 10) > journal->commits)
        return database_report_damage(journal,
                                      "it has lost its latest changes, or is an older copy", error);
    /* Count from the clock, so that a new journal is ahead of any copy of the one it replaces. */
    if (journal->commits == 0)
        journal->commits = (uint64_t)g_get_real_time();
    return true;
}

/* Gathers the backlog's rows, and then the records that it does not replace. */
typedef struct Collector {
    BacklogReader reader;
    Batch *batch;
    const char *table; /* of the last row, interned */
} Collector;

static bool collect_row(BacklogReader *reader, const Row *row)
{
    Collector *collector = CONTAINER_OF(reader, Collector, reader);

    if (g_strcmp0(collector->table, row->table) != 0)
        collector->table = g_intern_string(row->table);
    if (row->value != NULL)
        batch_add(collector->batch, collector->table, row->key, row->value);
    return true;
}

static bool read_backlog(Journal *journal, BacklogReader *reader, GError **error)
{
    uint64_t size = 0;
    BacklogResult result =
        journal->format > 1 ? backlog_read(journal->database, reader, &size) : BACKLOG_READ;

    if (result == BACKLOG_DAMAGED)
        return database_report_damage(journal, "its backlog does not match its checksum", error);
    if (result == BACKLOG_FAILED)
        return database_report_read_error(journal, error);
    journal->backlog = size;
    return true;
}

static Batch *read_rows(Journal *journal, GError **error)
{
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GHashTable) replaced = row_set_new();
    Collector collector = {{collect_row, replaced}, batch, NULL};

    if (!read_backlog(journal, &collector.reader, error))
        return NULL;

    g_autoptr(sqlite3_stmt) query = database_prepare(journal, SELECT_ROWS);
    int status = SQLITE_ERROR;
    Row row;

    while (query != NULL && (status = sqlite3_step(query)) == SQLITE_ROW) {
        if (!read_row(query, &row)) {
            if (sqlite3_errcode(journal->database) == SQLITE_NOMEM)
                database_report_error(journal, "read", error);
            else
                database_report_damage(journal, "a record does not match its checksum", error);
            return NULL;
        }
        if (strcmp(row.table, COUNT_KIND) == 0)
            journal->commits = g_ascii_strtoull(row.value, NULL, 10);
        else if (!row_set_has(replaced, &row))
            collect_row(&collector.reader, &row);
    }
    if (status == SQLITE_DONE)
        return g_steal_pointer(&batch);
    database_report_read_error(journal, error);
    return NULL;
}

Batch *journal_read(Journal *journal, GError **error)
{
    g_autoptr(Batch) batch = read_rows(journal, error);

    return batch != NULL && check_count(journal, error) ? g_steal_pointer(&batch) : NULL;
}

Batch *journal_inspect(const char *file, GError **error)
{
    g_autoptr(Journal) journal = database_open(file, 0, error);

    if (journal == NULL || !database_make_exclusive(journal, error))
        return NULL;
    return database_check(journal, error) ? read_rows(journal, error) : NULL;
}

/* Adds a query's intact rows to `batch`. Damage only ends the scan; other errors return false. */
static bool scan(const Journal *journal, const char *sql, const char *table, Batch *batch,
                 GHashTable *seen, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(journal, sql);
    int status =
        query != NULL ? sqlite3_bind_text(query, 1, table, -1, SQLITE_STATIC) : SQLITE_ERROR;
    Row row;

    while ((status == SQLITE_OK || status == SQLITE_ROW) &&
           (status = sqlite3_step(query)) == SQLITE_ROW) {
        if (read_row(query, &row) && strcmp(row.table, COUNT_KIND) != 0 && row_set_add(seen, &row))
            batch_add(batch, g_intern_string(row.table), row.key, row.value);
    }
    /* A garbled length can ask for more memory than there is. */
    if (status == SQLITE_DONE || status == SQLITE_NOMEM || status == SQLITE_TOOBIG)
        return true;

    g_autoptr(GError) failure = NULL;
    database_report_read_error(journal, &failure);
    if (error_reason(failure) == REASON_INVALID)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* A scan ends at the first broken page, so each kind of row is scanned in both directions. */
static bool scan_records(const Journal *journal, Batch *batch, GHashTable *seen, GError **error)
{
    static const char up[] = SELECT_ROWS " WHERE kind >= ?1";
    static const char down[] = SELECT_ROWS " WHERE kind <= ?1 ORDER BY kind DESC, key DESC";

    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        if (!scan(journal, up, table_name(table), batch, seen, error) ||
            !scan(journal, down, table_name(table), batch, seen, error))
            return false;
    }
    return true;
}

bool journal_scavenge(const char *file, Scavenging extent, Batch *batch, GHashTable *seen,
                      GError **error)
{
    g_autoptr(Journal) journal = database_open(file, 0, error);

    if (journal == NULL || !database_make_exclusive(journal, error))
        return false;
    (void)database_run(journal,
                       "PRAGMA cell_size_check = ON"); /* if this fails, the scans report why */
    backlog_salvage(journal->database, &(Collector){{collect_row, seen}, batch, NULL}.reader);
    return extent == SCAVENGE_BACKLOG || scan_records(journal, batch, seen, error);
}
