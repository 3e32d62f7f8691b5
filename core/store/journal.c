/* SPDX-License-Identifier: MIT */
#include "store/journal.h"

#include "model/each.h"
#include "mount/fd.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

/* "Brth" */
#define APPLICATION_ID 1114797160

/* The row that counts durable commits. */
#define COUNT_KIND "journal"
#define COUNT_KEY "commits"

#define SELECT_ROWS "SELECT kind, key, value, sum FROM records"

enum { COUNT_DIGITS = 20 };

struct Journal {
    char *file;
    sqlite3 *database;
    sqlite3_stmt *put, *drop;
    bool durable; /* how the next commit is set to be made */
    bool written;
    uint64_t commits;
    int count; /* the file of that name; -1 if it cannot be had */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool report_damage(const Journal *journal, const char *finding, GError **error)
{
    return error_set(error, REASON_INVALID, "%s is damaged: %s", journal->file, finding);
}

static bool complain(const Journal *journal, const char *verb, GError **error)
{
    return error_set(error, REASON_OTHER, "cannot %s the journal %s: %s", verb, journal->file,
                     sqlite3_errmsg(journal->database));
}

/* The queries are fixed, so one that SQLite cannot make sense of has met a broken schema. */
static bool has_met_damage(const Journal *journal)
{
    int code = sqlite3_errcode(journal->database);

    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
}

static bool complain_of_reading(const Journal *journal, GError **error)
{
    if (has_met_damage(journal))
        return report_damage(journal, sqlite3_errmsg(journal->database), error);
    return complain(journal, "read", error);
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

static bool prepare_writing(Journal *journal)
{
    journal->put = prepare(journal, "INSERT OR REPLACE INTO records VALUES (?1, ?2, ?3, ?4)");
    if (journal->put != NULL)
        journal->drop = prepare(journal, "DELETE FROM records WHERE kind = ?1 AND key = ?2");
    return journal->drop != NULL;
}

/* Closing would otherwise fold the WAL into a journal that is to be left as it was found. */
static bool spare_on_close(const Journal *journal, bool spare)
{
    return sqlite3_db_config(journal->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)spare,
                             NULL) == SQLITE_OK;
}

static Journal *open_database(const char *file, int flags, GError **error)
{
    g_autoptr(Journal) journal = g_new(Journal, 1);

    *journal = (Journal){.file = g_strdup(file), .count = -1};
    if (sqlite3_open_v2(file, &journal->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags, NULL) == SQLITE_OK &&
        sqlite3_busy_timeout(journal->database, 1000) == SQLITE_OK && spare_on_close(journal, true))
        return g_steal_pointer(&journal);
    complain(journal, "open", error);
    return NULL;
}

/* FNV-1a, over the three strings with their ends. */
static uint32_t checksum(const Row *row)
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

static bool write_row(const Journal *journal, const Row *row)
{
    sqlite3_stmt *statement = row->value != NULL ? journal->put : journal->drop;
    bool written = sqlite3_bind_text(statement, 1, row->table, -1, SQLITE_STATIC) == SQLITE_OK &&
                   sqlite3_bind_text(statement, 2, row->key, -1, SQLITE_STATIC) == SQLITE_OK &&
                   (row->value == NULL ||
                    (sqlite3_bind_text(statement, 3, row->value, -1, SQLITE_STATIC) == SQLITE_OK &&
                     sqlite3_bind_int64(statement, 4, checksum(row)) == SQLITE_OK)) &&
                   sqlite3_step(statement) == SQLITE_DONE;

    return sqlite3_reset(statement) == SQLITE_OK && written;
}

static bool write_rows(const Journal *journal, const Batch *batch)
{
    FOR_EACH(const Row, row, batch->rows) {
        if (!write_row(journal, row))
            return false;
    }
    return true;
}

bool journal_create(const char *file, const Batch *batch, GError **error)
{
    g_autoptr(Journal) journal = open_database(file, SQLITE_OPEN_CREATE, error);
    g_autofree char *sql = g_strdup_printf(
        "PRAGMA page_size = %d; PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL; BEGIN; "
        "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, "
        "sum INTEGER NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID; "
        "PRAGMA application_id = %d; PRAGMA user_version = %d",
        JOURNAL_PAGE, APPLICATION_ID, JOURNAL_FORMAT);

    if (journal == NULL)
        return false;
    return (run(journal, sql) && prepare_writing(journal) && write_rows(journal, batch) &&
            run(journal, "COMMIT; PRAGMA journal_mode = WAL") && spare_on_close(journal, false)) ||
           complain(journal, "create", error);
}

static bool check_format(const Journal *journal, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(
        journal, "SELECT application_id, user_version, quick_check FROM pragma_application_id, "
                 "pragma_user_version, pragma_quick_check");

    if (query == NULL || sqlite3_step(query) != SQLITE_ROW)
        return complain_of_reading(journal, error);

    int format = sqlite3_column_int(query, 1);
    const char *soundness = (const char *)sqlite3_column_text(query, 2);
    if (sqlite3_column_int(query, 0) != APPLICATION_ID || format < 1)
        return report_damage(journal, "it is not a journal of Berth's", error);
    if (format > JOURNAL_FORMAT)
        return error_set(error, REASON_UNSUPPORTED,
                         "the journal %s has format %d, and this Berth knows only %d; run the "
                         "newer Berth that wrote it",
                         journal->file, format, JOURNAL_FORMAT);
    return g_strcmp0(soundness, "ok") == 0 ||
           report_damage(journal, "its pages do not fit together", error);
}

Journal *journal_open(const char *file, GError **error)
{
    g_autoptr(Journal) journal = open_database(file, 0, error);

    if (journal == NULL || !check_format(journal, error))
        return NULL;
    if (!run(journal, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                      "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -16384") ||
        !prepare_writing(journal)) {
        complain_of_reading(journal, error);
        return NULL;
    }
    journal->durable = true;
    return g_steal_pointer(&journal);
}

void journal_close(Journal *journal)
{
    if (journal == NULL)
        return;
    /* These report only errors that their statements' steps have reported already. */
    (void)sqlite3_finalize(journal->put);
    (void)sqlite3_finalize(journal->drop);
    (void)sqlite3_close(journal->database);
    fd_clear(&journal->count);
    g_free(journal->file);
    g_free(journal);
}

/* The strings are SQLite's, until its next step. False if the row is not as it was written. */
static bool read_row(sqlite3_stmt *query, Row *row)
{
    *row = (Row){(const char *)sqlite3_column_text(query, 0), (char *)sqlite3_column_text(query, 1),
                 (char *)sqlite3_column_text(query, 2)};
    return row->table != NULL && row->key != NULL && row->value != NULL &&
           sqlite3_column_int64(query, 3) == checksum(row);
}

/* The file is written after a commit has reached the disk, so it can lag, but never lead. */
static bool check_count(Journal *journal, GError **error)
{
    g_autofree char *file = g_strconcat(journal->file, JOURNAL_COUNT, NULL);
    char digits[COUNT_DIGITS + 1] = "";

    journal->count = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (journal->count >= 0 && pread(journal->count, digits, COUNT_DIGITS, 0) == COUNT_DIGITS &&
        g_ascii_strtoull(digits, NULL, 10) > journal->commits)
        return report_damage(journal, "it has lost its latest changes, or is an older copy", error);
    /* So that a new journal is ahead of any copy of the one that it replaces. */
    if (journal->commits == 0)
        journal->commits = (uint64_t)g_get_real_time();
    return true;
}

Batch *journal_read(Journal *journal, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(journal, SELECT_ROWS);
    g_autoptr(Batch) batch = batch_new();
    int status = SQLITE_ERROR;
    Row row;

    while (query != NULL && (status = sqlite3_step(query)) == SQLITE_ROW) {
        if (!read_row(query, &row)) {
            report_damage(journal, "a record does not match its checksum", error);
            return NULL;
        }
        if (strcmp(row.table, COUNT_KIND) == 0)
            journal->commits = g_ascii_strtoull(row.value, NULL, 10);
        else
            batch_add(batch, g_intern_string(row.table), row.key, row.value);
    }
    if (status == SQLITE_DONE ? check_count(journal, error) : complain_of_reading(journal, error))
        return g_steal_pointer(&batch);
    return NULL;
}

static bool commit(Journal *journal, const Batch *batch)
{
    char digits[COUNT_DIGITS + 1];

    if (batch->durable != journal->durable &&
        !run(journal, batch->durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL"))
        return false;
    journal->durable = batch->durable;
    if (!run(journal, "BEGIN IMMEDIATE") || !write_rows(journal, batch))
        return false;
    if (!batch->durable)
        return run(journal, "COMMIT");

    g_snprintf(digits, sizeof digits, "%0*" PRIu64, COUNT_DIGITS, journal->commits + 1);
    if (!write_row(journal, &(Row){COUNT_KIND, COUNT_KEY, digits}) || !run(journal, "COMMIT"))
        return false;
    journal->commits++;
    /* The commit stands without it; only its loss would then go unnoticed. */
    G_GNUC_UNUSED ssize_t counted = pwrite(journal->count, digits, COUNT_DIGITS, 0);
    return true;
}

/* SQLite would go on writing to a file that no later start can find. */
static bool has_moved(const Journal *journal)
{
    int moved = 0;

    return sqlite3_file_control(journal->database, "main", SQLITE_FCNTL_HAS_MOVED, &moved) ==
               SQLITE_OK &&
           moved != 0;
}

bool journal_write(Journal *journal, const Batch *batch, GError **error)
{
    if (batch->rows->len == 0)
        return true;
    if (batch->durable && has_moved(journal))
        return error_set(error, REASON_OTHER,
                         "cannot write the journal %s: it was removed or replaced; restart berthd",
                         journal->file);
    if (commit(journal, batch)) {
        journal->written = journal->written || spare_on_close(journal, false);
        return true;
    }
    complain(journal, "write", error);
    (void)run(journal, "ROLLBACK"); /* fails if SQLite has rolled back by itself */
    return false;
}

void journal_drop_cache(Journal *journal)
{
    (void)sqlite3_db_release_memory(journal->database); /* it cannot fail */
}

/* False if something other than damage has stopped it, such as a full disk. */
static bool scan(const Journal *journal, const char *sql, const char *table, Batch *batch,
                 GHashTable *seen, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(journal, sql);
    int status =
        query != NULL ? sqlite3_bind_text(query, 1, table, -1, SQLITE_STATIC) : SQLITE_ERROR;
    Row row;

    while ((status == SQLITE_OK || status == SQLITE_ROW) &&
           (status = sqlite3_step(query)) == SQLITE_ROW) {
        if (read_row(query, &row) && strcmp(row.table, COUNT_KIND) != 0 &&
            g_hash_table_add(seen, g_strconcat(row.table, "/", row.key, NULL)))
            batch_add(batch, g_intern_string(row.table), row.key, row.value);
    }
    /* A garbled length can ask for more memory than there is. */
    return status == SQLITE_DONE || status == SQLITE_NOMEM || status == SQLITE_TOOBIG ||
           has_met_damage(journal) || complain(journal, "read", error);
}

/* A scan ends at the first broken page, so one starts each way from where each kind begins. */
Batch *journal_scavenge(const char *file, GError **error)
{
    static const char up[] = SELECT_ROWS " WHERE kind >= ?1";
    static const char down[] = SELECT_ROWS " WHERE kind <= ?1 ORDER BY kind DESC, key DESC";
    g_autoptr(Journal) journal = open_database(file, 0, error);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Batch) batch = batch_new();

    if (journal == NULL)
        return NULL;
    (void)run(journal, "PRAGMA cell_size_check = ON"); /* a scan meets the same trouble */
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        if (!scan(journal, up, table_name(table), batch, seen, error) ||
            !scan(journal, down, table_name(table), batch, seen, error))
            return NULL;
    }
    return g_steal_pointer(&batch);
}
