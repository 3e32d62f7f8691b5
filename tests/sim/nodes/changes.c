/* SPDX-License-Identifier: MIT */
/* What makes a change of the cluster's objects all or nothing, and its answer true. */
#include "scene.h"

#define BOTH_ON_B                                                                                  \
    "volumes = ( " DISK("y", "/y", "") " ); workloads = ( " USER(                                  \
        "wx", "b", "volume = \"x\";") ", " USER("wy", "b", "volume = \"y\";") " );"

static guint workloads_of(const Node *node)
{
    return g_hash_table_size(catalog_all(node->sim->world->catalog, KIND_WORKLOAD));
}

RIG_TEST(a_change_that_etcd_makes_as_it_runs_full_is_answered_as_made)
{
    start_cluster(rig, 1);
    rig->space = SPACE_APPLIES_AND_REFUSES;
    carry_out(a, ORDER_APPLY, X_ON("b"));
    assert_contains(value_of(rig, KEYS_OBJECTS "workload/wx"), "wx");
    assert_refused(a, ORDER_APPLY, Y_ON("b"), "database space exceeded; nothing was changed");
    assert_string_equal(value_of(rig, KEYS_OBJECTS "workload/wy"), "");
}

RIG_TEST(another_nodes_change_is_not_taken_for_one_that_was_refused)
{
    start_cluster(rig, 2);
    b->held_key = KEY_VERSION;

    g_autoptr(Order) order = order_give(b, ORDER_APPLY, Y_ON("c"));
    rig_settle(rig);
    b->held_key = NULL;
    rig->space = SPACE_REFUSES;
    assert_true(message_advance(rig, rig->messages->pdata[rig->messages->len - 1]));
    rig->space = SPACE_LEFT;
    b->down = true;

    /* Its answer is slow, so the other's comes between the refusal and the look at the key. */
    gpointer slow = g_ptr_array_steal_index(rig->messages, rig->messages->len - 1);
    carry_out(a, ORDER_APPLY, X_ON("c"));
    g_ptr_array_add(rig->messages, slow);
    b->down = false;
    rig_run(rig, 1500);
    assert_contains(order->failure, "may have been made");
}

RIG_TEST(of_two_changes_on_one_version_the_later_is_drafted_again)
{
    start_cluster(rig, 2);
    b->held_key = KEY_VERSION;

    g_autoptr(Order) order =
        order_give(b, ORDER_APPLY, "workloads = ( " USER("wx", "c", "volume = \"x\";") " );");
    rig_settle(rig);
    carry_out(a, ORDER_DELETE, X_VOLUME);
    b->held_key = NULL;
    rig_settle(rig);
    assert_contains(order->failure, "there is no volume \"x\"");
}

RIG_TEST(a_change_that_another_overtakes_between_its_parts_is_drafted_again)
{
    start_cluster(rig, 2);
    rig->part_bytes = 100;
    b->held_key = KEYS_STAGED;

    g_autoptr(Order) order = order_give(b, ORDER_APPLY, BOTH_ON_B);
    rig_settle(rig);
    b->held_key = NULL;
    assert_true(message_advance(rig, rig->messages->pdata[rig->messages->len - 1]));
    b->down = true;
    carry_out(a, ORDER_DELETE, X_VOLUME);
    b->down = false;
    rig_settle(rig);
    assert_contains(order->failure, "there is no volume \"x\"");
}

RIG_TEST(no_node_takes_a_part_of_a_change_and_another_carries_it_through)
{
    start_cluster(rig, 3);
    rig->part_bytes = 1;
    c->held_key = "nodes/b/objects/volume/y";

    g_autoptr(Order) order = order_give(c, ORDER_APPLY, BOTH_ON_B);
    rig_settle(rig);
    assert_held_depends_on(c, (const char *const[]){KEY_VERSION, KEYS_STAGED, NULL});
    assert_contains(value_of(rig, "nodes/b/" KEY_HEAD), "more");
    assert_contains(value_of(rig, "nodes/b/objects/workload/wx"), "wx");
    assert_int_equal(workloads_of(a) + workloads_of(b), 0);
    node_stop(c, false);
    rig_run(rig, 2000);
    assert_true(node_has(b, "/x") && node_has(b, "/y"));
}

RIG_TEST(a_node_whose_own_object_hides_one_of_the_clusters_neither_changes_nor_controls_it)
{
    start_cluster(rig, 2);
    b->own_objects = g_strdup("volumes = ( " DISK("x", "/other", "") " );");
    node_start(b);
    assert_refused(b, ORDER_APPLY, Y_ON("a"), "or run this on another node");
    node_stop(a, false);
    rig_run(rig, A_WHILE_MS);
    assert_string_equal(value_of(rig, KEY_CONTROLLER), "");
}

RIG_TEST(an_upgrade_depends_on_the_records_and_members_and_their_writes_on_it)
{
    put_key(rig, KEY_VERSION, "{\"format\":1}");
    start_cluster(rig, 2);
    b->held_key = X_RECORD;
    carry_out(a, ORDER_APPLY, X_ON("b"));
    assert_held_depends_on(b, (const char *const[]){KEY_VERSION, NULL});
    a->held_key = KEY_LAYOUT;

    g_autoptr(Order) order = order_give(a, ORDER_UPGRADE, "");
    rig_settle(rig);
    assert_held_depends_on(a, (const char *const[]){KEYS_ATTACHMENTS, KEYS_MEMBERS, NULL});
    a->held_key = b->held_key = NULL;
    rig_run(rig, A_WHILE_MS);
    assert_true(node_has(b, "/x") && !cluster_is_whole(b->cluster));
}

RIG_TEST(keys_that_vanish_unmount_nothing)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    carry_out(a, ORDER_APPLY, Y_ON("b"));

    g_autoptr(GPtrArray) pairs = store_list(&rig->store, "", "~");
    FOR_EACH(const Pair, pair, pairs)
        store_write(&rig->store, pair->key, NULL, 0);
    store_commit(&rig->store);
    rig_run(rig, A_WHILE_MS);
    assert_true(node_has(a, "/x") && node_has(b, "/y"));
}

static void note_result(Forward *forward G_GNUC_UNUSED, ForwardResult result,
                        json_t *reply G_GNUC_UNUSED)
{
    check_expected(result);
}

RIG_TEST(a_request_that_was_withdrawn_is_not_taken_by_the_controller)
{
    g_autoptr(json_t) request = json_object();
    g_autofree char *ticket = NULL;
    Forward forward = {note_result};

    start_cluster(rig, 2);
    a->held_key = "nodes/b/" KEYS_REQUESTS;
    assert_true(cluster_forward(node_enter(b)->cluster, request, &forward));
    expect_value(note_result, result, FORWARD_NOT_TAKEN);
    rig_run(rig, 1000);
    a->held_key = NULL;
    rig_settle(rig);
    assert_null(cluster_take_forwarded(a->cluster, &ticket));
}

int test_changes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_that_etcd_makes_as_it_runs_full_is_answered_as_made),
        cmocka_unit_test(another_nodes_change_is_not_taken_for_one_that_was_refused),
        cmocka_unit_test(of_two_changes_on_one_version_the_later_is_drafted_again),
        cmocka_unit_test(a_change_that_another_overtakes_between_its_parts_is_drafted_again),
        cmocka_unit_test(no_node_takes_a_part_of_a_change_and_another_carries_it_through),
        cmocka_unit_test(
            a_node_whose_own_object_hides_one_of_the_clusters_neither_changes_nor_controls_it),
        cmocka_unit_test(an_upgrade_depends_on_the_records_and_members_and_their_writes_on_it),
        cmocka_unit_test(keys_that_vanish_unmount_nothing),
        cmocka_unit_test(a_request_that_was_withdrawn_is_not_taken_by_the_controller),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
