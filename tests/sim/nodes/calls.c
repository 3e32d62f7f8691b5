/* SPDX-License-Identifier: MIT */
/* What keeps the controller's calls to a driver in order, and their results from being lost. */
#include "scene.h"

RIG_TEST(a_driver_gets_one_call_about_a_volume_at_a_time)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    a->calls_held = true;
    rig_run(rig, 60000);
    assert_int_equal(a->sim->tasks.length, 1); /* the check that it is still attached */
    carry_out(a, ORDER_DELETE, NO_WX);
    assert_non_null(machine_mount_of(a->sim, disk_of(a, "/x"), false));

    a->calls_held = false;
    a->held_step = STEP_UNPUBLISH;
    rig_settle(rig);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    a->calls_held = true;
    rig_run(rig, 60000);
    assert_int_equal(a->sim->tasks.length, 0);
}

RIG_TEST(so_it_does_when_the_volume_goes_to_other_storage)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    a->calls_held = true;
    carry_out(a, ORDER_DELETE, NO_WX);
    carry_out(a, ORDER_APPLY,
              "volumes = ( " DISK("x", "/z", "") " ); workloads = ( " USER(
                  "wx", "b", "volume = \"x\";") " );");
    assert_int_equal(a->sim->tasks.length, 1);
    a->calls_held = false;
    rig_settle(rig);
    assert_true(node_has(b, "/z"));
}

/* The controller is attaching x for b, and the write of the result will be held back. */
static void begin_attach(Rig *rig, Node *controller, const char *objects)
{
    controller->calls_held = true;
    carry_out(controller, ORDER_APPLY, objects);
    assert_int_equal(rig->attaches, 0);
    controller->calls_held = false;
    controller->held_key = X_RECORD;
}

RIG_TEST(a_result_is_written_only_by_the_controller_with_its_next_step_and_is_kept_until_then)
{
    start_cluster(rig, 2);
    begin_attach(rig, a, X_ON("b"));
    rig_settle(rig);
    assert_held_depends_on(a, (const char *const[]){KEY_CONTROLLER, NULL});
    put_key(rig, X_RECORD, value_of(rig, X_RECORD));
    a->held_key = NULL;
    rig_settle(rig);
    assert_true(node_has(b, "/x"));
    assert_int_equal(rig->attaches, 1);
    assert_string_equal(value_of(rig, "nodes/a/" KEYS_NOTICES X_RECORD), "");
}

/* That write would not depend on the node's absence. */
RIG_TEST(the_step_that_goes_with_a_result_takes_storage_from_no_node)
{
    start_cluster(rig, 2);
    put_key(rig, X_RECORD,
            "{\"seats\":[{\"node\":\"gone\",\"id\":\"1\",\"volume\":\"x\",\"purpose\":\"use\","
            "\"state\":\"attached\",\"call\":\"attach\",\"in_use\":true,\"unwanted_since\":1}]}");
    begin_attach(
        rig, a,
        "volumes = ( " DISK("x", "/x", "access = \"many-nodes\";") " );"
                                                                   "workloads = ( " USER(
                                                                       "wx", "b",
                                                                       "volume = \"x\";") " );");
    a->down = true; /* so that it finds both in one turn */
    put_key(rig, KEYS_RETIRED "1", "{}");
    rig_settle(rig);
    a->down = false;
    rig_settle(rig);
    serve_held(a);
    assert_contains(value_of(rig, X_RECORD), "\"in_use\":true");
}

RIG_TEST(a_slow_call_that_fails_backs_off)
{
    start_cluster(rig, 2);
    a->calls_held = rig->attach_fails = true;
    carry_out(a, ORDER_APPLY, X_ON("b"));
    rig_run(rig, 2000);
    a->calls_held = false;
    rig_settle(rig);
    assert_int_equal(rig->attaches, 1);
    rig_run(rig, 750);
    assert_int_equal(rig->attaches, 2);
}

RIG_TEST(a_deposed_controller_that_restarts_at_rest_still_makes_its_call)
{
    start_cluster(rig, 2);
    begin_attach(rig, a, X_ON("b"));
    node_stop(a, false);
    a->held_key = NULL;
    put_key(rig, KEY_CONTROLLER, NULL);
    rig_run(rig, 1500);
    assert_true(b->cluster->is_controller);
    node_start(a);
    rig_settle(rig);
    assert_true(node_has(b, "/x"));
}

int test_calls(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_driver_gets_one_call_about_a_volume_at_a_time),
        cmocka_unit_test(so_it_does_when_the_volume_goes_to_other_storage),
        cmocka_unit_test(
            a_result_is_written_only_by_the_controller_with_its_next_step_and_is_kept_until_then),
        cmocka_unit_test(the_step_that_goes_with_a_result_takes_storage_from_no_node),
        cmocka_unit_test(a_slow_call_that_fails_backs_off),
        cmocka_unit_test(a_deposed_controller_that_restarts_at_rest_still_makes_its_call),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
