/* SPDX-License-Identifier: MIT */
/* Commits batches, makes room for them on a full disk, and migrates an old journal. */
#include "store/database.h"

#include "base/fd.h"
#include "base/timer.h"
#include "base/units.h"
#include "store/reserve.h"

#include <inttypes.h>
#include <stdio.h>

/* A batch of this many rows starts a backlog. One of this size is folded without waiting for a
 * pause. */
enum { LARGE_BATCH = 200 };
#define LARGE_BACKLOG (256 * MIB)

/* In pages of the WAL. */
enum { USUAL_CHECKPOINT = 1000, LATE_CHECKPOINT = 16000 };

typedef struct Folder {
    BacklogReader reader;
    const Journal *journal;
} Folder;

static bool fold_row(BacklogReader *reader, const Row *row)
{
    return database_write_row(CONTAINER_OF(reader, Folder, reader)->journal, row);
}

/* Moves the backlog's rows into the table of records. */
static bool fold(const Journal *journal)
{
    g_autoptr(GHashTable) seen = row_set_new();
    Folder folder = {{fold_row, seen}, journal};

    return backlog_read(journal->database, &folder.reader, &(uint64_t){0}) == BACKLOG_READ &&
           database_run(journal, "DELETE FROM backlog");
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
    return database_write_rows(journal, batch);
}

/*
 * The WAL's size in pages at which it is copied to the database. No step starts meanwhile, so a
 * backlog, which is soon deleted anyway, does not count towards it.
 */
static int checkpoint_size(uint64_t backlog)
{
    return backlog > 0 ? LATE_CHECKPOINT + (int)(MIN(backlog, LARGE_BACKLOG) / JOURNAL_PAGE)
                       : USUAL_CHECKPOINT;
}

static bool commit(Journal *journal, const Batch *batch)
{
    char digits[COUNT_DIGITS + 1];
    uint64_t backlog = journal->backlog;

    if (batch->durable != journal->durable &&
        !database_run(journal,
                      batch->durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL"))
        return false;
    journal->durable = batch->durable;
    if (!database_run(journal, "BEGIN IMMEDIATE"))
        return false;
    /* Format 2 only adds to format 1, so a migration changes no row. */
    if (journal->format < JOURNAL_FORMAT &&
        !database_run(journal,
                      CREATE_BACKLOG "; PRAGMA user_version = " G_STRINGIFY(JOURNAL_FORMAT)))
        return false;
    g_snprintf(digits, sizeof digits, "%0*" PRIu64, COUNT_DIGITS, journal->commits + 1);
    if (!store_rows(journal, batch, &backlog) ||
        (batch->durable && !database_write_row(journal, &(Row){COUNT_KIND, COUNT_KEY, digits})))
        return false;

    /* A commit that fails may still have reached the disk, and later ones must prevail over it. */
    journal->backlog = MAX(journal->backlog, backlog);
    if (sqlite3_wal_autocheckpoint(journal->database, checkpoint_size(backlog)) != SQLITE_OK ||
        !database_run(journal, "COMMIT"))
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
    if (journal->database != NULL && !database_skip_checkpoint_on_close(journal, true))
        return database_report_error(journal, "close", error);
    database_disconnect(journal);
    if (database_connect(journal, 0, error) &&
        (!tight || database_make_exclusive(journal, error)) && database_configure(journal, error))
        return true;
    database_disconnect(journal);
    return false;
}

static bool try_commit(Journal *journal, const Batch *batch, GError **error)
{
    if (commit(journal, batch))
        return true;
    database_report_error(journal, "write", error);
    (void)database_run(journal, "ROLLBACK"); /* fails if SQLite has rolled back by itself */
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
        (void)database_run(journal,
                           "PRAGMA wal_checkpoint"); /* if it fails, so will the next try */
    }
}

/* The pages that are only in the WAL count too, since a checkpoint will need room for them. */
void journal_reserve(Journal *journal)
{
    g_autofree char *pages = database_read_value(journal, "PRAGMA page_count", NULL);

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
    journal->written = journal->written || database_skip_checkpoint_on_close(journal, false);
    if (batch->durable || journal->backlog > 0 || !journal->reserved)
        journal_reserve(journal);
    return true;
}

/* Writes the journal's present contents to a new file. Only its owner may read that. */
static bool copy_to(const Journal *journal, const char *file, GError **error)
{
    g_auto(Fd) fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    g_autoptr(sqlite3_stmt) vacuum = database_prepare(journal, "VACUUM INTO ?1");

    if (fd < 0)
        return error_set_errno(error, errno, "cannot make %s", file);
    if (vacuum == NULL || sqlite3_bind_text(vacuum, 1, file, -1, SQLITE_STATIC) != SQLITE_OK ||
        sqlite3_step(vacuum) != SQLITE_DONE)
        return database_report_error(journal, "keep a copy of", error);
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
