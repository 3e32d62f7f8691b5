/* SPDX-License-Identifier: MIT */
#include "store/files.h"

#include "base/fd.h"
#include "store/backlog.h"

#include <stdio.h>
#include <string.h>

#define PRESENT "journal.db"
#define SCRATCH "journal.tmp"
#define NEXT "journal.next" /* complete, and about to replace the present one */
#define ASIDE "damaged."    /* and a number */

/* A damaged.N with a larger N is not Berth's: an admin has named it after a date. */
enum { MAX_ASIDE = 999999 };

/* Where SQLite's header has the number of pages; 0 stands for as many as the file holds. */
enum { PAGE_COUNT_OFFSET = 28, PAGE_COUNT_SIZE = 4 };

static char *path_of(const char *folder, const char *name, const char *suffix)
{
    return g_strconcat(folder, "/", name, suffix, NULL);
}

/* The size is -1 if there is no such file. */
static bool get_size(const char *folder, const char *name, const char *suffix, off_t *size,
                     GError **error)
{
    g_autofree char *path = path_of(folder, name, suffix);
    struct stat found = {.st_size = -1};

    if (stat(path, &found) < 0 && errno != ENOENT)
        return error_set_errno(error, errno, "cannot examine %s", path);
    if (found.st_size >= 0 && !S_ISREG(found.st_mode))
        return error_set(error, REASON_OTHER, "%s is not a regular file; move it away", path);
    *size = found.st_size;
    return true;
}

static bool remove_file(const char *folder, const char *name, const char *suffix, GError **error)
{
    g_autofree char *path = path_of(folder, name, suffix);

    return unlink(path) == 0 || errno == ENOENT ||
           error_set_errno(error, errno, "cannot remove %s", path);
}

static bool remove_sidecars(const char *folder, const char *name, GError **error)
{
    return remove_file(folder, name, "-wal", error) && remove_file(folder, name, "-shm", error) &&
           remove_file(folder, name, JOURNAL_COUNT, error);
}

static bool remove_scratch(const char *folder, GError **error)
{
    return remove_sidecars(folder, SCRATCH, error) && remove_file(folder, SCRATCH, "", error);
}

static bool move(const char *folder, const char *from, const char *to, GError **error)
{
    g_autofree char *source = path_of(folder, from, "");
    g_autofree char *target = path_of(folder, to, "");

    if (rename(source, target) < 0)
        return error_set_errno(error, errno, "cannot rename %s", source);
    return sync_folder(folder, error);
}

/* The old WAL's removal is synced first, or SQLite could replay it into the new journal. */
static bool finish_replacing(const char *folder, GError **error)
{
    off_t size = -1;

    if (!get_size(folder, NEXT, "", &size, error))
        return false;
    return size < 0 || (remove_sidecars(folder, PRESENT, error) && sync_folder(folder, error) &&
                        move(folder, NEXT, PRESENT, error));
}

static bool make_scratch(const char *folder, const Batch *batch, GError **error)
{
    g_autofree char *scratch = path_of(folder, SCRATCH, "");

    return remove_scratch(folder, error) && journal_create(scratch, batch, error);
}

bool store_replace(const char *state_dir, const Batch *batch, GError **error)
{
    return make_scratch(state_dir, batch, error) && move(state_dir, SCRATCH, NEXT, error) &&
           finish_replacing(state_dir, error);
}

Journal *store_open(const char *state_dir, GError **error)
{
    g_autofree char *file = path_of(state_dir, PRESENT, "");
    g_autoptr(Batch) nothing = batch_new();
    off_t size = -1;
    off_t wal_size = -1;
    off_t count_size = -1;

    if (!finish_replacing(state_dir, error) || !get_size(state_dir, PRESENT, "", &size, error) ||
        !get_size(state_dir, PRESENT, "-wal", &wal_size, error) ||
        !get_size(state_dir, PRESENT, JOURNAL_COUNT, &count_size, error))
        return NULL;

    bool used = wal_size >= 0 || count_size >= 0;
    /* SQLite takes a file of one byte for empty, and would then remove the WAL. */
    if (size < 0 ? used : size < JOURNAL_PAGE) {
        error_set(error, REASON_INVALID, "%s is %s", file, size < 0 ? "missing" : "cut short");
        return NULL;
    }
    return size > 0 || store_replace(state_dir, nothing, error) ? journal_open(file, error) : NULL;
}

/*
 * Copies from offset `start` on, but reads the whole file: an I/O error must be found here, since
 * SQLite would report it as damage.
 */
static bool copy_to_scratch(const char *folder, const char *suffix, off_t start, GError **error)
{
    g_autofree char *source = path_of(folder, PRESENT, suffix);
    g_autofree char *target = path_of(folder, SCRATCH, suffix);
    g_auto(Fd) from = open(source, O_RDONLY | O_CLOEXEC);
    char page[JOURNAL_PAGE];

    if (from < 0)
        return errno == ENOENT || error_set_errno(error, errno, "cannot read %s", source);

    g_auto(Fd) to = open(target, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    for (off_t at = 0;; at += JOURNAL_PAGE) {
        ssize_t length = pread(from, page, sizeof page, at);

        if (length <= 0)
            return length == 0 || error_set_errno(error, errno, "cannot read %s", source);
        if (at >= start && (to < 0 || pwrite(to, page, (size_t)length, at) != length))
            return error_set_errno(error, errno, "cannot write %s", target);
    }
}

static bool forget_page_count(const char *file, GError **error)
{
    static const char zero[PAGE_COUNT_SIZE];
    g_auto(Fd) fd = open(file, O_WRONLY | O_CLOEXEC);

    return (fd >= 0 && pwrite(fd, zero, sizeof zero, PAGE_COUNT_OFFSET) == sizeof zero) ||
           error_set_errno(error, errno, "cannot write %s", file);
}

/* Copies the journal over an empty one, whose bytes before `start` stay. */
static bool copy_for_salvage(const char *folder, off_t start, GError **error)
{
    g_autofree char *scratch = path_of(folder, SCRATCH, "");
    g_autoptr(Batch) nothing = batch_new();

    return make_scratch(folder, nothing, error) && copy_to_scratch(folder, "", start, error) &&
           forget_page_count(scratch, error) && copy_to_scratch(folder, "-wal", 0, error);
}

/*
 * The first page, which holds only the header and the schema, may be the damaged one, so an empty
 * journal's takes its place. But only the real one knows where a migration has put the backlog.
 */
Batch *store_salvage(const char *state_dir, GError **error)
{
    g_autofree char *scratch = path_of(state_dir, SCRATCH, "");
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GHashTable) seen = row_set_new();

    if (!copy_for_salvage(state_dir, 0, error))
        return NULL;
    (void)journal_scavenge(scratch, SCAVENGE_BACKLOG, batch, seen, NULL); /* it may not even open */
    return copy_for_salvage(state_dir, JOURNAL_PAGE, error) &&
                   journal_scavenge(scratch, SCAVENGE_ALL, batch, seen, error) &&
                   remove_scratch(state_dir, error)
               ? g_steal_pointer(&batch)
               : NULL;
}

static bool link_into(const char *aside, const char *folder, const char *suffix, GError **error)
{
    g_autofree char *source = path_of(folder, PRESENT, suffix);
    g_autofree char *target = path_of(aside, PRESENT, suffix);

    return link(source, target) == 0 || errno == ENOENT ||
           error_set_errno(error, errno, "cannot set %s aside", source);
}

static char *aside_path(const char *state_dir, unsigned number)
{
    return g_strdup_printf("%s/" ASIDE "%u", state_dir, number);
}

unsigned store_last_aside(const char *state_dir)
{
    g_autoptr(GDir) listing = g_dir_open(state_dir, 0, NULL);
    guint64 last = 0;

    for (const char *name = NULL; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        guint64 number = 0;

        if (g_str_has_prefix(name, ASIDE) &&
            g_ascii_string_to_unsigned(name + strlen(ASIDE), 10, 1, MAX_ASIDE, &number, NULL))
            last = MAX(last, number);
    }
    return (unsigned)last;
}

Batch *store_read_aside(const char *state_dir, unsigned number, GError **error)
{
    g_autofree char *aside = aside_path(state_dir, number);
    g_autofree char *file = path_of(aside, PRESENT, "");
    off_t size = -1;

    if (!get_size(aside, PRESENT, "", &size, error))
        return NULL;
    if (size >= JOURNAL_PAGE)
        return journal_inspect(file, error);
    error_set(error, size < 0 ? REASON_NOT_FOUND : REASON_INVALID, "%s is %s", file,
              size < 0 ? "missing" : "cut short");
    return NULL;
}

/* The number is always past the last one, since reinstate.c takes the highest for the newest. */
char *store_set_aside(const char *state_dir, GError **error)
{
    for (unsigned number = store_last_aside(state_dir) + 1;; number++) {
        g_autofree char *aside = aside_path(state_dir, number);

        if (mkdir(aside, 0700) == 0)
            return link_into(aside, state_dir, "", error) &&
                           link_into(aside, state_dir, "-wal", error) &&
                           sync_folder(aside, error) && sync_folder(state_dir, error)
                       ? g_steal_pointer(&aside)
                       : NULL;
        if (errno != EEXIST) {
            error_set_errno(error, errno, "cannot make the folder %s", aside);
            return NULL;
        }
    }
}
