/* SPDX-License-Identifier: MIT */
/* Paths are followed through a mount table as the kernel follows them. */
#include "mount/lookup.h"

#include "base/fd.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define LINE(ids, device, root, target) ids " " device " " root " " target " rw - ext4 /dev/a rw\n"
#define ROOT LINE("1 100", "8:1", "/", "/")

static MountLookup *lookup_of(const char *lines)
{
    g_autofree char *file = NULL;
    g_auto(Fd) fd = g_file_open_tmp(NULL, &file, NULL);

    assert_true(fd >= 0 && g_file_set_contents(file, lines, -1, NULL));

    g_autoptr(GHashTable) table = mount_table_read(file, NULL);
    assert_int_equal(g_unlink(file), 0);
    assert_non_null(table);
    return mount_lookup_new(table);
}

static uint64_t number_at(const MountLookup *lookup, const char *path)
{
    const MountEntry *entry = mount_lookup_find(lookup, path);

    return entry != NULL ? entry->number : 0;
}

static bool shows(const MountLookup *lookup, const char *target, const char *source)
{
    return mount_lookup_shows(lookup, mount_lookup_find(lookup, target), source);
}

static void a_path_ends_on_the_topmost_mount(G_GNUC_UNUSED void **state)
{
    g_autoptr(MountLookup) lookup = lookup_of(ROOT LINE("2 1", "8:2", "/", "/s") LINE(
        "3 2", "8:3", "/", "/s/a") LINE("4 3", "8:4", "/", "/s/a"));

    assert_int_equal(number_at(lookup, "/"), 1);
    assert_int_equal(number_at(lookup, "/srv"), 1);
    assert_int_equal(number_at(lookup, "/s"), 2);
    assert_int_equal(number_at(lookup, "/s/ab"), 2);
    assert_int_equal(number_at(lookup, "/s/a"), 4);
    assert_int_equal(number_at(lookup, "/s/a/b"), 4);
}

static void a_later_mount_above_hides_one_but_not_at_the_root(G_GNUC_UNUSED void **state)
{
    g_autoptr(MountLookup) lookup = lookup_of(ROOT LINE("2 1", "8:2", "/", "/s/a") LINE(
        "3 1", "8:3", "/", "/s") LINE("4 1", "8:4", "/", "/"));

    assert_int_equal(number_at(lookup, "/s/a"), 3);
    assert_int_equal(number_at(lookup, "/t"), 1);
}

static void a_chroot_may_lack_its_root_and_a_table_may_be_missing(G_GNUC_UNUSED void **state)
{
    g_autoptr(MountLookup) lookup = lookup_of(LINE("2 1", "8:2", "/", "/s"));
    g_autoptr(MountLookup) empty = mount_lookup_new(NULL);

    assert_int_equal(number_at(lookup, "/s/a"), 2);
    assert_int_equal(number_at(lookup, "/t"), 0);
    assert_int_equal(number_at(empty, "/s"), 0);
}

static void a_bind_shows_only_what_is_at_its_source(G_GNUC_UNUSED void **state)
{
    g_autoptr(MountLookup) lookup = lookup_of(
        ROOT LINE("2 1", "8:2", "/sub", "/disk") LINE("3 1", "8:2", "/sub/a", "/m/a")
            LINE("4 1", "8:2", "/sub", "/m/all") LINE("5 1", "8:2", "/subway", "/m/beside")
                LINE("6 1", "8:1", "/b//deleted", "/m/b") LINE("7 1", "8:1", "/", "/m/root"));

    assert_true(shows(lookup, "/m/a", "/disk/a"));
    assert_true(shows(lookup, "/m/all", "/disk"));
    assert_true(shows(lookup, "/m/root", "/"));
    assert_false(shows(lookup, "/m/a", "/sub/a"));
    assert_false(shows(lookup, "/m/a", "/disk/x/a"));
    assert_false(shows(lookup, "/m/a", "disk/a"));
    assert_false(shows(lookup, "/m/beside", "/disk/way"));
    assert_false(shows(lookup, "/m/b", "/b"));
}

static void nothing_is_known_of_a_source_on_a_server(G_GNUC_UNUSED void **state)
{
    g_autoptr(MountLookup) lookup = lookup_of(ROOT "2 1 0:9 / /net rw - nfs4 host:/ rw\n"
                                                   "3 1 0:9 /a /m rw - nfs4 host:/a rw\n"
                                                   "4 1 8:9 / /san rw - gfs2 /dev/b rw\n"
                                                   "5 1 8:9 /a /n rw - gfs2 /dev/b rw\n");

    assert_false(shows(lookup, "/n", "/san/a"));
    assert_false(shows(lookup, "/m", "/net/a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_ends_on_the_topmost_mount),
        cmocka_unit_test(a_later_mount_above_hides_one_but_not_at_the_root),
        cmocka_unit_test(a_chroot_may_lack_its_root_and_a_table_may_be_missing),
        cmocka_unit_test(a_bind_shows_only_what_is_at_its_source),
        cmocka_unit_test(nothing_is_known_of_a_source_on_a_server),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
