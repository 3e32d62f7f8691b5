/* SPDX-License-Identifier: MIT */
/* What becomes of a state from which a damaged journal has lost rows. */
#include "fixture.h"

#include "plan/repair.h"

#define DB CLASS("") CLAIM("at = \"/srv/db\";")

static void lose_row(Sim *sim, const char *key)
{
    assert_true(g_hash_table_remove(sim->journal, key));
}

/* Restarts, and repairs. Returns the notes, or the obstacles. `mounted` may be NULL. */
static char *repair(Sim *sim, const char *mounted, bool possible)
{
    g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) obstacles = g_ptr_array_new_with_free_func(g_free);

    if (mounted != NULL)
        g_hash_table_insert(shown, (gpointer)mounted, "");
    daemon_crash(sim, false);
    assert_int_equal(repair_world(sim->world, &(RepairReport){shown, notes, obstacles}), possible);
    return text_list(possible ? notes : obstacles, G_MAXUINT);
}

SIM_TEST(a_mounted_volume_is_restored_and_bound_again)
{
    configure(sim, DB);
    settle(sim);
    lose_row(sim, "volume/node-db");
    lose_row(sim, "binding/node-db");
    assert_says(repair(sim, "/srv/db", true), "restored from its state");
    assert_string_equal(bound_to(sim, "db"), "node-db");
    assert_steps(sim, "verify:node-db");
}

SIM_TEST(a_lost_volume_is_drafted_under_its_old_name)
{
    configure(sim, CLASS("") CLAIM(""));
    settle(sim);
    lose_row(sim, "volume/node-db");
    assert_says(repair(sim, NULL, true), "takes the storage of that name");
    assert_steps(sim, "provision:node-db");
}

SIM_TEST(a_lost_claim_is_orphaned)
{
    configure(sim, CLASS("") CLAIM(""));
    settle(sim);
    lose_row(sim, "claim/db");
    assert_says(repair(sim, NULL, true), "declare it again");
    assert_int_equal(catalog_find(sim->world->catalog, KIND_CLAIM, "db")->origin, ORIGIN_ORPHANED);
}

SIM_TEST(a_pending_erase_is_cancelled)
{
    apply(sim, CLASS("") CLAIM(""));
    settle(sim);
    delete_object(sim, KIND_CLAIM, "db");
    assert_says(repair(sim, NULL, true), "keeps its data");
    assert_steps(sim, "");
}

SIM_TEST(a_claim_that_could_get_the_data_of_another_is_an_obstacle)
{
    configure(sim, CLASS("reclaim = \"recycle\";") CLAIM(""));
    settle(sim);

    g_autofree char *binding = g_strconcat("binding/", bound_to(sim, "db"), NULL);
    lose_row(sim, binding);
    assert_says(repair(sim, NULL, false), "a volume of its class may hold its data");
    assert_string_equal(bound_to(sim, "db"), "");
}

SIM_TEST(a_volume_without_a_claim_is_released_and_not_offered)
{
    configure(sim, CLASS("") CLAIM(""));
    settle(sim);
    lose_row(sim, "claim/db");
    lose_row(sim, "binding/node-db");
    assert_says(repair(sim, NULL, true), "so it is released");
    assert_non_null(volume_named(sim, "node-db")->binding);
}

SIM_TEST(a_lost_workload_that_is_mounted_is_an_obstacle)
{
    apply(sim,
          CLASS("") CLAIM("") "workloads = (" WORKLOAD("w", "claim = \"db\"; at = \"/w\";") ");");
    settle(sim);
    lose_row(sim, "workload/w");
    assert_says(repair(sim, "/w", false), "still mounted at /w");
}

SIM_TEST(a_device_whose_history_is_lost_is_never_formatted)
{
    configure(sim, "volumes = (" VOLUME("v", "disk", "/x", "") ");");
    g_free(repair(sim, NULL, true));
    assert_true(format_was_made(&volume_named(sim, "v")->storage->history));
}

SIM_TEST(no_unfinished_copy_or_deletion_goes_on_after_a_repair)
{
    apply(sim, CLASS("") CLAIM(""));
    settle(sim);
    assert_non_null(procedure_start(
        sim->world,
        &(ProcedureRequest){PROCEDURE_SNAPSHOT, (const char *const[]){"db", NULL}, .name = "s"},
        NULL));
    settle(sim);
    assert_non_null(procedure_start(
        sim->world,
        &(ProcedureRequest){PROCEDURE_IMPORT, (const char *const[]){"db", NULL}, .fd = -1}, NULL));
    run_until(sim, STEP_IMPORT);
    delete_object(sim, KIND_SNAPSHOT, "db@s");
    assert_says(repair(sim, NULL, true), "is kept as failed");
    assert_steps(sim, "verify:node-db unstage:node-db close:node-db detach:node-db");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mounted_volume_is_restored_and_bound_again),
        cmocka_unit_test(a_lost_volume_is_drafted_under_its_old_name),
        cmocka_unit_test(a_lost_claim_is_orphaned),
        cmocka_unit_test(a_pending_erase_is_cancelled),
        cmocka_unit_test(a_claim_that_could_get_the_data_of_another_is_an_obstacle),
        cmocka_unit_test(a_volume_without_a_claim_is_released_and_not_offered),
        cmocka_unit_test(a_lost_workload_that_is_mounted_is_an_obstacle),
        cmocka_unit_test(a_device_whose_history_is_lost_is_never_formatted),
        cmocka_unit_test(no_unfinished_copy_or_deletion_goes_on_after_a_repair),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
