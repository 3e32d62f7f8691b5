/* SPDX-License-Identifier: MIT */
/* Snapshots in the catalog: their keys, their users, and the life that they belong to. */
#include "fixture.h"
#include "model/clone.h"
#include "model/schedule.h"
#include "model/snapshot.h"

#define COPY(keys) "claims = ( { name = \"copy\"; " keys " } );"
#define LOOK(keys) "workloads = (" WORKLOAD("look", keys) ");"
#define HOURLY "snapshots = { every = \"1h\"; keep = 2; };"

/* Enters a ready snapshot of the volume in the catalog. The planner is not told. */
static void take(Sim *sim, const char *source, const char *name)
{
    Catalog *catalog = sim->world->catalog;
    g_autoptr(Spec) snapshot =
        snapshot_new(source, name, clone_source(catalog, source), 1, sim->random);

    snapshot->as.snapshot.state = SNAPSHOT_READY;
    catalog_put(catalog, snapshot);
}

static void start_with_snapshot(Sim *sim)
{
    apply(sim, CLASS("") CLAIM(""));
    settle(sim);
    take(sim, "db", "x");
}

static const SnapshotSpec *find(const Sim *sim, const char *name)
{
    const Spec *spec = catalog_find(sim->world->catalog, KIND_SNAPSHOT, name);

    assert_non_null(spec);
    return as_snapshot(spec);
}

/* Deletes a claim with its snapshots, and returns the list of changes or else the problems. */
static char *delete_with_snapshots(Sim *sim, const char *claim)
{
    g_autoptr(Change) change = change_new(sim->world->catalog);
    g_autoptr(Problems) problems = problems_new();

    change->with_snapshots = true;
    change_delete(change, OWNER_API, KIND_CLAIM, claim, problems);
    validate_change(change, &(Surroundings){.dangling = SEVERITY_ERROR, .deleting = true},
                    problems);
    if (problems_fatal(problems) > 0) {
        change_undo(change);
        return problems_text(problems);
    }

    g_autoptr(GPtrArray) changes = change_list(change);
    GString *text = g_string_new(NULL);
    change_list_dump(changes, text);
    return g_string_free(text, false);
}

SIM_TEST(bad_keys_are_errors_that_name_the_way_out)
{
    static const char *const cases[][2] = {
        {COPY("snapshots = \"1h\";"), "snapshots must be a group"},
        {COPY("snapshots = { keep = 2; };"), "add every"},
        {COPY("snapshots = { every = \"10ms\"; keep = 2; };"), "at least \"1s\""},
        {COPY("snapshots = { every = \"1h\"; keep = 0; };"), "at least 1"},
        {COPY("snapshots = { every = \"1h\"; max_freeze = \"0s\"; };"), "more than 0"},
        {COPY("snapshots = { evry = \"1h\"; };"), "did you mean \"every\"?"},
        {COPY("from = \"srv/x\";"), "absolute path"},
        {COPY("from = \"db@\";"), "like \"db@monday\""},
        {COPY("from = \"db@y\";"), "did you mean \"db@x\"?"},
        {COPY("from = \"nothing\";"), "no claim or volume \"nothing\""},
        {COPY("from = \"copy\";"), "copy of itself"},
        {COPY("from = \"db@x\"; mode = \"block\";"), "has mode = \"filesystem\""},
        {COPY("from = \"db\"; volume = \"node-db\";"), "both from and volume"},
        {COPY("from = \"/srv/a\"; mode = \"block\";"), "a folder cannot"},
        {COPY("from = \"/srv/a\"; at = \"/srv/a\";"), "would hide from"},
        {COPY("from = \"/\";"), "overlaps Berth's folder"},
        {LOOK("snapshot = \"db\";"), "a snapshot's name"},
        {LOOK("snapshot = \"other@one\";"), "there is no snapshot"},
        {LOOK("snapshot = \"db@x\"; claim = \"db\";"), "both snapshot and claim"},
        {LOOK("snapshot = \"db@x\"; read_only = false;"), "is read-only"},
        {"snapshots = ( { name = \"db@y\"; } );", "unknown key \"snapshots\""},
    };

    start_with_snapshot(sim);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_says(try_submit(sim, OWNER_API, cases[i][0]), cases[i][1]);
    assert_says(try_submit(sim, OWNER_CLUSTER, COPY("class = \"k\"; " HOURLY)),
                "cluster has no snapshots");
}

SIM_TEST(a_source_that_is_absent_does_not_spoil_the_configuration)
{
    configure(sim, CLASS("") COPY("class = \"k\"; from = \"db@x\";") LOOK("snapshot = \"db@x\";"));
    assert_true(clone_is_pending(sim->world->catalog,
                                 catalog_find(sim->world->catalog, KIND_CLAIM, "copy")));
}

SIM_TEST(a_source_in_use_is_kept_from_deletion)
{
    start_with_snapshot(sim);
    apply(sim, LOOK("snapshot = \"db@x\";"));
    assert_says(try_delete(sim, KIND_SNAPSHOT, "db@x"), "used by workload \"look\"");
    assert_says(delete_with_snapshots(sim, "db"), "used by workload \"look\"");
    assert_int_equal(find(sim, "db@x")->state, SNAPSHOT_READY);

    apply(sim, COPY("from = \"db\";"));
    assert_says(try_delete(sim, KIND_CLAIM, "db"), "claim \"copy\", which is still to be copied");
}

SIM_TEST(from_counts_once)
{
    start_with_snapshot(sim);
    apply(sim, CLAIM("from = \"db@x\";"));
    apply(sim, CLAIM("from = \"gone@y\";"));
    delete_object(sim, KIND_SNAPSHOT, "db@x");
    assert_int_equal(find(sim, "db@x")->state, SNAPSHOT_DELETING);
    assert_says(try_submit(sim, OWNER_API, COPY("from = \"db@x\";")), "not ready, but deleting");
}

SIM_TEST(a_later_claim_of_the_name_does_not_take_a_snapshot_along)
{
    start_with_snapshot(sim);
    delete_object(sim, KIND_CLAIM, "db");
    settle(sim);
    apply(sim, CLAIM(""));
    settle(sim);
    take(sim, "db", "y");
    assert_says(delete_with_snapshots(sim, "db"),
                "\"name\":\"db@y\",\"action\":\"delete\",\"erases\":true");
    assert_int_equal(find(sim, "db@y")->state, SNAPSHOT_DELETING);
    assert_int_equal(find(sim, "db@x")->state, SNAPSHOT_READY);
}

SIM_TEST(a_declared_volume_keeps_its_snapshots_while_it_names_the_same_storage)
{
    configure(sim, "volumes = (" VOLUME("v", "disk", "/x", "") ");");
    take(sim, "v", "x");
    configure(sim, "");
    configure(sim, "volumes = (" VOLUME("v", "disk", "/x", "") ");");
    assert_string_equal(find(sim, "v@x")->volume, "v");
    configure(sim, "volumes = (" VOLUME("v", "disk", "/y", "") ");");
    assert_null(find(sim, "v@x")->volume);
}

SIM_TEST(a_rename_loses_no_snapshot)
{
    g_autoptr(Change) change = change_new(sim->world->catalog);

    start_with_snapshot(sim);
    apply(sim, COPY("class = \"k\";"));
    settle(sim);
    take(sim, "db", "free");
    take(sim, "copy", "x");
    snapshots_rename(change, "node-db", "db", "copy");
    snapshots_move(change, "node-db", "elsewhere");
    assert_null(catalog_find(sim->world->catalog, KIND_SNAPSHOT, "db@free"));
    assert_string_equal(find(sim, "copy@free")->volume, "elsewhere");
    assert_string_equal(find(sim, "copy@x")->volume, "node-copy");
    assert_string_equal(find(sim, "db@x")->source, "copy");
}

SIM_TEST(a_claims_schedule_comes_before_its_classes_and_an_orphan_has_none)
{
    const Catalog *catalog = sim->world->catalog;

    configure(sim, CLASS(HOURLY) CLAIM(""));
    settle(sim);
    assert_int_equal(schedule_of(catalog, catalog_volume_of(catalog, "db"))->keep, 2);
    assert_int_equal(schedule_of(catalog, catalog_volume_of(catalog, "db"))->max_freeze_ms, 10000);
    configure(sim, CLASS(HOURLY) CLAIM("snapshots = { every = \"1d\"; keep = 7; };"));
    assert_int_equal(schedule_of(catalog, catalog_volume_of(catalog, "db"))->keep, 7);
    configure(sim, CLASS(HOURLY));
    assert_null(schedule_of(catalog, catalog_volume_of(catalog, "db")));
}

SIM_TEST(only_in_the_files_may_a_bound_claim_change_its_class)
{
    configure(sim, CLASS("") CLAIM(""));
    apply(sim, COPY("class = \"k\";"));
    settle(sim);
    configure(sim, CLASS("") "claims = ( { name = \"db\"; class = \"default\"; } );");
    assert_string_equal(bound_to(sim, "db"), "node-db");
    assert_says(try_submit(sim, OWNER_API, COPY("class = \"default\";")),
                "`berthctl move copy --class default`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_keys_are_errors_that_name_the_way_out),
        cmocka_unit_test(a_source_that_is_absent_does_not_spoil_the_configuration),
        cmocka_unit_test(a_source_in_use_is_kept_from_deletion),
        cmocka_unit_test(from_counts_once),
        cmocka_unit_test(a_later_claim_of_the_name_does_not_take_a_snapshot_along),
        cmocka_unit_test(a_declared_volume_keeps_its_snapshots_while_it_names_the_same_storage),
        cmocka_unit_test(a_rename_loses_no_snapshot),
        cmocka_unit_test(a_claims_schedule_comes_before_its_classes_and_an_orphan_has_none),
        cmocka_unit_test(only_in_the_files_may_a_bound_claim_change_its_class),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
