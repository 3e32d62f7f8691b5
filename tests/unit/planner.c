/* SPDX-License-Identifier: MIT */
/* The order of steps. A publish comes twice where it must first ask to make its folders. */
#include "fixture.h"

#include "plan/explain.h"

#define DISK(keys) "volumes = (" VOLUME("v", "disk", "/x", keys) ");"
#define USER(name, keys) "workloads = (" WORKLOAD(name, "volume = \"v\"; " keys) ");"
#define PARENT VOLUME("p", "folder", "/data/p", "at = \"/srv/a\";")
#define CHILD VOLUME("c", "folder", "/data/c", "at = \"/srv/a/b\";")
#define NOATIME "mount_options = [ \"noatime\" ];"

static void wait_out_back_off(Sim *sim)
{
    daemon_pass_time(sim, (int64_t)LONGEST_BACK_OFF_MS * 1000);
}

SIM_TEST(a_volume_goes_up_in_order_and_down_in_reverse)
{
    configure(sim, DISK(""));
    assert_steps(sim, "");
    configure(sim, DISK("") USER("w", ""));
    assert_steps(sim, "attach:v open:v probe:v format:v stage:v publish:v");
    assert_non_null(machine_mount_at(sim, RUN_DIR "/workloads/w/m"));
    configure(sim, "");
    assert_steps(sim, "unpublish:v unstage:v close:v detach:v");
    rules_check_nothing_is_left(sim);
}

SIM_TEST(a_shared_volume_is_released_after_its_last_workload)
{
    apply(sim, DISK("") USER("a", ""));
    settle(sim);
    apply(sim, USER("b", ""));
    assert_steps(sim, "publish:v");
    delete_object(sim, KIND_WORKLOAD, "a");
    assert_steps(sim, "unpublish:v");
    delete_object(sim, KIND_WORKLOAD, "b");
    assert_steps(sim, "unpublish:v unstage:v close:v detach:v");
}

SIM_TEST(a_volume_for_one_workload_passes_to_the_next)
{
    apply(sim, DISK("access = \"one-workload\";") USER("a", ""));
    apply(sim, USER("b", ""));
    settle(sim);
    assert_says(explain_mount(sim->world, mount_named(sim, "b/m/v")), "workload \"a\" has");
    delete_object(sim, KIND_WORKLOAD, "a");
    assert_steps(sim, "unpublish:v publish:v");
}

SIM_TEST(the_back_off_doubles_up_to_its_limit)
{
    configure(sim, DISK("") USER("w", ""));
    for (unsigned count = 0; count < 12; count++) {
        int64_t most = MIN((int64_t)FIRST_BACK_OFF_MS << count, LONGEST_BACK_OFF_MS) * 1000;

        fail_next(sim, STEP_ATTACH, FAULT_FAILED);
        assert_steps(sim, "");

        int64_t wait = plan_next(volume_named(sim, "v"), sim->now).wake_at - sim->now;
        assert_true(wait >= most * 8 / 10 && wait <= most);
        daemon_pass_time(sim, wait);
    }
}

SIM_TEST(a_retry_or_a_change_skips_the_back_off)
{
    configure(sim, DISK("") USER("w", ""));
    fail_next(sim, STEP_ATTACH, FAULT_TRY_AGAIN);
    volume_retry(sim->world, volume_named(sim, "v"));
    fail_next(sim, STEP_ATTACH, FAULT_TRY_AGAIN);
    configure(sim, DISK(NOATIME) USER("w", ""));
    assert_steps(sim, "attach:v open:v probe:v format:v stage:v publish:v");
}

SIM_TEST(a_failed_set_up_lets_go_of_the_device_until_the_next_try)
{
    configure(sim, DISK("") USER("w", ""));
    fail_next(sim, STEP_STAGE, FAULT_FAILED);
    assert_steps(sim, "close:v");
    assert_says(explain_mount(sim->world, mount_named(sim, "w/m/v")), "injected fault");
    wait_out_back_off(sim);
    assert_steps(sim, "open:v probe:v stage:v publish:v");
}

SIM_TEST(what_is_uncertain_is_redone_if_wanted)
{
    configure(sim, DISK("") USER("w", ""));
    fail_next(sim, STEP_PUBLISH, FAULT_ANSWER_LOST);
    assert_int_equal(mount_named(sim, "w/m/v")->state, STATE_UNCERTAIN);
    wait_out_back_off(sim);
    fail_next(sim, STEP_PUBLISH, FAULT_FAILED);
    assert_int_equal(mount_named(sim, "w/m/v")->state, STATE_UNCERTAIN);
    wait_out_back_off(sim);
    assert_steps(sim, "publish:v");
    assert_int_equal(mount_named(sim, "w/m/v")->state, STATE_DONE);
}

SIM_TEST(what_is_uncertain_is_undone_at_once_if_not_wanted)
{
    configure(sim, DISK("") USER("w", ""));
    fail_next(sim, STEP_STAGE, FAULT_ANSWER_LOST);
    configure(sim, "");
    assert_steps(sim, "unstage:v close:v detach:v");
}

SIM_TEST(a_failing_teardown_blocks_no_set_up)
{
    apply(sim, DISK("") USER("a", ""));
    settle(sim);
    delete_object(sim, KIND_WORKLOAD, "a");
    fail_next(sim, STEP_UNPUBLISH, FAULT_FAILED);
    apply(sim, USER("b", ""));
    assert_steps(sim, "publish:v");
}

SIM_TEST(a_mount_that_is_wanted_again_is_not_held_up_by_its_failed_teardown)
{
    apply(sim, DISK("") USER("a", ""));
    settle(sim);
    delete_object(sim, KIND_WORKLOAD, "a");
    run_until(sim, STEP_UNPUBLISH);
    apply(sim, USER("a", ""));
    fail_next(sim, STEP_UNPUBLISH, FAULT_FAILED);
    assert_null(mount_named(sim, "a/m/v")->failure.message);
    assert_steps(sim, "publish:v");
}

SIM_TEST(a_changed_mount_leaves_the_volume_up)
{
    configure(sim, DISK("") USER("w", ""));
    settle(sim);
    configure(sim, DISK("") USER("w", "read_only = true;"));
    assert_steps(sim, "unpublish:v publish:v");
    assert_true(machine_mount_at(sim, RUN_DIR "/workloads/w/m")->read_only);
}

#define GROUP(id)                                                                                  \
    DISK("")                                                                                       \
    "workloads = ( { name = \"w\"; fs_group = " id                                                 \
    "; mounts = ( { name = \"m\"; volume = \"v\"; } ); } );"

SIM_TEST(a_group_that_was_half_changed_is_set_again)
{
    configure(sim, GROUP("1"));
    settle(sim);
    configure(sim, GROUP("2"));
    fail_next(sim, STEP_REGROUP, FAULT_HALF_DONE);
    configure(sim, GROUP("1"));
    assert_steps(sim, "regroup:v");
}

SIM_TEST(a_change_to_a_volume_in_use_waits_for_remount)
{
    configure(sim, DISK("") USER("w", ""));
    settle(sim);
    configure(sim, DISK(NOATIME) USER("w", ""));
    assert_steps(sim, "");

    Volume *volume = volume_named(sim, "v");
    assert_says(explain_pending_change(volume), "mount_options waits for `berthctl remount v`");
    admin_remount(sim, volume);
    fail_next(sim, STEP_CHECK_IDLE, FAULT_FAILED);
    assert_steps(sim, "");
    assert_non_null(volume->operation_error);
    admin_remount(sim, volume);
    assert_steps(sim, "check-idle:v unpublish:v unstage:v close:v detach:v attach:v open:v "
                      "probe:v stage:v publish:v");
    assert_null(explain_pending_change(volume));
}

SIM_TEST(a_format_does_not_follow_its_volume_to_another_disk)
{
    configure(sim, DISK(""));
    volume_named(sim, "v")->operation = OPERATION_FORMAT;
    run_until(sim, STEP_OPEN);
    configure(sim, "volumes = (" VOLUME("v", "disk", "/other", "") ");");
    assert_steps(sim, "close:v detach:v");
    assert_contains(volume_named(sim, "v")->operation_error, "was changed");
}

SIM_TEST(a_parent_is_mounted_first_and_unmounted_last)
{
    configure(sim, "volumes = (" CHILD "," PARENT ");");
    assert_steps(sim, "stage:c stage:p publish:p publish:p publish:c publish:c");
    configure(sim, "");
    assert_steps(sim, "unpublish:c unstage:c unpublish:p unstage:p");
}

SIM_TEST(a_child_makes_way_for_a_new_parent)
{
    configure(sim, "volumes = (" CHILD ");");
    settle(sim);
    configure(sim, "volumes = (" CHILD "," PARENT ");");
    assert_steps(sim, "stage:p unpublish:c publish:p publish:p publish:c publish:c");
}

SIM_TEST(a_source_beneath_a_mount_waits_for_it)
{
    configure(sim, "volumes = (" PARENT "," VOLUME("v", "disk", "/srv/a/x", "") ");" USER("w", ""));
    fail_next(sim, STEP_STAGE, FAULT_FAILED);
    assert_steps(sim, "");
    assert_says(explain_volume(volume_named(sim, "v")), "waiting for mount \"data\"");
    wait_out_back_off(sim);
    settle(sim);
    configure(sim, "");
    assert_steps(sim, "unpublish:v unstage:v close:v detach:v unpublish:p unstage:p");
}

SIM_TEST(a_mount_that_was_removed_by_hand_comes_back)
{
    configure(sim, DISK("at = \"/srv/a\";"));
    settle(sim);
    machine_drift(sim, "/srv/a");
    assert_steps(sim, "verify:v publish:v");
}

SIM_TEST(a_volume_grows_under_its_mounts)
{
    configure(sim, DISK("size = \"1G\"; at = \"/srv/a\";"));
    settle(sim);
    configure(sim, DISK("size = \"2G\"; at = \"/srv/a\";"));
    assert_steps(sim, "expand:v grow:v");
}

SIM_TEST(a_failed_mount_that_ends_a_remount_may_be_the_last_of_its_mount)
{
    configure(sim, DISK("at = \"/srv/a\";"));
    run_until(sim, STEP_PUBLISH);
    admin_remount(sim, volume_named(sim, "v"));
    configure(sim, "");
    fail_next(sim, STEP_PUBLISH, FAULT_FAILED);
    assert_steps(sim, "unstage:v close:v detach:v");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_volume_goes_up_in_order_and_down_in_reverse),
        cmocka_unit_test(a_shared_volume_is_released_after_its_last_workload),
        cmocka_unit_test(a_volume_for_one_workload_passes_to_the_next),
        cmocka_unit_test(the_back_off_doubles_up_to_its_limit),
        cmocka_unit_test(a_retry_or_a_change_skips_the_back_off),
        cmocka_unit_test(a_failed_set_up_lets_go_of_the_device_until_the_next_try),
        cmocka_unit_test(what_is_uncertain_is_redone_if_wanted),
        cmocka_unit_test(what_is_uncertain_is_undone_at_once_if_not_wanted),
        cmocka_unit_test(a_failing_teardown_blocks_no_set_up),
        cmocka_unit_test(a_mount_that_is_wanted_again_is_not_held_up_by_its_failed_teardown),
        cmocka_unit_test(a_changed_mount_leaves_the_volume_up),
        cmocka_unit_test(a_group_that_was_half_changed_is_set_again),
        cmocka_unit_test(a_change_to_a_volume_in_use_waits_for_remount),
        cmocka_unit_test(a_format_does_not_follow_its_volume_to_another_disk),
        cmocka_unit_test(a_parent_is_mounted_first_and_unmounted_last),
        cmocka_unit_test(a_child_makes_way_for_a_new_parent),
        cmocka_unit_test(a_source_beneath_a_mount_waits_for_it),
        cmocka_unit_test(a_mount_that_was_removed_by_hand_comes_back),
        cmocka_unit_test(a_volume_grows_under_its_mounts),
        cmocka_unit_test(a_failed_mount_that_ends_a_remount_may_be_the_last_of_its_mount),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
