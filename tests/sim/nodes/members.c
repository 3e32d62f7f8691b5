/* SPDX-License-Identifier: MIT */
/* What keeps a volume from being taken from a node that is alive, or has come back. */
#include "scene.h"

RIG_TEST(a_node_that_returns_keeps_the_volume_that_was_about_to_be_taken)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    node_stop(b, true);
    rig_run(rig, A_WHILE_MS);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    a->held_key = X_RECORD;
    assert_true(cluster_retire_node(node_enter(a)->cluster, "b", note_outcome, &outcome, NULL));
    rig_settle(rig);
    assert_held_depends_on(
        a, (const char *const[]){KEY_CONTROLLER, KEYS_LIVE "b", KEYS_MEMBERS "b", NULL});
}

RIG_TEST(the_word_that_a_node_is_off_fails_if_it_has_been_back_meanwhile)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 2);
    node_stop(b, false);
    rig_run(rig, A_WHILE_MS);
    a->held_key = KEYS_RETIRED;
    assert_true(cluster_retire_node(node_enter(a)->cluster, "b", note_outcome, &outcome, NULL));
    node_start(b);
    rig_run(rig, 1000);
    a->held_key = NULL;
    rig_settle(rig);
    assert_contains(outcome, "a node has just come");
}

RIG_TEST(a_node_that_was_out_of_service_is_no_longer_once_it_joins)
{
    start_cluster(rig, 2);
    retire(rig, b);
    node_start(b);
    rig_run(rig, 1000);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    b->cut_off = true;
    carry_out(a, ORDER_APPLY, X_ON("a"));
    rig_run(rig, 2 * A_WHILE_MS);
    assert_false(node_has(a, "/x"));
}

static char *try_removal(Node *asked, const char *name, char **outcome)
{
    g_autoptr(GError) error = NULL;
    bool begun =
        cluster_remove_node(node_enter(asked)->cluster, name, note_outcome, outcome, &error);

    return g_strdup(begun ? "begun" : error->message);
}

RIG_TEST(a_node_is_removed_only_while_that_is_harmless)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 3);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    assert_says(try_removal(a, "b", &outcome), "still holds its lease");
    node_stop(b, true);
    rig_run(rig, A_WHILE_MS);
    assert_says(try_removal(c, "b", &outcome), "joining"); /* it has only its inbox */
    assert_says(try_removal(a, "b", &outcome), "may still be writing");
    retire(rig, b);
    put_key(rig, KEY_VERSION, "{\"format\":2,\"pending\":\"t\"}");
    rig_settle(rig);
    assert_says(try_removal(a, "b", &outcome), "a large change");
    rig_run(rig, 2000);
    a->held_key = KEY_IDENTITY;
    assert_says(try_removal(a, "b", &outcome), "begun");
    assert_held_depends_on(
        a, (const char *const[]){KEYS_LIVE "b", KEYS_MEMBERS "b", KEY_VERSION, NULL});
    a->held_key = NULL;
    rig_settle(rig);
    assert_string_equal(outcome, "done");
}

RIG_TEST(a_node_does_not_join_while_its_journal_fails)
{
    node_start(a);
    a->cut_off = true;
    rig_settle(rig);
    a->cut_off = false;
    rig_pass_time(rig, 1000);
    assert_false(node_turn(a));
    while (!session_is_open(a->cluster->session))
        assert_true(message_advance(rig, rig->messages->pdata[rig->messages->len - 1]));
    a->sim->engine->status.journal_error = g_strdup("the disk is full");
    cluster_act(a->cluster);
    assert_false(a->cluster->joining);
    g_clear_pointer(&a->sim->engine->status.journal_error, g_free);
    cluster_act(a->cluster);
    assert_true(a->cluster->joining);
}

RIG_TEST(a_node_that_was_rebooted_waits_for_its_old_lease_as_a_clone_may_have_it)
{
    start_cluster(rig, 2);
    node_stop(b, true);
    node_start(b);
    rig_settle(rig);
    assert_contains(cluster_trouble(b->cluster), "before its reboot");
    rig_run(rig, A_WHILE_MS);
    assert_true(b->cluster->online);
}

RIG_TEST(a_node_whose_watch_has_fallen_silent_ends_its_session)
{
    start_cluster(rig, 2);
    b->held_key = X_RECORD;
    carry_out(a, ORDER_APPLY, X_ON("b"));
    b->held_key = NULL;
    b->deaf = true;

    unsigned reads = session_reads(b->cluster->session);
    rig_run(rig, A_WHILE_MS);
    assert_true(session_reads(b->cluster->session) > reads);
}

RIG_TEST(a_new_controller_gives_the_nodes_time_to_come_back)
{
    static const char fenced[] =
        "{\"seats\":[{\"node\":\"gone\",\"id\":\"1\",\"volume\":\"x\",\"purpose\":\"use\","
        "\"state\":\"attached\",\"call\":\"attach\",\"exclusive\":true,\"in_use\":true,\"grant\":1}"
        "],"
        "\"storage\":{\"format\":\"seen\",\"memory\":{\"" KEY_FENCED "\":\"1\"}}}";

    node_start(a);
    rig_settle(rig);
    carry_out(a, ORDER_APPLY, X_VOLUME);
    put_key(rig, X_RECORD, fenced);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    assert_null(strstr(value_of(rig, X_RECORD), "ousted"));
    rig_run(rig, LEASE_MS / 2);
    assert_contains(value_of(rig, X_RECORD), "ousted");
}

RIG_TEST(a_join_depends_on_the_member_and_the_identity_that_it_writes)
{
    a->held_key = KEYS_MEMBERS;
    node_start(a);
    rig_settle(rig);
    assert_held_depends_on(
        a, (const char *const[]){KEYS_LIVE "a", KEYS_MEMBERS "a", KEY_IDENTITY, NULL});
}

RIG_TEST(a_controller_is_deposed_only_while_it_has_not_answered)
{
    start_cluster(rig, 2);
    a->held_key = X_RECORD;
    b->held_key = KEY_CONTROLLER;
    carry_out(a, ORDER_APPLY, X_ON("b"));
    rig_run(rig, 1500);
    assert_held_depends_on(b, (const char *const[]){KEY_CONTROLLER, X_RECORD, NULL});
}

RIG_TEST(the_word_that_a_node_is_off_outlasts_its_removal_until_its_volumes_are_taken)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    a->held_key = X_RECORD;
    retire(rig, b);
    assert_says(try_removal(a, "b", &outcome), "begun");
    rig_settle(rig);
    a->held_key = NULL;
    carry_out(a, ORDER_APPLY, X_ON("a"));
    assert_true(node_has(a, "/x"));
}

RIG_TEST(a_node_that_is_told_that_its_lease_is_gone_ends_its_session)
{
    start_cluster(rig, 1);

    unsigned reads = session_reads(a->cluster->session);
    g_hash_table_remove_all(rig->leases);
    rig_run(rig, LEASE_MS / 2);
    assert_true(session_reads(a->cluster->session) > reads);
}

int test_members(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_returns_keeps_the_volume_that_was_about_to_be_taken),
        cmocka_unit_test(the_word_that_a_node_is_off_fails_if_it_has_been_back_meanwhile),
        cmocka_unit_test(a_node_that_was_out_of_service_is_no_longer_once_it_joins),
        cmocka_unit_test(a_node_is_removed_only_while_that_is_harmless),
        cmocka_unit_test(a_node_does_not_join_while_its_journal_fails),
        cmocka_unit_test(a_node_that_was_rebooted_waits_for_its_old_lease_as_a_clone_may_have_it),
        cmocka_unit_test(a_node_whose_watch_has_fallen_silent_ends_its_session),
        cmocka_unit_test(a_new_controller_gives_the_nodes_time_to_come_back),
        cmocka_unit_test(a_join_depends_on_the_member_and_the_identity_that_it_writes),
        cmocka_unit_test(a_controller_is_deposed_only_while_it_has_not_answered),
        cmocka_unit_test(
            the_word_that_a_node_is_off_outlasts_its_removal_until_its_volumes_are_taken),
        cmocka_unit_test(a_node_that_is_told_that_its_lease_is_gone_ends_its_session),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
