/* SPDX-License-Identifier: MIT */
/* How a node tells that etcd was restored from a backup, and what it distrusts afterwards. */
#include "scene.h"

#include "cluster/views.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Store, store_clear)

/* The node is down meanwhile, and the first to return. Others have used etcd's revisions up. */
static void restore_under(Rig *rig, Node *node, const Store *backup, unsigned other_writes)
{
    node_stop(&rig->nodes[0], false);
    node_stop(node, false);
    rig_restore(rig, backup);
    for (unsigned i = 0; i < other_writes; i++)
        put_key(rig, "other", "{}");
    node_start(node);
    rig_run(rig, 1000);
}

RIG_TEST(a_node_that_joined_after_the_backup_halts_the_cluster_and_keeps_its_mounts)
{
    start_cluster(rig, 1);
    carry_out(a, ORDER_APPLY, X_ON("a"));

    g_auto(Store) backup = store_copy(&rig->store);
    node_start(b);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    restore_under(rig, b, &backup, 100);
    assert_contains(value_of(rig, KEYS_HALTED "b"), "\"drained\":false");
    assert_true(node_has(b, "/x"));
    node_start(a);
    rig_run(rig, 1000);
    rig_resume(rig, a);
    assert_true(node_has(a, "/x") && b->cluster->online);
}

RIG_TEST(so_does_one_that_has_never_had_a_volume)
{
    start_cluster(rig, 1);

    g_auto(Store) backup = store_copy(&rig->store);
    node_start(b);
    rig_settle(rig);
    restore_under(rig, b, &backup, 0);
    assert_true(halt_is_in_force(b->cluster));
}

RIG_TEST(and_one_that_has_only_restarted_since)
{
    start_cluster(rig, 2);

    g_auto(Store) backup = store_copy(&rig->store);
    node_stop(b, false);
    node_start(b);
    rig_settle(rig);
    restore_under(rig, b, &backup, 100);
    assert_true(halt_is_in_force(b->cluster));
}

RIG_TEST(and_one_that_has_only_seen_later_revisions)
{
    start_cluster(rig, 1);

    g_auto(Store) backup = store_copy(&rig->store);
    carry_out(a, ORDER_APPLY, Y_ON("c"));
    rig_restore(rig, &backup);
    rig_run(rig, 1000);
    assert_true(halt_is_in_force(a->cluster));
}

RIG_TEST(a_node_that_was_removed_or_whose_key_was_deleted_just_joins_again)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    carry_out(a, ORDER_APPLY, X_ON("a"));
    node_stop(b, false);
    put_key(rig, KEYS_MEMBERS "b", NULL);
    node_start(b);
    rig_run(rig, 1000);
    assert_true(b->cluster->online);

    retire(rig, b);
    assert_true(cluster_remove_node(node_enter(a)->cluster, "b", note_outcome, &outcome, NULL));
    rig_settle(rig);
    node_start(b);
    rig_run(rig, 1000);
    assert_true(b->cluster->online);
}

RIG_TEST(a_format_that_the_backup_has_as_begun_is_not_made_again)
{
    start_cluster(rig, 1);
    a->held_step = STEP_FORMAT;
    carry_out(a, ORDER_APPLY, X_ON("a"));

    g_auto(Store) backup = store_copy(&rig->store);
    a->held_step = STEP_NONE;
    rig_settle(rig);
    rig_restore(rig, &backup);
    rig_run(rig, 1000);
    rig_resume(rig, a);
    assert_true(node_has(a, "/x") && disk_of(a, "/x")->has_data);
}

RIG_TEST(an_erase_that_the_backup_has_as_due_waits_for_the_admin)
{
    start_cluster(rig, 1);
    a->failing_step = STEP_RECYCLE;

    g_autoptr(Order) order = condemn_x(rig);
    rig_settle(rig);

    g_auto(Store) backup = store_copy(&rig->store);
    carry_out(a, ORDER_RELEASE, "x");
    a->failing_step = STEP_NONE;
    carry_out(a, ORDER_APPLY, Y_ON("a"));
    rig_restore(rig, &backup);
    rig_run(rig, 1000);
    rig_resume(rig, a);
    assert_true(disk_of(a, "/x")->has_data);
    assert_contains(value_of(rig, X_RECORD), "when etcd's backup was taken");
    carry_out(a, ORDER_RELEASE, "x");
}

RIG_TEST(a_halted_cluster_carries_no_change_through_and_resumes_only_as_it_was_seen)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 1);
    engine_drain(node_enter(a)->sim->engine, true);
    a->held_key = KEYS_HALTED;
    put_key(rig, KEYS_HALTED "b", "{\"node\":\"b\",\"drained\":true,\"highest\":99999999999999}");
    put_key(rig, KEY_VERSION, "{\"format\":2,\"pending\":\"t\"}");
    rig_run(rig, 2000);
    assert_contains(value_of(rig, KEY_VERSION), "pending");
    assert_held_depends_on(a, (const char *const[]){KEY_GRANTS, NULL});
    a->held_key = KEY_GRANTS;
    rig_settle(rig);
    assert_true(cluster_resume(node_enter(a)->cluster, false, note_outcome, &outcome, NULL));
    assert_held_depends_on(a, (const char *const[]){KEY_GRANTS, KEYS_HALTED, NULL});
    a->held_key = NULL;
    rig_settle(rig);
    assert_contains(value_of(rig, KEY_GRANTS), "100000000000000");
}

static char *try_resume(Node *asked, char **outcome)
{
    g_autoptr(GError) error = NULL;
    bool begun = cluster_resume(node_enter(asked)->cluster, true, note_outcome, outcome, &error);

    rig_run(current_rig, 1000);
    return g_strdup(begun ? *outcome : error->message);
}

RIG_TEST(a_node_counts_as_drained_only_once_it_is_told_to_be_and_all_is_down)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("a"));
    put_key(rig, KEYS_HALTED "a", "{\"node\":\"a\"}");
    a->held_step = STEP_UNSTAGE;
    engine_drain(node_enter(a)->sim->engine, true);
    rig_settle(rig);
    assert_says(try_resume(a, &outcome), "volumes: a, b;");
}

RIG_TEST(a_node_that_was_off_for_the_resume_gets_a_new_grant)
{
    g_autofree char *outcome = NULL;

    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, X_ON("b"));
    engine_drain(node_enter(a)->sim->engine, true);
    b->cut_off = true;
    engine_drain(node_enter(b)->sim->engine, true);
    rig_settle(rig);
    node_stop(b, true);
    put_key(rig, KEYS_HALTED "a", "{\"node\":\"a\"}");
    rig_run(rig, A_WHILE_MS);
    assert_says(try_resume(a, &outcome), "done");
    b->cut_off = false;
    node_start(b);
    rig_run(rig, 1000);
    assert_true(volume_on(b, "x")->cluster.grant > b->cluster->base);
}

RIG_TEST(a_report_from_before_a_resume_does_not_count_and_is_made_again)
{
    start_cluster(rig, 2);
    carry_out(a, ORDER_APPLY, "workloads = ( { name = \"w\"; node = \"b\"; } );");
    assert_null(cluster_awaits_workload(a->cluster, "w"));
    b->deaf = true;
    put_key(rig, KEY_GRANTS, "{\"base\":1000}");
    rig_settle(rig);
    assert_says(cluster_awaits_workload(a->cluster, "w"), "has not reported yet");
    b->deaf = false;
    rig_settle(rig);
    assert_null(cluster_awaits_workload(a->cluster, "w"));
}

RIG_TEST(a_backup_from_before_the_last_resume_halts_the_cluster)
{
    start_cluster(rig, 2);

    g_auto(Store) backup = store_copy(&rig->store);
    put_key(rig, KEY_GRANTS, "{\"base\":1000}");
    rig_settle(rig);
    restore_under(rig, b, &backup, 100);
    assert_true(halt_is_in_force(b->cluster));
}

int test_restores(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_node_that_joined_after_the_backup_halts_the_cluster_and_keeps_its_mounts),
        cmocka_unit_test(so_does_one_that_has_never_had_a_volume),
        cmocka_unit_test(and_one_that_has_only_restarted_since),
        cmocka_unit_test(and_one_that_has_only_seen_later_revisions),
        cmocka_unit_test(a_node_that_was_removed_or_whose_key_was_deleted_just_joins_again),
        cmocka_unit_test(a_format_that_the_backup_has_as_begun_is_not_made_again),
        cmocka_unit_test(an_erase_that_the_backup_has_as_due_waits_for_the_admin),
        cmocka_unit_test(
            a_halted_cluster_carries_no_change_through_and_resumes_only_as_it_was_seen),
        cmocka_unit_test(a_node_counts_as_drained_only_once_it_is_told_to_be_and_all_is_down),
        cmocka_unit_test(a_node_that_was_off_for_the_resume_gets_a_new_grant),
        cmocka_unit_test(a_report_from_before_a_resume_does_not_count_and_is_made_again),
        cmocka_unit_test(a_backup_from_before_the_last_resume_halts_the_cluster),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
