/* SPDX-License-Identifier: MIT */
/* Which volume a claim gets, and why it gets none. */
#include "fixture.h"

#include "base/units.h"
#include "plan/explain.h"

#include <string.h>

#define FREE(name, size) VOLUME(name, "disk", "/" name, "class = \"k\"; size = \"" size "\";")

static char *why(const Sim *sim, const char *claim)
{
    return explain_claim(sim->world, catalog_find(sim->world->catalog, KIND_CLAIM, claim));
}

SIM_TEST(the_smallest_free_volume_that_fits_is_taken)
{
    configure(
        sim,
        "volumes = (" FREE("a", "9G") "," FREE("b", "1G") "," FREE("c", "3G") "," FREE(
            "d",
            "2G") "," VOLUME("e", "disk", "/e",
                             "size = \"2G\";") ");"
                                               "workloads = (" WORKLOAD(
                                                   "w",
                                                   "volume = \"d\";") ");" CLAIM("size = \"2G\";"));
    settle(sim);
    assert_string_equal(bound_to(sim, "db"), "c");
}

SIM_TEST(a_free_volume_that_would_pass_max_total_is_not_taken)
{
    configure(sim, "volumes = (" FREE("a", "3G") ");" CLASS("max_total = \"2G\";")
                       CLAIM("size = \"1G\";"));
    settle(sim);
    assert_string_equal(bound_to(sim, "db"), "node-db");
}

SIM_TEST(a_copy_is_bound_at_once_when_its_source_takes_a_free_volume)
{
    configure(sim, "volumes = (" FREE("a", "1G") ");" CLASS(
                       "") "claims = ( { name = \"copy\"; class = \"k\"; from = \"db\"; }, { name "
                           "= \"db\"; class = \"k\"; } );");
    settle(sim);
    assert_string_equal(bound_to(sim, "copy"), "node-copy");
}

SIM_TEST(a_pending_claim_says_why_and_binds_when_it_can)
{
    configure(sim, "volumes = (" FREE("a", "1G") ");" CLAIM("size = \"2G\";"));
    settle(sim);
    assert_says(why(sim, "db"), "\"a\" is too small: its size is 1GiB");
    apply(sim, "volumes = (" FREE("b", "2G") ");");
    settle(sim);
    assert_string_equal(bound_to(sim, "db"), "b");
    assert_null(why(sim, "db"));
}

SIM_TEST(a_volume_has_one_claim_and_goes_first_to_one_that_names_it)
{
    configure(
        sim,
        "volumes = (" FREE(
            "v", "1G") "); claims = ( { name = \"a\"; class = \"k\"; }, "
                       "{ name = \"b\"; volume = \"v\"; }, { name = \"c\"; volume = \"v\"; } );");
    settle(sim);
    assert_string_equal(bound_to(sim, "a"), "");
    assert_string_equal(bound_to(sim, "b"), "v");
    assert_says(why(sim, "c"), "is bound to claim \"b\"");
}

SIM_TEST(a_new_volume_is_named_after_its_node_and_claim)
{
    configure(sim, CLASS("fs = \"xfs\";") CLAIM(""));
    assert_steps(sim, "provision:node-db");

    const Spec *volume = volume_named(sim, "node-db")->spec;
    assert_int_equal(volume->size, GIB);
    assert_int_equal(volume->fs, FS_XFS);
    assert_int_equal(volume->origin, ORIGIN_PROVISIONED);
}

SIM_TEST(a_corrected_class_still_gives_the_plain_name)
{
    configure(sim, CLASS("gid = 1;") CLAIM("at = \"/srv/db\";"));
    fail_next(sim, STEP_PROVISION, FAULT_FAILED);
    configure(sim, CLASS("gid = 2;") CLAIM("at = \"/srv/db\";"));
    settle(sim);
    assert_string_equal(bound_to(sim, "db"), "node-db");
    assert_int_equal(volume_named(sim, "node-db")->spec->gid, 2);
}

SIM_TEST(a_released_volume_is_not_handed_on)
{
    apply(sim, CLASS("reclaim = \"retain\";") CLAIM(""));
    settle(sim);
    delete_object(sim, KIND_CLAIM, "db");
    apply(sim, CLAIM(""));
    apply(sim, "claims = ( { name = \"other\"; volume = \"node-db\"; } );");
    settle(sim);
    assert_contains(bound_to(sim, "db"), "node-db-");
    assert_says(why(sim, "other"), "berthctl release node-db");
}

SIM_TEST(a_recycled_volume_serves_the_next_claim)
{
    apply(sim, CLASS("reclaim = \"recycle\";") CLAIM("at = \"/srv/db\";"));
    settle(sim);

    g_autofree char *name = g_strdup(bound_to(sim, "db"));
    assert_contains(name, "node-db-");
    delete_object(sim, KIND_CLAIM, "db");
    settle(sim);
    assert_false(machine_disk(sim, volume_named(sim, name)->spec)->has_data);
    apply(sim, "claims = ( { name = \"next\"; class = \"k\"; at = \"/srv/db\"; } );");
    settle(sim);
    assert_string_equal(bound_to(sim, "next"), name);
    assert_non_null(machine_mount_at(sim, "/srv/db"));
}

SIM_TEST(a_renamed_claim_must_name_the_orphans_volume)
{
    configure(sim, CLASS("") CLAIM("at = \"/srv/db\";"));
    settle(sim);
    configure(sim, CLASS("") "claims = ( { name = \"new\"; class = \"k\"; at = \"/srv/db\"; } );");
    settle(sim);
    assert_says(why(sim, "new"), "add volume = \"node-db\"");
    configure(
        sim, CLASS("") "claims = ( { name = \"new\"; volume = \"node-db\"; at = \"/srv/db\"; } );");
    settle(sim);
    assert_string_equal(bound_to(sim, "new"), "node-db");
    assert_null(catalog_find(sim->world->catalog, KIND_CLAIM, "db"));
    assert_non_null(machine_mount_at(sim, "/srv/db"));
}

SIM_TEST(a_lost_claim_gets_no_fresh_volume)
{
    configure(sim, CLASS("") "volumes = (" FREE("v", "1G") ");" CLAIM(""));
    settle(sim);
    configure(sim, CLASS("") CLAIM(""));
    assert_steps(sim, "");
    assert_int_equal(claim_phase(sim->world, catalog_find(sim->world->catalog, KIND_CLAIM, "db")),
                     CLAIM_LOST);
}

SIM_TEST(a_class_gives_only_the_access_that_its_driver_allows)
{
    configure(sim, CLASS("") CLAIM("access = \"many-nodes\";"));
    assert_steps(sim, "");
    assert_says(why(sim, "db"), "does not allow access \"many-nodes\"");
}

SIM_TEST(any_host_name_gives_a_valid_name)
{
    g_free(sim->world->host_name);
    sim->world->host_name = g_strdup("(none)");
    configure(sim, CLASS("") CLAIM(""));
    assert_steps(sim, "provision:node_none_-db");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_smallest_free_volume_that_fits_is_taken),
        cmocka_unit_test(a_free_volume_that_would_pass_max_total_is_not_taken),
        cmocka_unit_test(a_copy_is_bound_at_once_when_its_source_takes_a_free_volume),
        cmocka_unit_test(a_pending_claim_says_why_and_binds_when_it_can),
        cmocka_unit_test(a_volume_has_one_claim_and_goes_first_to_one_that_names_it),
        cmocka_unit_test(a_new_volume_is_named_after_its_node_and_claim),
        cmocka_unit_test(a_corrected_class_still_gives_the_plain_name),
        cmocka_unit_test(a_released_volume_is_not_handed_on),
        cmocka_unit_test(a_recycled_volume_serves_the_next_claim),
        cmocka_unit_test(a_renamed_claim_must_name_the_orphans_volume),
        cmocka_unit_test(a_lost_claim_gets_no_fresh_volume),
        cmocka_unit_test(a_class_gives_only_the_access_that_its_driver_allows),
        cmocka_unit_test(any_host_name_gives_a_valid_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
