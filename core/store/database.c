/* SPDX-License-Identifier: MIT */
#include "store/database.h"

#include "base/each.h"
#include "base/fd.h"
#include "store/reserve.h"

#include <string.h>

/* "Brth" */
#define APPLICATION_ID 1114797160

#define CREATE_TABLE                                                                               \
    "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, "           \
    "sum INTEGER NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID"

bool database_report_damage(const Journal *journal, const char *finding, GError **error)
{
    return error_set(error, REASON_INVALID, "%s is damaged: %s", journal->file, finding);
}

static bool is_out_of_space(const Journal *journal)
{
    int code = sqlite3_errcode(journal->database);
    int cause = sqlite3_system_errno(journal->database);

    return code == SQLITE_FULL || ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) &&
                                   (cause == ENOSPC || cause == EDQUOT));
}

bool database_report_error(const Journal *journal, const char *verb, GError **error)
{
    if (is_out_of_space(journal))
        return error_set(error, REASON_NO_SPACE,
                         "cannot %s the journal %s: its disk is full; free some space there", verb,
                         journal->file);
    return error_set(error, REASON_OTHER, "cannot %s the journal %s: %s", verb, journal->file,
                     sqlite3_errmsg(journal->database));
}

bool database_run(const Journal *journal, const char *sql)
{
    return sqlite3_exec(journal->database, sql, NULL, NULL, NULL) == SQLITE_OK;
}

sqlite3_stmt *database_prepare(const Journal *journal, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    return sqlite3_prepare_v2(journal->database, sql, -1, &statement, NULL) == SQLITE_OK ? statement
                                                                                         : NULL;
}

/* False also if the schema cannot be read, which proves nothing. */
static bool lacks_table(const Journal *journal, const char *definition)
{
    g_autoptr(sqlite3_stmt) query =
        database_prepare(journal, "SELECT 1 FROM sqlite_master WHERE sql = ?1");

    return query != NULL &&
           sqlite3_bind_text(query, 1, definition, -1, SQLITE_STATIC) == SQLITE_OK &&
           sqlite3_step(query) == SQLITE_DONE;
}

/*
 * SQLITE_ERROR may only mean that this version of SQLite rejects the query. It counts as damage
 * only with more proof: an unknown schema format in the header, or a schema that is not the
 * journal's.
 */
bool database_report_read_error(const Journal *journal, GError **error)
{
    int code = sqlite3_errcode(journal->database);
    g_autofree char *finding = g_strdup(sqlite3_errmsg(journal->database));

    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return database_report_damage(journal, finding, error);
    if (code != SQLITE_ERROR)
        return database_report_error(journal, "read", error);
    if (strcmp(finding, "unsupported file format") == 0 || lacks_table(journal, CREATE_TABLE) ||
        (journal->format > 1 && lacks_table(journal, "CREATE TABLE " BACKLOG_TABLE)))
        return database_report_damage(journal, finding, error);
    return error_set(error, REASON_OTHER, "cannot read the journal %s with SQLite %s: %s",
                     journal->file, sqlite3_libversion(), finding);
}

static bool prepare_writing(Journal *journal)
{
    journal->put =
        database_prepare(journal, "INSERT OR REPLACE INTO records VALUES (?1, ?2, ?3, ?4)");
    if (journal->put != NULL)
        journal->drop =
            database_prepare(journal, "DELETE FROM records WHERE kind = ?1 AND key = ?2");
    return journal->drop != NULL;
}

bool database_skip_checkpoint_on_close(const Journal *journal, bool skip)
{
    return sqlite3_db_config(journal->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)skip,
                             NULL) == SQLITE_OK;
}

bool database_connect(Journal *journal, int flags, GError **error)
{
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    return (sqlite3_open_v2(journal->file, &journal->database, flags, NULL) == SQLITE_OK &&
            sqlite3_busy_timeout(journal->database, 1000) == SQLITE_OK &&
            database_skip_checkpoint_on_close(journal, true)) ||
           database_report_error(journal, "open", error);
}

/* The results are ignored: they only repeat errors that sqlite3_step() has reported. */
void database_disconnect(Journal *journal)
{
    (void)sqlite3_finalize(g_steal_pointer(&journal->put));
    (void)sqlite3_finalize(g_steal_pointer(&journal->drop));
    (void)sqlite3_close(g_steal_pointer(&journal->database));
    journal->written = journal->exclusive = false;
}

Journal *database_open(const char *file, int flags, GError **error)
{
    g_autoptr(Journal) journal = g_new(Journal, 1);

    *journal = (Journal){.file = g_strdup(file), .folder = g_path_get_dirname(file), .count = -1};
    return database_connect(journal, flags, error) ? g_steal_pointer(&journal) : NULL;
}

bool database_make_exclusive(Journal *journal, GError **error)
{
    journal->exclusive = true;
    return database_run(journal, "PRAGMA locking_mode = EXCLUSIVE") ||
           database_report_error(journal, "open", error);
}

uint32_t row_checksum(const Row *row)
{
    const char *const parts[] = {row->table, row->key, row->value};
    uint32_t sum = 2166136261U;

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *at = parts[i];

        do
            sum = (sum ^ (unsigned char)*at) * 16777619U;
        while (*at++ != '\0');
    }
    return sum;
}

bool database_write_row(const Journal *journal, const Row *row)
{
    sqlite3_stmt *statement = row->value != NULL ? journal->put : journal->drop;
    bool written = sqlite3_bind_text(statement, 1, row->table, -1, SQLITE_STATIC) == SQLITE_OK &&
                   sqlite3_bind_text(statement, 2, row->key, -1, SQLITE_STATIC) == SQLITE_OK &&
                   (row->value == NULL ||
                    (sqlite3_bind_text(statement, 3, row->value, -1, SQLITE_STATIC) == SQLITE_OK &&
                     sqlite3_bind_int64(statement, 4, row_checksum(row)) == SQLITE_OK)) &&
                   sqlite3_step(statement) == SQLITE_DONE;

    return sqlite3_reset(statement) == SQLITE_OK && written;
}

bool database_write_rows(const Journal *journal, const Batch *batch)
{
    FOR_EACH(const Row, row, batch->rows) {
        if (!database_write_row(journal, row))
            return false;
    }
    return true;
}

bool journal_create(const char *file, const Batch *batch, GError **error)
{
    g_autoptr(Journal) journal = database_open(file, SQLITE_OPEN_CREATE, error);
    g_autofree char *sql =
        g_strdup_printf("PRAGMA page_size = %d; PRAGMA journal_mode = OFF; "
                        "PRAGMA synchronous = FULL; BEGIN; " CREATE_TABLE "; " CREATE_BACKLOG
                        "; PRAGMA application_id = %d; PRAGMA user_version = %d",
                        JOURNAL_PAGE, APPLICATION_ID, JOURNAL_FORMAT);

    if (journal == NULL || !database_make_exclusive(journal, error))
        return false;
    return (database_run(journal, sql) && prepare_writing(journal) &&
            database_write_rows(journal, batch) &&
            database_run(journal, "COMMIT; PRAGMA journal_mode = WAL") &&
            database_skip_checkpoint_on_close(journal, false)) ||
           database_report_error(journal, "create", error);
}

char *database_read_value(const Journal *journal, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) query = database_prepare(journal, sql);
    char *value = query != NULL && sqlite3_step(query) == SQLITE_ROW
                      ? g_strdup((const char *)sqlite3_column_text(query, 0))
                      : NULL;

    if (value == NULL)
        database_report_read_error(journal, error);
    return value;
}

static bool check_format(Journal *journal, GError **error)
{
    g_autofree char *application = database_read_value(journal, "PRAGMA application_id", error);
    g_autofree char *version =
        application != NULL ? database_read_value(journal, "PRAGMA user_version", error) : NULL;

    if (version == NULL)
        return false;

    int format = (int)g_ascii_strtoll(version, NULL, 10);
    if (strcmp(application, G_STRINGIFY(APPLICATION_ID)) != 0 || format < 1)
        return database_report_damage(journal, "it is not a journal of Berth's", error);
    journal->format = format;
    return format <= JOURNAL_FORMAT ||
           error_set(error, REASON_UNSUPPORTED,
                     "the journal %s has format %d, and this Berth knows only %d; run the newer "
                     "Berth that wrote it",
                     journal->file, format, JOURNAL_FORMAT);
}

static bool check_pages(const Journal *journal, GError **error)
{
    g_autofree char *verdict = database_read_value(journal, "PRAGMA quick_check(1)", error);

    return verdict != NULL &&
           (strcmp(verdict, "ok") == 0 ||
            database_report_damage(journal, "its pages do not fit together", error));
}

bool database_check(Journal *journal, GError **error)
{
    return check_format(journal, error) && check_pages(journal, error);
}

/* Keeps the WAL file, so that the next start needs no new inode, which a full disk may lack. */
static bool keep_wal_on_close(const Journal *journal)
{
    int keep = 1;

    return sqlite3_file_control(journal->database, "main", SQLITE_FCNTL_PERSIST_WAL, &keep) ==
           SQLITE_OK;
}

bool database_configure(Journal *journal, GError **error)
{
    journal->durable = true;
    return (database_run(journal,
                         "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                         "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -1024") &&
            keep_wal_on_close(journal) && prepare_writing(journal)) ||
           database_report_read_error(journal, error);
}

Journal *journal_open(const char *file, GError **error)
{
    g_autoptr(Journal) journal = database_open(file, 0, error);

    if (journal == NULL ||
        (reserve_disk_is_tight(journal->folder) && !database_make_exclusive(journal, error)))
        return NULL;
    return database_check(journal, error) && database_configure(journal, error)
               ? g_steal_pointer(&journal)
               : NULL;
}

void journal_close(Journal *journal)
{
    if (journal == NULL)
        return;
    database_disconnect(journal);
    fd_clear(&journal->count);
    g_free(journal->file);
    g_free(journal->folder);
    g_free(journal);
}
