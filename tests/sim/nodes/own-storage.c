/* SPDX-License-Identifier: MIT */
/* What keeps a node's own volume and one of the cluster's from having the same storage at once. */
#include "scene.h"

#include "cluster/views.h"

#define OWN(path) "volumes = ( " DISK("mine", path, "at = \"/srv/mine\";") " );"

static void restart_with(Node *node, const char *own_objects)
{
    node_stop(node, false);
    text_set(&node->own_objects, own_objects);
    node_start(node);
    rig_run(current_rig, 1000);
}

RIG_TEST(a_new_volume_waits_for_the_check_and_its_node_then_rests)
{
    start_cluster(rig, 2);
    b->held_key = "nodes/b/" KEYS_OWN;
    restart_with(b, OWN("/y"));
    assert_false(node_has(b, "/y"));
    assert_true(cluster_is_busy(b->cluster));
    b->held_key = NULL;
    rig_settle(rig);
    assert_true(node_has(b, "/y") && !cluster_is_whole(b->cluster));
    assert_refused(a, ORDER_APPLY, Y_ON("a"), "which is node \"b\"'s own");
    restart_with(b, NULL);
    carry_out(a, ORDER_APPLY, Y_ON("a"));
    assert_true(node_has(a, "/y"));
}

RIG_TEST(a_check_fails_if_the_cluster_gets_the_storage_meanwhile)
{
    start_cluster(rig, 2);
    b->held_key = "nodes/b/" KEYS_OWN;
    restart_with(b, OWN("/y"));
    b->deaf = true;
    carry_out(a, ORDER_APPLY, Y_ON("a"));
    b->held_key = NULL;
    rig_settle(rig);
    assert_string_equal(value_of(rig, "nodes/b/own/disk:/y"), "");
    b->deaf = false;
    rig_settle(rig);
    assert_contains(volume_on(b, "mine")->cluster.wait, "the cluster's volume \"y\"");
}

RIG_TEST(no_check_is_made_while_a_large_change_may_bring_a_rival)
{
    start_cluster(rig, 2);
    rig->part_bytes = 1;
    a->held_key = KEYS_OBJECTS;

    g_autoptr(Order) order = order_give(a, ORDER_APPLY, Y_ON("a"));
    cluster_widen(node_enter(b)->cluster);
    rig_settle(rig);
    b->own_objects = g_strdup(OWN("/y"));
    node_start(b);
    rig_settle(rig);
    assert_false(node_has(b, "/y"));
    a->held_key = NULL;
    rig_settle(rig);
    assert_true(node_has(a, "/y"));
}

RIG_TEST(a_change_that_misses_an_announcement_leaves_its_volume_waiting)
{
    start_cluster(rig, 3);
    a->held_key = KEY_VERSION;

    g_autoptr(Order) order = order_give(a, ORDER_APPLY, Y_ON("c"));
    rig_settle(rig);
    restart_with(b, OWN("/y"));
    a->held_key = NULL;
    rig_run(rig, A_WHILE_MS);
    assert_true(node_has(b, "/y") && a->cluster->is_controller);
    assert_contains(volume_on(c, "y")->cluster.wait, "which is node \"b\"'s own");
    restart_with(b, NULL);
    assert_true(node_has(c, "/y"));
}

RIG_TEST(a_deleted_volume_keeps_its_storage_until_it_is_down)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    a->held_step = STEP_UNSTAGE;
    carry_out(a, ORDER_DELETE, NO_WX X_VOLUME);
    restart_with(b, OWN("/x"));
    assert_false(node_has(b, "/x"));
    a->held_step = STEP_NONE;
    rig_settle(rig);
    assert_true(node_has(b, "/x"));

    b->held_step = STEP_UNSTAGE;
    restart_with(b, NULL);
    assert_refused(a, ORDER_APPLY, X_ON("a"), "node \"b\"'s own");
    b->held_step = STEP_NONE;
    rig_settle(rig);
    carry_out(a, ORDER_APPLY, X_ON("a"));
}

RIG_TEST(a_node_that_joins_with_the_storage_mounted_keeps_it_only_until_it_is_down)
{
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);

    start_cluster(rig, 1);
    b->cut_off = true;
    restart_with(b, OWN("/x"));
    assert_true(node_has(b, "/x"));
    b->cut_off = false;
    rig_run(rig, 2000);
    json_decref(cluster_view(b->cluster, problems));
    assert_int_equal(problems->len, 1);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    assert_false(node_has(a, "/x"));

    node_stop(b, true);
    b->cut_off = true;
    node_start(b);
    rig_run(rig, A_WHILE_MS);
    assert_false(node_has(b, "/x"));
    b->cut_off = false;
    rig_run(rig, 2000);
    assert_true(node_has(a, "/x"));
}

RIG_TEST(without_etcd_a_member_mounts_only_what_was_checked)
{
    start_cluster(rig, 2);
    restart_with(b, OWN("/y"));
    node_stop(b, true);
    b->cut_off = true;
    node_start(b);
    rig_settle(rig);
    assert_true(node_has(b, "/y"));
    restart_with(b, "volumes = ( " DISK("new", "/x", "at = \"/srv/new\";") " );");
    assert_false(node_has(b, "/x"));
}

RIG_TEST(a_node_that_is_removed_frees_its_storage)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    restart_with(b, OWN("/y"));
    retire(rig, b);
    assert_true(cluster_remove_node(node_enter(a)->cluster, "b", note_outcome, &outcome, NULL));
    rig_settle(rig);
    carry_out(a, ORDER_APPLY, Y_ON("a"));
    assert_true(node_has(a, "/y"));
}

RIG_TEST(the_admins_word_does_not_count_against_a_rival_that_was_seen)
{
    static const char vouched[] =
        "volumes = ( { name = \"x\"; type = \"disk\"; at = \"/srv/mine\"; "
        "params = { path = \"/x\"; shared = false; }; } );";

    start_cluster(rig, 2);
    restart_with(b, vouched);
    b->cut_off = true;
    restart_with(b, vouched);
    assert_false(node_has(b, "/x"));
}

RIG_TEST(a_volume_that_takes_the_name_of_one_that_is_going_down_is_checked_too)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, Y_ON("a"));
    carry_out(a, ORDER_APPLY, X_ON("b"));
    b->held_step = STEP_UNSTAGE;
    carry_out(a, ORDER_DELETE, NO_WX X_VOLUME);
    b->own_objects = g_strdup("volumes = ( " DISK("x", "/y", "at = \"/srv/mine\";") " );");
    node_start(b);
    rig_settle(rig);
    b->held_step = STEP_NONE;
    rig_settle(rig);
    assert_contains(volume_on(b, "x")->cluster.wait, "the cluster's volume \"y\"");
}

RIG_TEST(what_a_node_provisions_for_itself_is_announced)
{
    start_cluster(rig, 2);
    restart_with(b, CLASS("") CLAIM(""));

    const Spec *made = catalog_volume_of(b->sim->world->catalog, "db");
    g_autofree char *text =
        g_strdup_printf("volumes = ( " DISK("y", "%s", "") " );", param_text(made, "path"));
    assert_refused(a, ORDER_APPLY, text, "node \"b\"'s own");
}

int test_own_storage(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_volume_waits_for_the_check_and_its_node_then_rests),
        cmocka_unit_test(a_check_fails_if_the_cluster_gets_the_storage_meanwhile),
        cmocka_unit_test(no_check_is_made_while_a_large_change_may_bring_a_rival),
        cmocka_unit_test(a_change_that_misses_an_announcement_leaves_its_volume_waiting),
        cmocka_unit_test(a_deleted_volume_keeps_its_storage_until_it_is_down),
        cmocka_unit_test(a_node_that_joins_with_the_storage_mounted_keeps_it_only_until_it_is_down),
        cmocka_unit_test(without_etcd_a_member_mounts_only_what_was_checked),
        cmocka_unit_test(a_node_that_is_removed_frees_its_storage),
        cmocka_unit_test(the_admins_word_does_not_count_against_a_rival_that_was_seen),
        cmocka_unit_test(a_volume_that_takes_the_name_of_one_that_is_going_down_is_checked_too),
        cmocka_unit_test(what_a_node_provisions_for_itself_is_announced),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
