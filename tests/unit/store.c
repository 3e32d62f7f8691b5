/* SPDX-License-Identifier: MIT */
/* The journal's files, in a scratch folder: what is kept, and what counts as damage. */
#include "base/each.h"
#include "fixture.h"
#include "store/files.h"
#include "store/reinstate.h"
#include "store/reserve.h"

#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each test runs in a new folder, which is its state folder. */
#define HERE "."
#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, enter_scratch, remove_scratch)

static int enter_scratch(void **state)
{
    *state = g_dir_make_tmp("berth-store.XXXXXX", NULL);
    return *state != NULL ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *found G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *where G_GNUC_UNUSED)
{
    return remove(path);
}

static int remove_scratch(void **state)
{
    g_autofree char *folder = *state;

    return chdir("/") == 0 ? nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) : -1;
}

/* One start of the daemon, which commits one row of `meta`. A NULL value removes it. */
static void commit(const char *key, const char *value)
{
    g_autoptr(Journal) journal = store_open(HERE, NULL);
    g_autoptr(Batch) batch = batch_new();

    assert_non_null(journal);
    g_autoptr(Batch) present = journal_read(journal, NULL);
    assert_non_null(present);
    batch->durable = true;
    batch_add(batch, "meta", key, value);
    assert_true(journal_write(journal, batch, NULL));
}

/* Compares the rows with a text like "a=1 b=2 ". It takes over `batch`. */
static void assert_rows(Batch *batch, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);

    assert_non_null(batch);
    FOR_EACH(const Row, row, batch->rows)
        g_string_append_printf(text, "%s=%s ", row->key, row->value != NULL ? row->value : "");
    batch_free(batch);
    assert_string_equal(text->str, expected);
}

static Batch *read_journal(GError **error)
{
    g_autoptr(Journal) journal = store_open(HERE, error);

    return journal != NULL ? journal_read(journal, error) : NULL;
}

static void assert_refused(Reason reason, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Batch) batch = read_journal(&error);

    assert_null(batch);
    assert_contains(error->message, part);
    assert_int_equal(error_reason(error), reason);
}

static void run_sql(const char *file, const char *sql)
{
    sqlite3 *database = NULL;

    assert_int_equal(sqlite3_open(file, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
}

TEST(rows_outlast_a_restart)
{
    commit("a", "1");
    commit("b", "2");
    commit("a", NULL);
    assert_rows(read_journal(NULL), "b=2 ");
}

TEST(a_changed_row_is_damage_and_the_others_are_salvaged)
{
    commit("a", "1");
    commit("b", "2");
    run_sql("journal.db", "UPDATE records SET value = '3' WHERE key = 'a'");
    assert_refused(REASON_INVALID, "checksum");
    assert_rows(store_salvage(HERE, NULL), "b=2 ");
}

/* Commits `key`, and so many removals of absent rows that the batch starts a backlog. */
static void commit_large(const char *key, const char *value)
{
    g_autoptr(Journal) journal = store_open(HERE, NULL);
    g_autoptr(Batch) present = journal_read(journal, NULL);
    g_autoptr(Batch) batch = batch_new();

    assert_non_null(present);
    batch_add(batch, "meta", key, "\"replaced within the batch\"");
    for (int i = 0; i < 20000; i++) {
        g_autofree char *absent = g_strdup_printf("absent-%d", i);

        batch_add(batch, "meta", absent, NULL);
    }
    batch_add(batch, "meta", key, value);
    assert_true(journal_write(journal, batch, NULL));
    assert_true(journal_has_backlog(journal));
}

TEST(the_backlog_prevails_until_it_is_sorted_in)
{
    commit("a", "1");
    commit("b", "2");
    commit("c", "3");
    commit_large("a", NULL);
    commit_large("b", "4");
    commit("b", "5");
    assert_rows(read_journal(NULL), "b=5 c=3 ");

    g_autoptr(Journal) journal = store_open(HERE, NULL);
    assert_rows(journal_read(journal, NULL), "b=5 c=3 ");
    assert_true(journal_has_backlog(journal));
    journal_tidy(journal);
    assert_false(journal_has_backlog(journal));
    g_clear_pointer(&journal, journal_close);

    run_sql("journal.db", "UPDATE backlog SET sum = 0");
    commit("c", "6");
    assert_rows(read_journal(NULL), "b=5 c=6 ");
}

TEST(a_changed_part_of_the_backlog_is_damage_and_the_others_are_salvaged)
{
    commit("a", "1");
    commit_large("b", "2");
    commit("c", "3");
    run_sql(
        "journal.db",
        "UPDATE backlog SET rows = zeroblob(8) WHERE number = (SELECT max(number) FROM backlog)");
    assert_refused(REASON_INVALID, "backlog does not match its checksum");
    assert_rows(store_salvage(HERE, NULL), "b=2 a=1 ");
}

/* Zeroes the page of journal.db that has the first occurrence of `text`. */
static void zero_page_with(const char *text)
{
    g_autofree char *file = NULL;
    gsize length = 0;

    run_sql("journal.db", "PRAGMA wal_checkpoint(TRUNCATE)");
    assert_true(g_file_get_contents("journal.db", &file, &length, NULL));

    const char *found = memmem(file, length, text, strlen(text));
    assert_non_null(found);
    memset(file + (found - file) / JOURNAL_PAGE * JOURNAL_PAGE, 0, JOURNAL_PAGE);
    assert_true(g_file_set_contents("journal.db", file, (gssize)length, NULL));
}

TEST(a_broken_page_of_the_backlog_loses_no_older_part)
{
    commit("a", "1");
    commit("b", "2");
    commit_large("a", "3");
    commit("c", "4");
    zero_page_with("absent-10000");
    assert_refused(REASON_INVALID, "damaged");
    assert_rows(store_salvage(HERE, NULL), "c=4 a=3 b=2 ");
    zero_page_with("absent-19000");
    assert_rows(store_salvage(HERE, NULL), "c=4 a=\"replaced within the batch\" b=2 ");
}

TEST(the_backlog_of_a_migrated_journal_is_salvaged)
{
    g_autofree char *long_value = g_strnfill((gsize)3 * JOURNAL_PAGE, '1');

    commit("long", long_value);
    run_sql("journal.db", "DROP TABLE backlog; PRAGMA user_version = 1; VACUUM");
    commit_large("b", "2");
    run_sql("journal.db", "UPDATE records SET sum = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    assert_refused(REASON_INVALID, "checksum");
    assert_rows(store_salvage(HERE, NULL), "b=2 ");
}

TEST(a_changed_definition_of_the_backlog_is_damage)
{
    commit("a", "1");
    commit_large("a", "2");
    run_sql("journal.db", "ALTER TABLE backlog RENAME COLUMN sum TO sun");
    assert_refused(REASON_INVALID, "no such column");
    assert_rows(store_salvage(HERE, NULL), "a=2 ");
}

TEST(the_reserve_has_room_for_a_backlog_that_is_only_in_the_wal)
{
    g_autoptr(Journal) journal = store_open(HERE, NULL);
    g_autoptr(Batch) batch = journal_read(journal, NULL);
    g_autofree char *value = g_strnfill(10000, '1');
    struct stat database;
    struct stat reserve;

    journal_reserve(journal);
    for (int i = 0; i < 600; i++)
        batch_add(batch, "meta", "a", value);
    assert_true(journal_write(journal, batch, NULL));
    assert_int_equal(stat("journal.db", &database), 0);
    assert_int_equal(stat("journal.reserve", &reserve), 0);
    assert_true(database.st_size < 100000);
    assert_true(reserve.st_size > 10000000);
}

TEST(an_older_copy_is_damage)
{
    commit("a", "1");
    run_sql("journal.db", "VACUUM INTO 'backup'");
    commit("b", "2");
    run_sql("journal.db", "PRAGMA wal_checkpoint(TRUNCATE)");
    assert_int_equal(rename("backup", "journal.db"), 0);
    assert_refused(REASON_INVALID, "older copy");
}

TEST(a_journal_that_is_cut_gone_or_foreign_is_damage)
{
    commit("a", "1");
    run_sql("journal.db", "DROP TABLE records");
    assert_refused(REASON_INVALID, "no such table");
    run_sql("journal.db", "PRAGMA application_id = 7");
    assert_refused(REASON_INVALID, "not a journal of Berth's");
    assert_int_equal(truncate("journal.db", 1), 0);
    assert_refused(REASON_INVALID, "cut short");
    assert_int_equal(unlink("journal.db"), 0);
    assert_refused(REASON_INVALID, "missing");
}

TEST(a_later_format_and_a_folder_are_not_damage)
{
    commit("a", "1");
    run_sql("journal.db", "PRAGMA user_version = 99");
    assert_refused(REASON_UNSUPPORTED, "has format 99");
    assert_int_equal(unlink("journal.db"), 0);
    assert_int_equal(mkdir("journal.db", 0700), 0);
    assert_refused(REASON_OTHER, "not a regular file");
}

TEST(the_first_write_migrates_and_keeps_the_old_journal)
{
    commit("a", "1");
    run_sql("journal.db", "PRAGMA user_version = 1");
    assert_rows(read_journal(NULL), "a=1 ");
    assert_int_equal(access("journal.format-1.db", F_OK), -1);
    commit("b", "2");
    commit("c", "3");
    assert_rows(read_journal(NULL), "a=1 b=2 c=3 ");
    assert_rows(journal_inspect("journal.format-1.db", NULL), "a=1 ");
}

TEST(a_replacement_that_was_interrupted_is_finished)
{
    g_autoptr(Batch) batch = batch_new();

    commit("old", "1");
    batch_add(batch, "meta", "new", "2");
    assert_true(journal_create("journal.next", batch, NULL));
    assert_rows(read_journal(NULL), "new=2 ");
}

TEST(a_journal_that_was_removed_takes_no_commit)
{
    g_autoptr(Journal) journal = store_open(HERE, NULL);
    g_autoptr(Batch) batch = journal_read(journal, NULL);
    g_autoptr(GError) error = NULL;

    batch->durable = true;
    batch_add(batch, "meta", "a", "1");
    assert_int_equal(unlink("journal.db"), 0);
    assert_false(journal_write(journal, batch, &error));
    assert_contains(error->message, "removed or replaced");
}

TEST(the_newest_journal_set_aside_has_the_highest_number)
{
    commit("a", "1");
    assert_int_equal(mkdir("damaged.2", 0700), 0);
    assert_int_equal(mkdir("damaged.20261227", 0700), 0);
    assert_says(store_set_aside(HERE, NULL), "/damaged.3");
    assert_int_equal(store_last_aside(HERE), 3);
    assert_rows(store_read_aside(HERE, 3, NULL), "a=1 ");
}

/* Does what release 1 does by mistake to a journal of one row, and returns the correction. */
static Batch *reinstate_after_mistake(unsigned copied, char **note)
{
    g_autoptr(Batch) batch = read_journal(NULL);
    g_autofree char *aside = store_set_aside(HERE, NULL);
    g_autofree char *mark = g_strdup_printf("\"journal.db is damaged: no such table: 1; it is set "
                                            "aside in %s, and %u of its records could be read\"",
                                            aside, copied);

    batch_add(batch, "meta", META_DAMAGED, mark);
    return reinstate_journal(HERE, batch, note);
}

TEST(a_false_mark_is_dropped_only_if_all_was_copied)
{
    g_autofree char *whole = NULL;
    g_autofree char *short_of_one = NULL;

    commit("a", "1");
    assert_rows(reinstate_after_mistake(1, &whole), "damaged= ");
    assert_contains(whole, "it is whole");
    assert_null(reinstate_after_mistake(2, &short_of_one));
    assert_contains(short_of_one, "cannot be shown to be whole");
}

TEST(the_reserve_is_given_up_in_growing_parts)
{
    struct stat full;
    struct stat less;
    unsigned attempt = 1;

    assert_true(reserve_fill(HERE, 0));
    assert_int_equal(stat("journal.reserve", &full), 0);
    assert_true(reserve_release(HERE, 0));
    assert_int_equal(stat("journal.reserve", &less), 0);
    assert_int_equal(full.st_size - less.st_size, 64 * 1024);
    while (reserve_release(HERE, attempt))
        attempt++;
    assert_int_equal(attempt, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(rows_outlast_a_restart),
        STORE_TEST(a_changed_row_is_damage_and_the_others_are_salvaged),
        STORE_TEST(the_backlog_prevails_until_it_is_sorted_in),
        STORE_TEST(a_changed_part_of_the_backlog_is_damage_and_the_others_are_salvaged),
        STORE_TEST(a_broken_page_of_the_backlog_loses_no_older_part),
        STORE_TEST(the_backlog_of_a_migrated_journal_is_salvaged),
        STORE_TEST(a_changed_definition_of_the_backlog_is_damage),
        STORE_TEST(the_reserve_has_room_for_a_backlog_that_is_only_in_the_wal),
        STORE_TEST(an_older_copy_is_damage),
        STORE_TEST(a_journal_that_is_cut_gone_or_foreign_is_damage),
        STORE_TEST(a_later_format_and_a_folder_are_not_damage),
        STORE_TEST(the_first_write_migrates_and_keeps_the_old_journal),
        STORE_TEST(a_replacement_that_was_interrupted_is_finished),
        STORE_TEST(a_journal_that_was_removed_takes_no_commit),
        STORE_TEST(the_newest_journal_set_aside_has_the_highest_number),
        STORE_TEST(a_false_mark_is_dropped_only_if_all_was_copied),
        STORE_TEST(the_reserve_is_given_up_in_growing_parts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
