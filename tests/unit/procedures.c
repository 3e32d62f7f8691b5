/* SPDX-License-Identifier: MIT */
/* The order of a procedure's steps, and what a failure, a cancellation or a crash leaves. */
#include "fixture.h"

#include "plan/explain.h"

#define CLASSES                                                                                    \
    "classes = ( { name = \"k\"; type = \"folder\"; params = { pool = \"/pool\"; }; }, { name = "  \
    "\"other\"; type = \"folder\"; params = { pool = \"/other\"; }; } );"
#define DB CLASSES CLAIM("at = \"/srv/db\";")

static Procedure *try_order(Sim *sim, ProcedureKind kind, const char *name, GError **error)
{
    const ProcedureRequest request = {.kind = kind,
                                      .names = (const char *const[]){name, NULL},
                                      .name = kind == PROCEDURE_SNAPSHOT ? "s" : NULL,
                                      .class_name = "other",
                                      .fd = -1};

    return procedure_start(sim->world, &request, error);
}

/* The world frees the procedure. */
static Procedure *order(Sim *sim, ProcedureKind kind, const char *name)
{
    Procedure *procedure = try_order(sim, kind, name, NULL);

    assert_non_null(procedure);
    return procedure;
}

static void complete(Sim *sim, ProcedureKind kind, const char *name)
{
    const Procedure *procedure = order(sim, kind, name);

    settle(sim);
    assert_int_equal(procedure_status(procedure)->state, PROCEDURE_DONE);
}

static void assert_refused(Sim *sim, ProcedureKind kind, const char *name, const char *part)
{
    g_autoptr(GError) error = NULL;

    assert_null(try_order(sim, kind, name, &error));
    assert_contains(error->message, part);
}

static void assert_failed(const Procedure *procedure, const char *part)
{
    assert_int_equal(procedure_status(procedure)->state, PROCEDURE_FAILED);
    assert_contains(procedure_status(procedure)->error->message, part);
}

static guint count(const Sim *sim, Kind kind)
{
    return g_hash_table_size(catalog_all(sim->world->catalog, kind));
}

static void mount_db(Sim *sim)
{
    apply(sim, DB);
    settle(sim);
}

static void stop_db_with_snapshot(Sim *sim)
{
    mount_db(sim);
    complete(sim, PROCEDURE_SNAPSHOT, "db");
    complete(sim, PROCEDURE_STOP, "db");
}

SIM_TEST(a_refusal_names_the_way_out_and_starts_nothing)
{
    mount_db(sim);
    complete(sim, PROCEDURE_SNAPSHOT, "db");
    assert_refused(sim, PROCEDURE_SNAPSHOT, "bd", "there is no claim or volume");
    assert_refused(sim, PROCEDURE_SNAPSHOT, "db", "choose another");
    assert_refused(sim, PROCEDURE_RESTORE, "db", "db@NAME");
    assert_refused(sim, PROCEDURE_RESTORE, "db@t", "there is no snapshot");
    assert_refused(sim, PROCEDURE_RESTORE, "db@s", "berthctl stop db");
    assert_refused(sim, PROCEDURE_MOVE, "db", "berthctl stop db");
    assert_refused(sim, PROCEDURE_MOVE, "node-db", "only a claim can move");
    assert_steps(sim, "");
}

SIM_TEST(a_snapshot_that_a_crash_cut_short_is_deleted)
{
    mount_db(sim);
    order(sim, PROCEDURE_SNAPSHOT, "db");
    run_until(sim, STEP_SNAPSHOT);
    daemon_crash(sim, false);
    settle(sim);
    assert_int_equal(count(sim, KIND_SNAPSHOT), 0);
    assert_int_equal(g_hash_table_size(sim->snapshots), 0);
}

SIM_TEST(a_snapshot_that_was_called_off_is_deleted_even_if_it_is_whole)
{
    mount_db(sim);

    Procedure *procedure = order(sim, PROCEDURE_SNAPSHOT, "db");
    run_until(sim, STEP_SNAPSHOT);
    assert_true(procedure_cancel(sim->world, procedure));
    assert_steps(sim, "delete-snapshot:db@s");
    assert_failed(procedure, "called off");
}

SIM_TEST(a_stopped_volume_is_settled_and_stays_down_after_a_reboot)
{
    mount_db(sim);
    order(sim, PROCEDURE_STOP, "db");
    assert_steps(sim, "check-idle:node-db unpublish:node-db unstage:node-db");
    daemon_crash(sim, true);
    assert_steps(sim, "");
    assert_int_equal(g_hash_table_size(sim->world->unsettled), 0);
    assert_says(explain_mount(sim->world, mount_named(sim, "claim:db/data/node-db")),
                "berthctl start db");
    order(sim, PROCEDURE_START, "db");
    assert_steps(sim, "stage:node-db publish:node-db");
}

SIM_TEST(a_stop_that_fails_undoes_itself)
{
    mount_db(sim);

    const Procedure *procedure = order(sim, PROCEDURE_STOP, "db");
    fail_next(sim, STEP_UNPUBLISH, FAULT_FAILED);
    settle(sim);
    assert_failed(procedure, "injected fault");
    assert_false(volume_named(sim, "node-db")->stopped);
    assert_true(mount_is_steady(mount_named(sim, "claim:db/data/node-db")));
}

SIM_TEST(a_restore_can_be_called_off_only_until_it_rolls_back)
{
    stop_db_with_snapshot(sim);

    Procedure *procedure = order(sim, PROCEDURE_RESTORE, "db@s");
    run_until(sim, STEP_SNAPSHOT);
    assert_true(procedure_cancel(sim->world, procedure));
    assert_steps(sim, "delete-snapshot:db@before-restore-19700101-000000");
    procedure = order(sim, PROCEDURE_RESTORE, "db@s");
    run_until(sim, STEP_ROLL_BACK);
    assert_false(procedure_cancel(sim->world, procedure));
    assert_says(
        procedures_reading(sim->world, catalog_find(sim->world->catalog, KIND_SNAPSHOT, "db@s")),
        "in use");
}

SIM_TEST(a_roll_back_is_redone_after_a_crash_but_not_after_a_clean_failure)
{
    stop_db_with_snapshot(sim);
    order(sim, PROCEDURE_RESTORE, "db@s");
    fail_next(sim, STEP_ROLL_BACK, FAULT_FAILED);
    assert_steps(sim, "");
    order(sim, PROCEDURE_RESTORE, "db@s");
    run_until(sim, STEP_ROLL_BACK);
    daemon_crash(sim, true);
    assert_steps(sim, "roll-back:node-db");
}

SIM_TEST(an_import_that_a_crash_cut_short_is_emptied_before_anything_mounts_it)
{
    apply(sim, CLASSES CLAIM(""));
    settle(sim);
    order(sim, PROCEDURE_IMPORT, "db");
    run_until(sim, STEP_IMPORT);
    daemon_crash(sim, true);
    apply(sim, DB);
    assert_steps(sim, "stage:node-db empty:node-db publish:node-db publish:node-db");
}

SIM_TEST(a_move_that_a_crash_cut_short_leaves_only_the_old_volume)
{
    stop_db_with_snapshot(sim);
    order(sim, PROCEDURE_MOVE, "db");
    run_until(sim, STEP_COPY);
    daemon_crash(sim, false);
    settle(sim);
    assert_string_equal(bound_to(sim, "db"), "node-db");
    assert_int_equal(count(sim, KIND_VOLUME), 1);
    complete(sim, PROCEDURE_MOVE, "db");
    assert_int_equal(volume_phase(volume_named(sim, "node-db")), VOLUME_RELEASED);
    assert_true(volume_named(sim, bound_to(sim, "db"))->stopped);
}

SIM_TEST(a_clone_that_fails_backs_off_and_keeps_no_temporary_snapshot)
{
    mount_db(sim);
    apply(sim, "claims = ( { name = \"copy\"; from = \"db\"; } );");
    fail_next(sim, STEP_PROVISION, FAULT_FAILED);
    assert_steps(sim, "delete-snapshot:db@temporary-19700101-000000");

    const Spec *claim = catalog_find(sim->world->catalog, KIND_CLAIM, "copy");
    assert_int_equal(claim_phase(sim->world, claim), CLAIM_PENDING);
    assert_says(explain_claim(sim->world, claim), "injected fault");
    daemon_pass_time(sim, (int64_t)LONGEST_BACK_OFF_MS * 1000);
    settle(sim);
    assert_int_equal(claim_phase(sim->world, claim), CLAIM_BOUND);
    assert_int_equal(count(sim, KIND_SNAPSHOT), 0);
}

SIM_TEST(a_volume_that_is_read_directly_is_refused_to_other_commands)
{
    stop_db_with_snapshot(sim);
    order(sim, PROCEDURE_EXPORT, "db");
    run_until(sim, STEP_EXPORT);
    assert_refused(sim, PROCEDURE_START, "db", "being read by an export");
}

SIM_TEST(an_ephemeral_volume_is_never_taken_down_or_filled_in_vain)
{
    mount_db(sim);
    volume_named(sim, "node-db")->spec->traits = TRAIT_MOUNTER | TRAIT_EPHEMERAL;
    assert_refused(sim, PROCEDURE_STOP, "db", "only while it is mounted");
    assert_refused(sim, PROCEDURE_EXPORT, "db", "--live");
    apply(sim, CLAIM(""));
    settle(sim);
    assert_refused(sim, PROCEDURE_IMPORT, "db", "only while it is mounted");
    assert_refused(sim, PROCEDURE_MOVE, "db", "only while it is mounted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_names_the_way_out_and_starts_nothing),
        cmocka_unit_test(a_snapshot_that_a_crash_cut_short_is_deleted),
        cmocka_unit_test(a_snapshot_that_was_called_off_is_deleted_even_if_it_is_whole),
        cmocka_unit_test(a_stopped_volume_is_settled_and_stays_down_after_a_reboot),
        cmocka_unit_test(a_stop_that_fails_undoes_itself),
        cmocka_unit_test(a_restore_can_be_called_off_only_until_it_rolls_back),
        cmocka_unit_test(a_roll_back_is_redone_after_a_crash_but_not_after_a_clean_failure),
        cmocka_unit_test(an_import_that_a_crash_cut_short_is_emptied_before_anything_mounts_it),
        cmocka_unit_test(a_move_that_a_crash_cut_short_leaves_only_the_old_volume),
        cmocka_unit_test(a_clone_that_fails_backs_off_and_keeps_no_temporary_snapshot),
        cmocka_unit_test(a_volume_that_is_read_directly_is_refused_to_other_commands),
        cmocka_unit_test(an_ephemeral_volume_is_never_taken_down_or_filled_in_vain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
