/* SPDX-License-Identifier: MIT */
#include "store/journal.h"

#include "base/each.h"
#include "base/fd.h"
#include "base/timer.h"
#include "base/units.h"
#include "store/backlog.h"
#include "store/reserve.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

/* "Brth" */
#define APPLICATION_ID 1114797160

/* The row that counts durable commits. */
#define COUNT_KIND "journal"
#define COUNT_KEY "commits"

#define CREATE_TABLE                                                                               \
    "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, "           \
    "sum INTEGER NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID"

#define SELECT_ROWS "SELECT kind, key, value, sum FROM records"

enum { COUNT_DIGITS = 20 };

/* A batch of this many rows starts a backlog. One of this size is folded without waiting for a
 * pause. */
enum { LARGE_BATCH = 200 };
#define LARGE_BACKLOG (256 * MIB)

/* The WAL's size in pages at which it is copied to the database. A backlog is soon deleted anyway.
 */
enum { USUAL_CHECKPOINT = 1000, LATE_CHECKPOINT = 16000 };

struct Journal {
    char *file, *folder;
    sqlite3 *database; /* NULL if reopening it failed */
    sqlite3_stmt *put, *drop;
    bool durable;   /* whether SQLite is set to sync each commit */
    bool written;   /* this connection has committed, so closing it may checkpoint */
    bool exclusive; /* see make_exclusive() */
    bool reserved;  /* the reserve had its full size at the last check */
    int format;     /* of the file */
    uint64_t commits;
    uint64_t backlog; /* its bytes; while it has any, every batch must go there */
    int count;        /* descriptor of the JOURNAL_COUNT file; -1 until the journal is read */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool report_damage(const Journal *journal, const char *finding, GError **error)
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

static bool report_error(const Journal *journal, const char *verb, GError **error)
{
    if (is_out_of_space(journal))
        return error_set(error, REASON_NO_SPACE,
                         "cannot %s the journal %s: its disk is full; free some space there", verb,
                         journal->file);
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

/* False also if the schema cannot be read, which proves nothing. */
static bool lacks_table(const Journal *journal, const char *definition)
{
    g_autoptr(sqlite3_stmt) query = prepare(journal, "SELECT 1 FROM sqlite_master WHERE sql = ?1");

    return query != NULL &&
           sqlite3_bind_text(query, 1, definition, -1, SQLITE_STATIC) == SQLITE_OK &&
           sqlite3_step(query) == SQLITE_DONE;
}

/*
 * SQLITE_ERROR may only mean that this version of SQLite rejects the query. It counts as damage
 * only with more proof: an unknown schema format in the header, or a schema that is not the
 * journal's.
 */
static bool report_read_error(const Journal *journal, GError **error)
{
    int code = sqlite3_errcode(journal->database);
    g_autofree char *finding = g_strdup(sqlite3_errmsg(journal->database));

    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return report_damage(journal, finding, error);
    if (code != SQLITE_ERROR)
        return report_error(journal, "read", error);
    if (strcmp(finding, "unsupported file format") == 0 || lacks_table(journal, CREATE_TABLE) ||
        (journal->format > 1 && lacks_table(journal, "CREATE TABLE " BACKLOG_TABLE)))
        return report_damage(journal, finding, error);
    return error_set(error, REASON_OTHER, "cannot read the journal %s with SQLite %s: %s",
                     journal->file, sqlite3_libversion(), finding);
}

static bool prepare_writing(Journal *journal)
{
    journal->put = prepare(journal, "INSERT OR REPLACE INTO records VALUES (?1, ?2, ?3, ?4)");
    if (journal->put != NULL)
        journal->drop = prepare(journal, "DELETE FROM records WHERE kind = ?1 AND key = ?2");
    return journal->drop != NULL;
}

/* With `skip`, closing does not checkpoint the WAL, which would change an unwritten journal. */
static bool skip_checkpoint_on_close(const Journal *journal, bool skip)
{
    return sqlite3_db_config(journal->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)skip,
                             NULL) == SQLITE_OK;
}

static bool open_connection(Journal *journal, int flags, GError **error)
{
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    return (sqlite3_open_v2(journal->file, &journal->database, flags, NULL) == SQLITE_OK &&
            sqlite3_busy_timeout(journal->database, 1000) == SQLITE_OK &&
            skip_checkpoint_on_close(journal, true)) ||
           report_error(journal, "open", error);
}

/* The results are ignored: they only repeat errors that sqlite3_step() has reported. */
static void close_connection(Journal *journal)
{
    (void)sqlite3_finalize(g_steal_pointer(&journal->put));
    (void)sqlite3_finalize(g_steal_pointer(&journal->drop));
    (void)sqlite3_close(g_steal_pointer(&journal->database));
    journal->written = journal->exclusive = false;
}

static Journal *open_database(const char *file, int flags, GError **error)
{
    g_autoptr(Journal) journal = g_new(Journal, 1);

    *journal = (Journal){.file = g_strdup(file), .folder = g_path_get_dirname(file), .count = -1};
    return open_connection(journal, flags, error) ? g_steal_pointer(&journal) : NULL;
}

/*
 * Before the first query, this makes SQLite keep the WAL's index in memory, and shuts other readers
 * out. Otherwise the index is a mapped file, where a write on a full disk ends in SIGBUS.
 */
static bool make_exclusive(Journal *journal, GError **error)
{
    journal->exclusive = true;
    return run(journal, "PRAGMA locking_mode = EXCLUSIVE") || report_error(journal, "open", error);
}

/* FNV-1a, over the three strings with their terminating NULs. */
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
    g_autofree char *sql =
        g_strdup_printf("PRAGMA page_size = %d; PRAGMA journal_mode = OFF; "
                        "PRAGMA synchronous = FULL; BEGIN; " CREATE_TABLE "; " CREATE_BACKLOG
                        "; PRAGMA application_id = %d; PRAGMA user_version = %d",
                        JOURNAL_PAGE, APPLICATION_ID, JOURNAL_FORMAT);

    if (journal == NULL || !make_exclusive(journal, error))
        return false;
    return (run(journal, sql) && prepare_writing(journal) && write_rows(journal, batch) &&
            run(journal, "COMMIT; PRAGMA journal_mode = WAL") &&
            skip_checkpoint_on_close(journal, false)) ||
           report_error(journal, "create", error);
}

/* The first value that the query gives, as text. */
static char *read_value(const Journal *journal, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(journal, sql);
    char *value = query != NULL && sqlite3_step(query) == SQLITE_ROW
                      ? g_strdup((const char *)sqlite3_column_text(query, 0))
                      : NULL;

    if (value == NULL)
        report_read_error(journal, error);
    return value;
}

static bool check_format(Journal *journal, GError **error)
{
    g_autofree char *application = read_value(journal, "PRAGMA application_id", error);
    g_autofree char *version =
        application != NULL ? read_value(journal, "PRAGMA user_version", error) : NULL;

    if (version == NULL)
        return false;

    int format = (int)g_ascii_strtoll(version, NULL, 10);
    if (strcmp(application, G_STRINGIFY(APPLICATION_ID)) != 0 || format < 1)
        return report_damage(journal, "it is not a journal of Berth's", error);
    journal->format = format;
    return format <= JOURNAL_FORMAT ||
           error_set(error, REASON_UNSUPPORTED,
                     "the journal %s has format %d, and this Berth knows only %d; run the newer "
                     "Berth that wrote it",
                     journal->file, format, JOURNAL_FORMAT);
}

static bool check_pages(const Journal *journal, GError **error)
{
    g_autofree char *verdict = read_value(journal, "PRAGMA quick_check(1)", error);

    return verdict != NULL && (strcmp(verdict, "ok") == 0 ||
                               report_damage(journal, "its pages do not fit together", error));
}

/* Keeps the WAL file, so that the next start needs no new inode, which a full disk may lack. */
static bool keep_wal_on_close(const Journal *journal)
{
    int keep = 1;

    return sqlite3_file_control(journal->database, "main", SQLITE_FCNTL_PERSIST_WAL, &keep) ==
           SQLITE_OK;
}

static bool configure(Journal *journal, GError **error)
{
    journal->durable = true;
    return (run(journal, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                         "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -1024") &&
            keep_wal_on_close(journal) && prepare_writing(journal)) ||
           report_read_error(journal, error);
}

Journal *journal_open(const char *file, GError **error)
{
    g_autoptr(Journal) journal = open_database(file, 0, error);

    if (journal == NULL ||
        (reserve_disk_is_tight(journal->folder) && !make_exclusive(journal, error)))
        return NULL;
    return check_format(journal, error) && check_pages(journal, error) && configure(journal, error)
               ? g_steal_pointer(&journal)
               : NULL;
}

void journal_close(Journal *journal)
{
    if (journal == NULL)
        return;
    close_connection(journal);
    fd_clear(&journal->count);
    g_free(journal->file);
    g_free(journal->folder);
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
        return report_damage(journal, "it has lost its latest changes, or is an older copy", error);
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
        return report_damage(journal, "its backlog does not match its checksum", error);
    if (result == BACKLOG_FAILED)
        return report_read_error(journal, error);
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

    g_autoptr(sqlite3_stmt) query = prepare(journal, SELECT_ROWS);
    int status = SQLITE_ERROR;
    Row row;

    while (query != NULL && (status = sqlite3_step(query)) == SQLITE_ROW) {
        if (!read_row(query, &row)) {
            if (sqlite3_errcode(journal->database) == SQLITE_NOMEM)
                report_error(journal, "read", error);
            else
                report_damage(journal, "a record does not match its checksum", error);
            return NULL;
        }
        if (strcmp(row.table, COUNT_KIND) == 0)
            journal->commits = g_ascii_strtoull(row.value, NULL, 10);
        else if (!row_set_has(replaced, &row))
            collect_row(&collector.reader, &row);
    }
    if (status == SQLITE_DONE)
        return g_steal_pointer(&batch);
    report_read_error(journal, error);
    return NULL;
}

Batch *journal_read(Journal *journal, GError **error)
{
    g_autoptr(Batch) batch = read_rows(journal, error);

    return batch != NULL && check_count(journal, error) ? g_steal_pointer(&batch) : NULL;
}

Batch *journal_inspect(const char *file, GError **error)
{
    g_autoptr(Journal) journal = open_database(file, 0, error);

    if (journal == NULL || !make_exclusive(journal, error))
        return NULL;
    return check_format(journal, error) && check_pages(journal, error) ? read_rows(journal, error)
                                                                       : NULL;
}

typedef struct Folder {
    BacklogReader reader;
    const Journal *journal;
} Folder;

static bool fold_row(BacklogReader *reader, const Row *row)
{
    return write_row(CONTAINER_OF(reader, Folder, reader)->journal, row);
}

/* Moves the backlog's rows into the table of records. */
static bool fold(const Journal *journal)
{
    g_autoptr(GHashTable) seen = row_set_new();
    Folder folder = {{fold_row, seen}, journal};

    return backlog_read(journal->database, &folder.reader, &(uint64_t){0}) == BACKLOG_READ &&
           run(journal, "DELETE FROM backlog");
}

/* An empty batch folds the backlog. None is begun on a nearly full disk, as it takes more room. */
static bool store_rows(const Journal *journal, const Batch *batch, uint64_t *backlog)
{
    if (batch->rows->len == 0) {
        *backlog = 0;
        return journal->backlog == 0 || fold(journal);
    }
    if (journal->backlog > 0 || (batch->rows->len >= LARGE_BATCH && !journal->exclusive))
        return backlog_append(journal->database, batch, backlog);
    return write_rows(journal, batch);
}

static bool commit(Journal *journal, const Batch *batch)
{
    char digits[COUNT_DIGITS + 1];
    uint64_t backlog = journal->backlog;

    if (batch->durable != journal->durable &&
        !run(journal, batch->durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL"))
        return false;
    journal->durable = batch->durable;
    if (!run(journal, "BEGIN IMMEDIATE"))
        return false;
    /* Format 2 only adds to format 1, so a migration changes no row. */
    if (journal->format < JOURNAL_FORMAT &&
        !run(journal, CREATE_BACKLOG "; PRAGMA user_version = " G_STRINGIFY(JOURNAL_FORMAT)))
        return false;
    g_snprintf(digits, sizeof digits, "%0*" PRIu64, COUNT_DIGITS, journal->commits + 1);
    if (!store_rows(journal, batch, &backlog) ||
        (batch->durable && !write_row(journal, &(Row){COUNT_KIND, COUNT_KEY, digits})))
        return false;

    /* A commit that fails may still have reached the disk, and later ones must prevail over it. */
    journal->backlog = MAX(journal->backlog, backlog);
    if (sqlite3_wal_autocheckpoint(journal->database,
                                   backlog > 0 ? LATE_CHECKPOINT : USUAL_CHECKPOINT) != SQLITE_OK ||
        !run(journal, "COMMIT"))
        return false;
    journal->backlog = backlog;
    if (!batch->durable)
        return true;
    journal->commits++;
    /* If this write fails, the commit still stands; only a later loss of it would go unnoticed. */
    G_GNUC_UNUSED ssize_t counted = pwrite(journal->count, digits, COUNT_DIGITS, 0);
    return true;
}

/* Whether the file was removed or replaced. SQLite would go on writing where no restart looks. */
static bool has_moved(const Journal *journal)
{
    int moved = 0;

    return sqlite3_file_control(journal->database, "main", SQLITE_FCNTL_HAS_MOVED, &moved) ==
               SQLITE_OK &&
           moved != 0;
}

/* Reopens the journal: exclusively when its disk is nearly full, and normally once it has room. */
static bool reopen_for_free_space(Journal *journal, GError **error)
{
    bool tight = reserve_disk_is_tight(journal->folder);

    if (journal->database != NULL && (tight == journal->exclusive || has_moved(journal)))
        return true;
    if (journal->database != NULL && !skip_checkpoint_on_close(journal, true))
        return report_error(journal, "close", error);
    close_connection(journal);
    if (open_connection(journal, 0, error) && (!tight || make_exclusive(journal, error)) &&
        configure(journal, error))
        return true;
    close_connection(journal);
    return false;
}

static bool try_commit(Journal *journal, const Batch *batch, GError **error)
{
    if (commit(journal, batch))
        return true;
    report_error(journal, "write", error);
    (void)run(journal, "ROLLBACK"); /* fails if SQLite has rolled back by itself */
    return false;
}

/*
 * On a full disk, retries after a checkpoint, which lets the WAL reuse its blocks, and then after
 * freeing more and more of the reserve.
 */
static bool commit_making_room(Journal *journal, const Batch *batch, GError **error)
{
    for (unsigned attempt = 0;; attempt++) {
        g_autoptr(GError) failure = NULL;

        if (try_commit(journal, batch, &failure))
            return true;
        journal->reserved = false;
        if (error_reason(failure) != REASON_NO_SPACE ||
            (attempt > 0 && !reserve_release(journal->folder, attempt - 1))) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        (void)run(journal, "PRAGMA wal_checkpoint"); /* if it fails, so will the next try */
    }
}

/* The pages that are only in the WAL count too, since a checkpoint will need room for them. */
void journal_reserve(Journal *journal)
{
    g_autofree char *pages = read_value(journal, "PRAGMA page_count", NULL);

    journal->reserved =
        pages != NULL &&
        reserve_fill(journal->folder, g_ascii_strtoull(pages, NULL, 10) * JOURNAL_PAGE);
}

bool journal_check_room(const Journal *journal, GError **error)
{
    return !reserve_is_low(journal->folder) ||
           error_set(error, REASON_NO_SPACE,
                     "cannot write the journal %s: its disk is full, and the room that is left is "
                     "kept for what exists; free some space there, or delete a claim",
                     journal->file);
}

typedef bool Committer(Journal *journal, const Batch *batch, GError **error);

static bool write_batch(Journal *journal, const Batch *batch, Committer *committer, GError **error)
{
    if (!reopen_for_free_space(journal, error))
        return false;
    if (batch->durable && has_moved(journal))
        return error_set(error, REASON_OTHER,
                         "cannot write the journal %s: it was removed or replaced; restart berthd",
                         journal->file);
    if (!committer(journal, batch, error))
        return false;
    journal->written = journal->written || skip_checkpoint_on_close(journal, false);
    if (batch->durable || journal->backlog > 0 || !journal->reserved)
        journal_reserve(journal);
    return true;
}

/* Writes the journal's present contents to a new file. Only its owner may read that. */
static bool copy_to(const Journal *journal, const char *file, GError **error)
{
    g_auto(Fd) fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    g_autoptr(sqlite3_stmt) vacuum = prepare(journal, "VACUUM INTO ?1");

    if (fd < 0)
        return error_set_errno(error, errno, "cannot make %s", file);
    if (vacuum == NULL || sqlite3_bind_text(vacuum, 1, file, -1, SQLITE_STATIC) != SQLITE_OK ||
        sqlite3_step(vacuum) != SQLITE_DONE)
        return report_error(journal, "keep a copy of", error);
    return fsync(fd) == 0 || error_set_errno(error, errno, "cannot write %s", file);
}

/* The copy gets its name only when it is whole. On a full disk, the reserve makes room for it. */
static bool keep_copy(Journal *journal, GError **error)
{
    g_autofree char *copy =
        g_strdup_printf("%s/journal.format-%d.db", journal->folder, journal->format);
    g_autofree char *partial = g_strconcat(copy, ".tmp", NULL);
    g_autoptr(GError) failure = NULL;

    for (unsigned attempt = 0; !copy_to(journal, partial, &failure); attempt++) {
        (void)unlink(partial); /* if it stays, the next try empties it */
        if (error_reason(failure) != REASON_NO_SPACE ||
            !reserve_release(journal->folder, attempt)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        g_clear_error(&failure);
    }
    if (rename(partial, copy) < 0)
        return error_set_errno(error, errno, "cannot rename %s", partial);
    return sync_folder(journal->folder, error);
}

bool journal_migrate(Journal *journal, GError **error)
{
    if (journal->format == JOURNAL_FORMAT)
        return true;

    g_autoptr(Batch) nothing = batch_new();
    nothing->durable = true;
    if (!reopen_for_free_space(journal, error) || !keep_copy(journal, error) ||
        !write_batch(journal, nothing, commit_making_room, error))
        return false;
    journal->format = JOURNAL_FORMAT;
    return true;
}

bool journal_write(Journal *journal, const Batch *batch, GError **error)
{
    if (batch->rows->len == 0)
        return true;
    if (!journal_migrate(journal, error) || !write_batch(journal, batch, commit_making_room, error))
        return false;
    if (journal->backlog > LARGE_BACKLOG)
        journal_tidy(journal);
    return true;
}

bool journal_has_backlog(const Journal *journal)
{
    return journal->backlog > 0;
}

void journal_tidy(Journal *journal)
{
    g_autoptr(Batch) nothing = batch_new();

    nothing->durable = true;
    /* A backlog that stays is as good, so this does not draw on the reserve, and may fail. */
    if (journal->backlog > 0)
        (void)write_batch(journal, nothing, try_commit, NULL);
    if (journal->database != NULL)
        (void)sqlite3_db_release_memory(journal->database); /* it cannot fail */
}

/* Adds a query's intact rows to `batch`. Damage only ends the scan; other errors return false. */
static bool scan(const Journal *journal, const char *sql, const char *table, Batch *batch,
                 GHashTable *seen, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(journal, sql);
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
    report_read_error(journal, &failure);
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
    g_autoptr(Journal) journal = open_database(file, 0, error);

    if (journal == NULL || !make_exclusive(journal, error))
        return false;
    (void)run(journal, "PRAGMA cell_size_check = ON"); /* if this fails, the scans report why */
    backlog_salvage(journal->database, &(Collector){{collect_row, seen}, batch, NULL}.reader);
    return extent == SCAVENGE_BACKLOG || scan_records(journal, batch, seen, error);
}
