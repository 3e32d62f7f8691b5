/* SPDX-License-Identifier: MIT */
/* What the journal's rows carry over a restart and over a reboot. */
#include "fixture.h"

#include <string.h>

#define DISK "volumes = (" VOLUME("v", "disk", "/x", "at = \"/srv/a\";") ");"

SIM_TEST(the_rows_load_and_are_written_again_unchanged)
{
    configure(sim,
              DISK CLASS("") CLAIM(
                  "") "workloads = ( { name = \"w\"; fs_group = 7; "
                      "fs_group_policy = \"always\"; mounts = ( { name = \"m\"; claim = \"db\"; "
                      "sub_path = \"s\"; read_only = true; } ); } );");
    settle(sim);
    daemon_crash(sim, false);

    static const char *const own[] = {"state", "mount", "storage", "meta", NULL};
    FOR_EACH_VALUE(const Row, row, sim->journal) {
        int kind = (int)kind_named(row->table);

        world_mark_unsaved(
            sim->world,
            (unsigned)(kind != KIND_COUNT ? kind : KIND_COUNT + name_index(own, row->table)),
            row->key);
    }

    g_autoptr(Batch) batch = rows_collect(sim->world, NULL);
    assert_int_equal(batch->rows->len, 13);
    FOR_EACH(const Row, row, batch->rows) {
        g_autofree char *key = g_strconcat(row->table, "/", row->key, NULL);

        assert_string_equal(row->value, ((Row *)g_hash_table_lookup(sim->journal, key))->value);
    }
}

SIM_TEST(a_restart_only_looks)
{
    configure(sim, DISK);
    settle(sim);
    daemon_crash(sim, false);
    assert_steps(sim, "verify:v");
}

SIM_TEST(an_unmount_during_that_look_is_noticed)
{
    configure(sim, DISK);
    settle(sim);
    daemon_crash(sim, false);
    run_until(sim, STEP_VERIFY);
    daemon_advance(sim, 0, FAULT_NONE);
    machine_drift(sim, "/srv/a");
    assert_steps(sim, "verify:v publish:v");
}

SIM_TEST(what_was_removed_just_before_a_crash_is_undone)
{
    configure(sim, DISK);
    settle(sim);
    configure(sim, "");
    daemon_crash(sim, false);
    assert_steps(sim, "verify:v unpublish:v unstage:v close:v detach:v");
    rules_check_nothing_is_left(sim);
}

SIM_TEST(a_reboot_ends_the_mounts_and_keeps_the_binding)
{
    configure(sim, CLASS("") CLAIM("") "workloads = (" WORKLOAD("w", "claim = \"db\";") ");");
    settle(sim);
    daemon_crash(sim, true);
    assert_int_equal(mount_named(sim, "w/m/node-db")->state, STATE_NONE);
    assert_steps(sim, "attach:node-db open:node-db probe:node-db stage:node-db publish:node-db");
}

SIM_TEST(a_crash_in_provision_makes_no_second_volume)
{
    configure(sim, CLASS("reclaim = \"recycle\";") CLAIM(""));
    run_until(sim, STEP_PROVISION);
    daemon_advance(sim, 0, FAULT_NONE);
    daemon_crash(sim, true);
    settle(sim);
    assert_int_equal(g_hash_table_size(sim->disks), 1);
    assert_int_equal(volume_named(sim, bound_to(sim, "db"))->spec->origin, ORIGIN_PROVISIONED);
}

SIM_TEST(a_format_that_was_cut_short_is_redone_with_its_uuid)
{
    configure(sim, DISK);
    run_until(sim, STEP_FORMAT);

    FormatHistory history = volume_named(sim, "v")->storage->history;
    daemon_advance(sim, 0, FAULT_HALF_DONE);
    daemon_crash(sim, true);
    settle(sim);
    assert_string_equal(machine_mount_at(sim, "/srv/a")->disk->contents.uuid, history.uuid);
}

static void assert_damaged(const char *table, const char *key, const char *value)
{
    g_autoptr(World) world = world_new(RUN_DIR, "node", g_rand_new_with_seed(1));
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GError) error = NULL;

    batch_add(batch, "meta", "boot", "\"boot\"");
    batch_add(batch, table, key, value);
    assert_false(rows_load(world, batch, "boot", &error));
    assert_contains(error->message, "is damaged");
}

TEST(a_damaged_row_is_an_error)
{
    assert_damaged("volume", "v", "{\"name\":");
    assert_damaged("volume", "v", "[]");
    assert_damaged("claim", "c", "{\"name\":\"c\",\"size\":true}");
    assert_damaged("state", "v", "{}");
    assert_damaged("storage", "disk:/x", "{\"format\":\"maybe\"}");
    assert_damaged("mount", "w/m", "{}");
    assert_damaged("mount", "w/m/v", "{\"target\":\"/a\",\"state\":\"done\",\"owner\":\"api\"}");
}

static bool would_commit(const char *table, const char *value)
{
    g_autoptr(Batch) batch = batch_new();

    batch_add(batch, table, "v", value);
    return rows_check(batch, NULL);
}

TEST(a_row_that_would_not_load_is_not_committed)
{
    assert_true(would_commit("volume", "{\"name\":\"v\",\"type\":\"t\",\"sources\":[\"/a\\tb\"]}"));
    assert_true(would_commit("volume", NULL));
    assert_false(would_commit("volume", "{\"name\":\"v\",\"type\":\"t\",\"size\":1}"));
    assert_false(would_commit("claim", "{\"name\":\"a b\"}"));
    assert_false(would_commit("class", "{"));
    assert_false(would_commit("storage", "{\"format\":\"seen\",\"memory\":{\"\xff\":\"\"}}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rows_load_and_are_written_again_unchanged),
        cmocka_unit_test(a_restart_only_looks),
        cmocka_unit_test(an_unmount_during_that_look_is_noticed),
        cmocka_unit_test(what_was_removed_just_before_a_crash_is_undone),
        cmocka_unit_test(a_reboot_ends_the_mounts_and_keeps_the_binding),
        cmocka_unit_test(a_crash_in_provision_makes_no_second_volume),
        cmocka_unit_test(a_format_that_was_cut_short_is_redone_with_its_uuid),
        cmocka_unit_test(a_damaged_row_is_an_error),
        cmocka_unit_test(a_row_that_would_not_load_is_not_committed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
