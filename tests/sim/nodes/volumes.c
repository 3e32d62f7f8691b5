/* SPDX-License-Identifier: MIT */
/* What keeps a node from setting up, formatting or erasing a volume at the wrong moment. */
#include "scene.h"

/* The node still has x open when the cluster has taken it. No other node wants it. */
static void lose_x(Rig *rig, Node *node)
{
    put_key(rig, X_RECORD, "{\"seats\":[]}");
    put_key(rig, "nodes/b/notices/" X_RECORD, "{}");
    rig_settle(rig);
    assert_int_equal(volume_on(node, "x")->cluster.permit, PERMIT_LOST);
}

RIG_TEST(a_node_gives_up_what_it_has_lost_before_it_sets_up_more)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    b->held_step = STEP_UNSTAGE;
    lose_x(rig, b);
    carry_out(a, ORDER_APPLY, Y_ON("b"));
    assert_false(node_has(b, "/y"));
    b->held_step = STEP_NONE;
    rig_settle(rig);
    assert_true(node_has(b, "/y"));
}

RIG_TEST(a_lost_volume_that_is_busy_holds_up_no_other_and_stays_lost_without_etcd)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    b->failing_step = STEP_UNPUBLISH;
    lose_x(rig, b);
    carry_out(a, ORDER_APPLY, Y_ON("b"));
    assert_true(node_has(b, "/y"));
    b->cut_off = true;
    rig_run(rig, 1000);
    b->failing_step = STEP_NONE;
    rig_run(rig, A_WHILE_MS);
    assert_false(node_has(b, "/x"));
    assert_true(node_has(b, "/y"));
}

/* A drain ends the use in one write, which the view does not show until it has arrived. */
RIG_TEST(a_node_does_not_take_up_a_volume_while_its_release_is_on_the_way)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY,
              "volumes = ( " VOLUME("s", "share", "/s", "") " ); workloads = ( " USER(
                  "ws", "b", "volume = \"s\";") " );");
    b->cut_off = true;
    engine_drain(node_enter(b)->sim->engine, true);
    rig_run(rig, 500);
    b->cut_off = false;
    b->held_key = KEYS_ATTACHMENTS;
    rig_run(rig, 2000);
    b->held_key = NULL;
    b->deaf = true;
    engine_drain(node_enter(b)->sim->engine, false);
    rig_settle(rig);
    assert_false(volume_is_up(volume_on(b, "s")));
    b->deaf = false;
    rig_settle(rig);
    assert_true(volume_is_staged(volume_on(b, "s")));
}

/* Runs until the format is held back, as etcd lacks its UUID. */
static void park_format(Rig *rig, Node *node)
{
    start_cluster(rig, 2);
    node->held_step = STEP_PROBE;
    carry_out(&rig->nodes[0], ORDER_APPLY, X_ON("b"));
    node->held_step = STEP_NONE;
    node->held_key = X_RECORD;
    rig_settle(rig);
    assert_int_equal(volume_on(node, "x")->running->kind, STEP_FORMAT);
    assert_string_equal(disk_of(node, "/x")->contents.type, "");
}

RIG_TEST(a_format_waits_until_etcd_has_its_uuid)
{
    park_format(rig, b);
    b->held_key = NULL;
    rig_settle(rig);
    assert_string_equal(disk_of(b, "/x")->contents.type, "ext4");
    assert_contains(value_of(rig, X_RECORD), disk_of(b, "/x")->contents.uuid);
}

RIG_TEST(a_format_that_waits_is_dropped_when_etcd_goes_away)
{
    park_format(rig, b);
    b->cut_off = true;
    rig_run(rig, 1000);
    assert_null(volume_on(b, "x")->running);
    assert_string_equal(disk_of(b, "/x")->contents.type, "");
}

RIG_TEST(a_node_whose_lease_may_have_run_out_mounts_nothing)
{
    start_cluster(rig, 2);
    b->held_step = STEP_STAGE;
    carry_out(a, ORDER_APPLY, X_ON("b"));
    b->held_step = STEP_NONE;
    /* It was paused, and its step ends before any timer fires. */
    rig_pass_time(rig, LEASE_MS);
    while (node_work(b))
        daemon_turn(b->sim);
    assert_true(volume_is_staged(volume_on(b, "x")));
    assert_int_equal(volume_on(b, "x")->cluster.permit, PERMIT_NONE);
}

/* The first attempt fails. The second then waits for the write that clears its error. */
static void park_second_erase(Rig *rig, Node *controller)
{
    start_cluster(rig, 2);
    controller->failing_step = STEP_RECYCLE;

    g_autoptr(Order) order = condemn_x(rig);
    rig_settle(rig);
    assert_contains(value_of(rig, X_RECORD), "injected fault");
    controller->failing_step = STEP_NONE;
    controller->held_key = X_RECORD;
    rig_run(rig, 1000);
    assert_true(disk_of(controller, "/x")->has_data);
}

RIG_TEST(an_erase_is_tried_again_only_once_etcd_shows_no_error)
{
    park_second_erase(rig, a);
    a->held_key = NULL;
    rig_settle(rig);
    assert_false(disk_of(a, "/x")->has_data);
}

RIG_TEST(an_erase_that_waits_is_dropped_when_it_is_called_off)
{
    park_second_erase(rig, a);
    carry_out(b, ORDER_RELEASE, "x");
    a->held_key = NULL;
    rig_run(rig, A_WHILE_MS);
    assert_true(disk_of(a, "/x")->has_data);
}

RIG_TEST(a_release_fails_if_the_erase_begins_before_it_arrives)
{
    park_second_erase(rig, a);
    b->held_key = KEY_VERSION;

    g_autoptr(Order) release = order_give(b, ORDER_RELEASE, "x");
    rig_settle(rig);
    a->held_key = NULL;
    a->held_step = STEP_RECYCLE;
    rig_settle(rig);
    b->held_key = NULL;
    rig_settle(rig);
    assert_contains(release->failure, "is being reclaimed just now");
}

RIG_TEST(no_erase_begins_while_a_large_change_is_pending)
{
    park_second_erase(rig, a);
    put_key(rig, KEYS_STAGED "t/000000", "{\"objects/binding/x\":null}");
    put_key(rig, KEY_VERSION, "{\"format\":2,\"pending\":\"t\"}");
    a->held_key = NULL;
    rig_run(rig, A_WHILE_MS);
    assert_true(disk_of(a, "/x")->has_data);
}

RIG_TEST(an_erase_that_is_done_keeps_the_storage_until_etcd_has_that)
{
    start_cluster(rig, 1);
    a->held_step = STEP_RECYCLE;

    g_autoptr(Order) order = condemn_x(rig);
    rig_settle(rig);
    a->held_step = STEP_NONE;
    a->held_key = KEY_VERSION;
    rig_settle(rig);
    assert_held_depends_on(a,
                           (const char *const[]){KEY_CONTROLLER, KEYS_LIVE "a", KEY_VERSION, NULL});
    engine_drain(node_enter(a)->sim->engine, true);
    rig_settle(rig);
    assert_contains(value_of(rig, X_RECORD), "\"in_use\":true");
}

RIG_TEST(a_controller_that_is_deposed_keeps_the_storage_while_it_erases)
{
    start_cluster(rig, 2);
    a->held_step = STEP_RECYCLE;

    g_autoptr(Order) order = condemn_x(rig);
    rig_settle(rig);
    b->held_step = STEP_RECYCLE;
    a->held_key = KEY_CONTROLLER;
    put_key(rig, KEY_CONTROLLER, NULL);
    rig_run(rig, 3000);
    assert_true(b->cluster->is_controller);
    assert_null(volume_on(b, "x")->running);
    a->held_step = b->held_step = STEP_NONE;
    rig_run(rig, 3000);
    assert_string_equal(value_of(rig, KEYS_OBJECTS "binding/x"), "");
}

RIG_TEST(a_record_that_cannot_be_read_is_not_written_over)
{
    start_cluster(rig, 1);
    put_key(rig, X_RECORD, "rubbish");
    carry_out(a, ORDER_APPLY, X_ON("a"));
    assert_string_equal(value_of(rig, X_RECORD), "rubbish");
    assert_false(node_has(a, "/x"));
}

RIG_TEST(a_node_at_rest_writes_only_on_the_newest_of_its_inbox)
{
    start_cluster(rig, 2);
    b->held_key = X_RECORD;
    carry_out(a, ORDER_APPLY, X_ON("b"));
    assert_held_depends_on(
        b, (const char *const[]){X_RECORD, "nodes/b/" KEY_HEAD, KEYS_LIVE "b", NULL});
}

RIG_TEST(an_erase_goes_on_after_a_large_change_that_leaves_it_alone)
{
    park_second_erase(rig, a);
    put_key(rig, KEY_VERSION, "{\"format\":2,\"pending\":\"t\"}");
    a->held_key = NULL;
    rig_run(rig, 2000);
    assert_false(disk_of(a, "/x")->has_data);
}

RIG_TEST(a_record_that_turns_unreadable_unmounts_nothing)
{
    start_cluster(rig, 1);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    a->held_step = STEP_UNPUBLISH;
    put_key(rig, X_RECORD, "rubbish");
    rig_settle(rig);
    assert_null(volume_on(a, "x")->running);
}

RIG_TEST(what_is_known_of_storage_stays_while_a_volume_may_name_it)
{
    start_cluster(rig, 1);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    carry_out(a, ORDER_DELETE, NO_WX);
    assert_contains(value_of(rig, X_RECORD), disk_of(a, "/x")->contents.uuid);
    store_write(&rig->store, KEYS_OBJECTS "volume/unreadable", "{\"name\":7}", 0);
    put_key(rig, KEYS_ATTACHMENTS "volume/unreadable",
            "{\"seats\":[],\"storage\":{\"format\":\"made\"}}");
    rig_settle(rig);
    assert_contains(value_of(rig, KEYS_ATTACHMENTS "volume/unreadable"), "made");
}

RIG_TEST(a_node_at_rest_has_a_record_as_of_its_notice)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    put_key(rig, "nodes/b/" KEYS_NOTICES X_RECORD, "{}");
    put_key(rig, X_RECORD, value_of(rig, X_RECORD));
    rig_settle(rig);
    assert_true(session_revision(b->cluster->session, X_RECORD) <=
                session_view_revision(b->cluster->session));
}

RIG_TEST(a_node_drops_only_the_notice_that_it_has_seen)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    a->calls_held = true;
    carry_out(a, ORDER_DELETE, NO_WX);
    a->calls_held = false;
    b->held_key = "nodes/b/" KEYS_NOTICES;
    rig_settle(rig);
    assert_held_depends_on(b, (const char *const[]){"nodes/b/" KEYS_NOTICES X_RECORD, NULL});
}

int test_volumes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_gives_up_what_it_has_lost_before_it_sets_up_more),
        cmocka_unit_test(a_lost_volume_that_is_busy_holds_up_no_other_and_stays_lost_without_etcd),
        cmocka_unit_test(a_node_does_not_take_up_a_volume_while_its_release_is_on_the_way),
        cmocka_unit_test(a_format_waits_until_etcd_has_its_uuid),
        cmocka_unit_test(a_format_that_waits_is_dropped_when_etcd_goes_away),
        cmocka_unit_test(a_node_whose_lease_may_have_run_out_mounts_nothing),
        cmocka_unit_test(an_erase_is_tried_again_only_once_etcd_shows_no_error),
        cmocka_unit_test(an_erase_that_waits_is_dropped_when_it_is_called_off),
        cmocka_unit_test(a_release_fails_if_the_erase_begins_before_it_arrives),
        cmocka_unit_test(no_erase_begins_while_a_large_change_is_pending),
        cmocka_unit_test(an_erase_that_is_done_keeps_the_storage_until_etcd_has_that),
        cmocka_unit_test(a_controller_that_is_deposed_keeps_the_storage_while_it_erases),
        cmocka_unit_test(a_record_that_cannot_be_read_is_not_written_over),
        cmocka_unit_test(a_node_at_rest_writes_only_on_the_newest_of_its_inbox),
        cmocka_unit_test(an_erase_goes_on_after_a_large_change_that_leaves_it_alone),
        cmocka_unit_test(a_record_that_turns_unreadable_unmounts_nothing),
        cmocka_unit_test(what_is_known_of_storage_stays_while_a_volume_may_name_it),
        cmocka_unit_test(a_node_at_rest_has_a_record_as_of_its_notice),
        cmocka_unit_test(a_node_drops_only_the_notice_that_it_has_seen),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
