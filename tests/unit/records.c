/* SPDX-License-Identifier: MIT */
/* The records that are kept small: paths, storage and events. */
#include "fixture.h"

#include "base/units.h"
#include "engine/events.h"

#define FOLDER(path) "volumes = (" VOLUME("v", "folder", path, "at = \"/srv/a\";") ");"

static void assert_path(const PathNode *node, const char *expected)
{
    g_autofree char *path = path_of_node(node);

    assert_string_equal(path, expected);
}

TEST(a_path_is_found_by_its_components_and_goes_with_its_last_use)
{
    g_autoptr(GHashTable) paths = paths_new();
    PathUse deep = {0};
    PathUse namesake = {0};

    path_use_move(paths, &deep, "/a/b/a");
    path_use_move(paths, &namesake, "/b/a");
    assert_ptr_equal(path_find(paths, "/a/b/a"), deep.node);
    assert_null(path_find(paths, "/a/a"));
    assert_path(deep.node, "/a/b/a");
    assert_path(namesake.node, "/b/a");
    assert_path(path_find(paths, "/"), "/");
    path_use_move(paths, &deep, "/a");
    assert_null(path_find(paths, "/a/b"));
    assert_path(deep.node, "/a");
    path_use_move(paths, &deep, NULL);
    path_use_move(paths, &namesake, NULL);
    assert_int_equal(g_hash_table_size(paths), 0);
}

SIM_TEST(a_folder_has_no_record_until_something_is_known_of_it)
{
    configure(sim, FOLDER("/x"));
    settle(sim);
    assert_int_equal(g_hash_table_size(sim->world->storages), 0);
    volume_edit_storage(sim->world, volume_named(sim, "v"))->size = GIB;
    settle(sim);
    daemon_crash(sim, false);
    assert_int_equal(volume_named(sim, "v")->storage->size, GIB);
    assert_string_equal(volume_named(sim, "v")->storage->volume, "v");
}

SIM_TEST(what_a_step_learns_goes_to_the_storage_that_it_began_on)
{
    configure(sim, "volumes = (" VOLUME("v", "folder", "/x", "") ");");
    settle(sim);

    Volume *volume = volume_named(sim, "v");
    g_autoptr(Spec) before = spec_ref(volume->spec);
    Step step = {.volume = volume, .spec = before};
    volume->running = &step;
    configure(sim, "volumes = (" VOLUME("v", "folder", "/y", "") ");");
    step_edit_storage(sim->world, &step)->size = GIB;
    volume->running = NULL;
    volume_changed(sim->world, volume);
    assert_int_equal(volume->storage->size, 0);
    assert_int_equal(world_storage(sim->world, "folder:/x")->size, GIB);
}

TEST(events_keep_their_text_once_older_ones_are_dropped)
{
    EventLog *log = event_log_new();

    for (unsigned number = 1; number <= 3 * FEWEST_EVENTS_KEPT; number++) {
        g_autofree char *name = g_strdup_printf("v%u", number);

        event_log_put(log, "volume", name, "test", false, name + 1);
        event_log_flush(log);
    }

    g_autoptr(json_t) replay = event_log_replay(log, NULL, 0);
    assert_false(get_flag(replay, "complete"));
    assert_true(json_array_size(json_object_get(replay, "events")) >= FEWEST_EVENTS_KEPT);
    FOR_EACH_JSON(event, json_object_get(replay, "events")) {
        g_autofree char *name = g_strdup_printf("v%" G_GUINT64_FORMAT, get_number(event, "seq"));

        assert_string_equal(get_text(event, "name"), name);
        assert_string_equal(get_text(event, "message"), name + 1);
    }
    event_log_free(log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_found_by_its_components_and_goes_with_its_last_use),
        cmocka_unit_test(a_folder_has_no_record_until_something_is_known_of_it),
        cmocka_unit_test(what_a_step_learns_goes_to_the_storage_that_it_began_on),
        cmocka_unit_test(events_keep_their_text_once_older_ones_are_dropped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
