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
    rig->space = SPACE_REFUSES;

    Message *slow = serve_held(b);
    guint index = 0;
    rig->space = SPACE_LEFT;
    b->down = true;
    /* Its answer is slow, so the other's comes between the refusal and the look at the key. */
    assert_true(g_ptr_array_find(rig->messages, slow, &index));
    g_ptr_array_steal_index(rig->messages, index);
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
    serve_held(b);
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
    node_stop(b, false);
    node_start(b);

    g_autoptr(Order) next = order_give(a, ORDER_APPLY, "volumes = ( " DISK("z", "/z", "") " );");
    rig_settle(rig);
    assert_false(next->answered || b->cluster->online);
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
    assert_held_depends_on(a, (const char *const[]){a->held_key, NULL});
    a->held_key = NULL;
    rig_settle(rig);
    assert_null(cluster_take_forwarded(a->cluster, &ticket));
}

RIG_TEST(a_node_that_is_behind_does_not_answer_that_there_is_nothing_to_change)
{
    start_cluster(rig, 2);
    cluster_widen(node_enter(b)->cluster);
    rig_settle(rig);
    b->deaf = true;
    carry_out(a, ORDER_DELETE, X_VOLUME);

    g_autoptr(Order) order = order_give(b, ORDER_APPLY, X_VOLUME);
    rig_settle(rig);
    b->deaf = false;
    rig_settle(rig);
    assert_contains(value_of(rig, KEYS_OBJECTS "volume/x"), "disk");
}

RIG_TEST(a_controller_that_is_deposed_between_two_parts_binds_nothing)
{
    start_cluster(rig, 2);
    rig->part_bytes = 1;
    a->held_key = KEYS_STAGED;
    carry_out(b, ORDER_APPLY, "claims = ( { name = \"db\"; volume = \"x\"; } );");
    serve_held(a);
    put_key(rig, KEY_CONTROLLER, "{\"node\":\"z\",\"id\":\"z\"}");
    a->down = true; /* so that it finds both in one turn */
    rig_settle(rig);
    a->down = false;
    rig_settle(rig);
    assert_string_equal(value_of(rig, KEYS_OBJECTS "binding/x"), "");
}

/* A list of more objects than a transaction can guard one by one. Each # is the object's number. */
static char *many(const char *section, const char *object)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%s = ( ", section);
    for (unsigned i = 0; i <= GROUP_SIZE; i++) {
        g_autofree char *number = g_strdup_printf("%u", i);
        g_autofree char *numbered = text_replace(object, "#", number);

        g_string_append_printf(text, "%s%s", numbered, i < GROUP_SIZE ? ", " : " );");
    }
    return g_string_free(text, false);
}

RIG_TEST(a_change_that_calls_off_many_erases_depends_on_all_records)
{
    g_autofree char *volumes = many("volumes", DISK("v#", "/v#", "reclaim = \"recycle\";"));
    g_autofree char *claims = many("claims", "{ name = \"c#\"; volume = \"v#\"; }");

    start_cluster(rig, 1);
    engine_drain(node_enter(a)->sim->engine, true);
    carry_out(a, ORDER_APPLY, volumes);
    carry_out(a, ORDER_APPLY, claims);
    carry_out(a, ORDER_DELETE, claims);
    a->held_key = KEY_VERSION;

    g_autoptr(Order) order = order_give(a, ORDER_DELETE, volumes);
    rig_settle(rig);
    assert_held_depends_on(a, (const char *const[]){KEYS_ATTACHMENTS, NULL});
    a->held_key = NULL;
    rig_settle(rig);
}

RIG_TEST(a_change_in_a_later_format_is_not_carried_through)
{
    start_cluster(rig, 1);
    put_key(rig, KEY_VERSION, "{\"format\":3,\"pending\":\"t\"}");
    rig_run(rig, 2000);
    assert_contains(value_of(rig, KEY_VERSION), "pending");
}

static void assert_copied(const Rig *rig, const char *node, Kind kind, const char *name)
{
    g_autofree char *key = objects_key(kind, name);
    g_autofree char *copy = inbox_object_key(node, kind, name);

    assert_string_equal(value_of(rig, copy), value_of(rig, key));
}

RIG_TEST(an_inbox_follows_each_object_that_its_workloads_lead_to)
{
    start_cluster(rig, 1);
    carry_out(a, ORDER_APPLY, "claims = ( { name = \"db\"; volume = \"x\"; } );");
    carry_out(a, ORDER_APPLY, "workloads = ( " USER("by-claim", "b", "claim = \"db\";") " );");
    carry_out(a, ORDER_APPLY, "volumes = ( " DISK("x", "/x", "gid = 7;") " );");
    assert_copied(rig, "b", KIND_VOLUME, "x");
    carry_out(a, ORDER_APPLY, "claims = ( { name = \"db\"; volume = \"x\"; protect = true; } );");
    assert_copied(rig, "b", KIND_CLAIM, "db");

    carry_out(a, ORDER_APPLY,
              CLASS("") "claims = ( { name = \"new\"; class = \"k\"; } );"
                        "workloads = ( " USER("w", "b", "claim = \"new\";") " );");
    carry_out(a, ORDER_APPLY, CLASS("max_total = \"9G\";"));
    assert_copied(rig, "b", KIND_CLASS, "k");

    put_key(rig, KEY_CONTROLLER, "{\"node\":\"z\",\"id\":\"z\"}"); /* which binds nothing again */
    carry_out(a, ORDER_RELEASE, "x");
    assert_copied(rig, "b", KIND_BINDING, "x");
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
        cmocka_unit_test(a_node_that_is_behind_does_not_answer_that_there_is_nothing_to_change),
        cmocka_unit_test(a_controller_that_is_deposed_between_two_parts_binds_nothing),
        cmocka_unit_test(a_change_that_calls_off_many_erases_depends_on_all_records),
        cmocka_unit_test(a_change_in_a_later_format_is_not_carried_through),
        cmocka_unit_test(an_inbox_follows_each_object_that_its_workloads_lead_to),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
