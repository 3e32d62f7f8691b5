/* SPDX-License-Identifier: MIT */
#include "store/journal.h"

#include "model/each.h"

#include <sqlite3.h>
#include <string.h>

/* "Brth" */
#define APPLICATION_ID 1114797160

struct Journal {
    char *file;
    sqlite3 *database;
    sqlite3_stmt *put, *drop;
    bool durable; /* how the next commit is set to be made */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool complain(const Journal *journal, const char *verb, GError **error)
{
    return error_set(error, REASON_OTHER, "cannot %s the journal %s: %s", verb, journal->file,
                     sqlite3_errmsg(journal->database));
}

static bool run(const Journal *journal, const char *sql)
{
    return sqlite3_exec(journal->database, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static sqlite3_stmt *prepare(const Journal *journal, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    return sqlite3_prepare_v2(journal->database, sql, -1, &statement, NULL) == SQLITE_OK ? statement
                                                                                         : NULL;
}

static bool create(const Journal *journal, GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "BEGIN; CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, "
        "PRIMARY KEY (kind, key)) WITHOUT ROWID; "
        "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
        APPLICATION_ID, JOURNAL_FORMAT);

    return run(journal, sql) || complain(journal, "create", error);
}

static bool check_format(const Journal *journal, bool *empty, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(
        journal, "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),"
                 " quick_check FROM pragma_application_id, pragma_user_version,"
                 " pragma_quick_check(1)");

    if (query == NULL || sqlite3_step(query) != SQLITE_ROW)
        return complain(journal, "read", error);

    int format = sqlite3_column_int(query, 1);
    const char *soundness = (const char *)sqlite3_column_text(query, 3);
    *empty = format == 0 && sqlite3_column_int(query, 2) == 0;
    if (!*empty && sqlite3_column_int(query, 0) != APPLICATION_ID)
        return error_set(error, REASON_INVALID, "%s is not a journal of Berth's", journal->file);
    if (format > JOURNAL_FORMAT)
        return error_set(error, REASON_UNSUPPORTED,
                         "the journal %s has format %d, and this Berth knows only %d; run the "
                         "newer Berth that wrote it",
                         journal->file, format, JOURNAL_FORMAT);
    if (g_strcmp0(soundness, "ok") != 0)
        return error_set(error, REASON_INVALID, "the journal %s is damaged: %s", journal->file,
                         soundness);
    return true;
}

static bool set_up(Journal *journal, GError **error)
{
    bool empty = false;

    if (sqlite3_open_v2(journal->file, &journal->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        sqlite3_busy_timeout(journal->database, 1000) != SQLITE_OK)
        return complain(journal, "open", error);
    if (!check_format(journal, &empty, error))
        return false;
    if (!run(journal, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                      "PRAGMA journal_size_limit = 4194304"))
        return complain(journal, "open", error);
    journal->durable = true;
    if (empty && !create(journal, error))
        return false;
    journal->put = prepare(journal, "INSERT OR REPLACE INTO records VALUES (?1, ?2, ?3)");
    journal->drop = prepare(journal, "DELETE FROM records WHERE kind = ?1 AND key = ?2");
    return (journal->put != NULL && journal->drop != NULL) || complain(journal, "read", error);
}

Journal *journal_open(const char *file, GError **error)
{
    g_autoptr(Journal) journal = g_new0(Journal, 1);

    journal->file = g_strdup(file);
    return set_up(journal, error) ? g_steal_pointer(&journal) : NULL;
}

void journal_close(Journal *journal)
{
    if (journal == NULL)
        return;
    /* These report only errors that their statements' steps have reported already. */
    (void)sqlite3_finalize(journal->put);
    (void)sqlite3_finalize(journal->drop);
    (void)sqlite3_close(journal->database);
    g_free(journal->file);
    g_free(journal);
}

Batch *journal_read(Journal *journal, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(journal, "SELECT kind, key, value FROM records");
    g_autoptr(Batch) batch = batch_new();
    int status = SQLITE_ERROR;

    while (query != NULL && (status = sqlite3_step(query)) == SQLITE_ROW)
        batch_add(batch, g_intern_string((const char *)sqlite3_column_text(query, 0)),
                  (const char *)sqlite3_column_text(query, 1),
                  g_strdup((const char *)sqlite3_column_text(query, 2)));
    if (status == SQLITE_DONE)
        return g_steal_pointer(&batch);
    complain(journal, "read", error);
    return NULL;
}

static bool write_row(const Journal *journal, const Row *row)
{
    sqlite3_stmt *statement = row->value != NULL ? journal->put : journal->drop;
    bool written = sqlite3_bind_text(statement, 1, row->table, -1, SQLITE_STATIC) == SQLITE_OK &&
                   sqlite3_bind_text(statement, 2, row->key, -1, SQLITE_STATIC) == SQLITE_OK &&
                   (row->value == NULL ||
                    sqlite3_bind_text(statement, 3, row->value, -1, SQLITE_STATIC) == SQLITE_OK) &&
                   sqlite3_step(statement) == SQLITE_DONE;

    return sqlite3_reset(statement) == SQLITE_OK && written;
}

static bool write_rows(Journal *journal, const Batch *batch)
{
    if (batch->durable != journal->durable &&
        !run(journal, batch->durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL"))
        return false;
    journal->durable = batch->durable;
    if (!run(journal, "BEGIN IMMEDIATE"))
        return false;
    FOR_EACH(const Row, row, batch->rows) {
        if (!write_row(journal, row))
            return false;
    }
    return run(journal, "COMMIT");
}

bool journal_write(Journal *journal, const Batch *batch, GError **error)
{
    if (batch->rows->len == 0 || write_rows(journal, batch))
        return true;
    complain(journal, "write", error);
    (void)run(journal, "ROLLBACK"); /* fails if SQLite has rolled back by itself */
    return false;
}
