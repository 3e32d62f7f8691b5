/* SPDX-License-Identifier: MIT */
/* Changes to the catalog: what is refused, who may change what, and what may be destroyed. */
#include "fixture.h"

#include "base/units.h"
#include "plan/explain.h"

#define FOLDER(keys) "volumes = (" VOLUME("site", "folder", "/data/site", keys) ");"
#define USER(keys) "workloads = (" WORKLOAD("w", keys) ");"
#define RECYCLED(path) "volumes = (" VOLUME("v", "disk", path, "reclaim = \"recycle\";") ");"

static void assert_refused(Sim *sim, const char *text, const char *message)
{
    assert_says(try_submit(sim, OWNER_CONFIG, text), message);
}

SIM_TEST(a_reference_to_nothing_is_an_error)
{
    assert_refused(sim, FOLDER("") "\n" USER("volume = \"stie\";"),
                   "t.conf:2: workload \"w\": mount \"m\": there is no volume \"stie\"; did you "
                   "mean \"site\"?");
    assert_refused(sim, FOLDER("") USER("claim = \"site\";"), "write volume = \"site\"");
    assert_refused(sim, CLAIM(""), "there is no class \"k\"");
}

SIM_TEST(a_refused_change_changes_nothing)
{
    configure(sim, FOLDER("at = \"/srv/a\";"));
    settle(sim);
    assert_refused(sim, CLASS("") USER("volume = \"other\";"), "there is no volume");
    assert_null(catalog_find(sim->world->catalog, KIND_CLASS, "k"));
    assert_non_null(catalog_find(sim->world->catalog, KIND_WORKLOAD, "volume:site"));
    assert_steps(sim, "");
}

SIM_TEST(names_paths_and_devices_are_not_shared)
{
    assert_refused(sim, FOLDER("") "claims = ( { name = \"site\"; } );", "share one set of names");
    assert_refused(sim, FOLDER("at = \"/srv/a\";") USER("volume = \"site\"; at = \"/srv/a/\";"),
                   "/srv/a is already the path of volume \"site\" (t.conf:1)");
    assert_refused(
        sim, "volumes = (" VOLUME("a", "disk", "/x", "") "," VOLUME("b", "disk", "/x", "") ");",
        "same device as volume \"a\"");
}

SIM_TEST(a_mount_hides_nothing_that_is_needed)
{
    assert_refused(sim, FOLDER("at = \"/\";"), "would hide /;");
    assert_refused(sim, FOLDER("at = \"/etc/\";"), "would hide /etc");
    assert_refused(sim, FOLDER("at = \"/var\";"), "would hide Berth's folder /var/lib/berth");
    assert_refused(sim, FOLDER("at = \"/run/berth/x\";"), "is within /run/berth");
    assert_refused(sim, FOLDER("at = \"/proc/x\";"), "is within /proc");
    assert_refused(sim, FOLDER("at = \"/data\";"), "would hide /data/site, which this mount");
    assert_refused(sim,
                   "volumes = (" VOLUME("a", "disk", "/srv/b/x", "at = \"/srv/a\";") "," VOLUME(
                       "b", "disk", "/srv/a/x", "at = \"/srv/b\";") ");",
                   "which this mount itself needs");
    configure(sim, FOLDER("at = \"/etcetera\";"));
}

SIM_TEST(a_device_has_no_sub_path)
{
#define DEVICE "volumes = (" VOLUME("v", "disk", "/x", "mode = \"block\";") ");"
    assert_refused(sim, DEVICE USER("volume = \"v\"; sub_path = \"a\";"), "needs a filesystem");
    configure(sim, DEVICE USER("volume = \"v\"; read_only = true;"));
}

SIM_TEST(only_its_owner_changes_an_object)
{
    configure(sim, FOLDER(""));
    assert_says(try_submit(sim, OWNER_API, FOLDER("")), "belongs to the config files");
    assert_says(try_delete(sim, KIND_VOLUME, "site"), "belongs to the config files");
    apply(sim, USER("volume = \"site\";"));
    assert_refused(sim, FOLDER("") USER("volume = \"site\";"), "belongs to the api");
    assert_refused(sim, "", "no volume \"site\" any more, but it is used by workload \"w\"");
    configure(sim, FOLDER(""));
    assert_non_null(catalog_find(sim->world->catalog, KIND_WORKLOAD, "w"));
}

SIM_TEST(a_refused_delete_names_each_user_once)
{
    apply(sim, FOLDER("") "workloads = ( { name = \"w\"; mounts = ( { name = \"a\"; volume = "
                          "\"site\"; }, { name = \"b\"; volume = \"site\"; } ); } );");

    g_autofree char *text = try_delete(sim, KIND_VOLUME, "site");
    assert_string_equal(text, "cannot delete volume \"site\": it is used by workload \"w\"");
    delete_object(sim, KIND_VOLUME, "absent");
}

SIM_TEST(a_claim_that_leaves_the_files_keeps_its_data)
{
    configure(sim, CLASS("") CLAIM("at = \"/srv/db\";"));
    settle(sim);
    configure(sim, CLASS(""));
    assert_steps(sim, "unpublish:node-db unstage:node-db close:node-db detach:node-db");
    assert_int_equal(claim_phase(sim->world, catalog_find(sim->world->catalog, KIND_CLAIM, "db")),
                     CLAIM_ORPHANED);
    assert_says(try_submit(sim, OWNER_API, CLAIM("")), "belongs to the config files");
    configure(sim, CLASS("") CLAIM("at = \"/srv/db\";"));
    assert_steps(sim, "attach:node-db open:node-db probe:node-db stage:node-db publish:node-db "
                      "publish:node-db");
}

SIM_TEST(protect_refuses_delete_even_for_an_orphan)
{
    configure(sim, CLASS("") CLAIM("protect = true;"));
    settle(sim);
    configure(sim, CLASS(""));
    assert_says(try_delete(sim, KIND_CLAIM, "db"), "it is protected");
    assert_says(try_delete(sim, KIND_VOLUME, "node-db"), "bound to claim \"db\"");
    configure(sim, CLASS("") CLAIM(""));
    configure(sim, CLASS(""));
    delete_object(sim, KIND_CLAIM, "db");
    assert_steps(sim, "delete:node-db");
}

SIM_TEST(a_bound_claim_and_its_volume_stay_together)
{
    configure(sim, CLASS("") CLAIM(""));
    settle(sim);
    assert_refused(sim, CLASS("") CLAIM("mode = \"block\";"), "its mode cannot change");
    assert_refused(sim, CLASS("") CLAIM("") USER("volume = \"node-db\";"),
                   "reached only through claim = \"db\"");
}

SIM_TEST(a_size_that_was_a_mistake_can_be_taken_back)
{
    configure(sim, CLASS("") CLAIM("size = \"1G\";"));
    settle(sim);
    configure(sim, CLASS("") CLAIM("size = \"2P\";"));
    fail_next(sim, STEP_EXPAND, FAULT_FAILED);
    configure(sim, CLASS("") CLAIM("size = \"2G\";"));
    assert_steps(sim, "expand:node-db");
    assert_int_equal(volume_named(sim, "node-db")->storage->size, 2 * GIB);
}

SIM_TEST(a_new_policy_destroys_nothing_that_was_retained)
{
    apply(sim, CLASS("reclaim = \"retain\";") CLAIM(""));
    settle(sim);
    delete_object(sim, KIND_CLAIM, "db");
    apply(sim, CLASS("reclaim = \"delete\";"));
    assert_steps(sim, "");
    assert_int_equal(volume_phase(volume_named(sim, "node-db")), VOLUME_RELEASED);
    delete_object(sim, KIND_VOLUME, "node-db");
    assert_steps(sim, "delete:node-db");
}

/* Declares the class again, with `tier` as a changeable param; NULL leaves it at its default. */
static void set_tier(Sim *sim, const char *tier)
{
    g_autoptr(Spec) class = spec_copy(catalog_find(sim->world->catalog, KIND_CLASS, "k"));
    g_autoptr(Change) change = change_new(sim->world->catalog);
    g_autoptr(Manifest) manifest = manifest_new(OWNER_API);
    g_autoptr(Problems) problems = problems_new();
    Draft *draft = g_new0(Draft, 1);
    g_autoptr(json_t) params = json_pack("{ss ss*}", "pool", "/pool", "tier", tier);

    spec_set_params(class, params);
    g_strfreev(as_class(class)->changeable);
    class->as.class.changeable = g_strsplit("tier", " ", -1);
    draft->spec = spec_ref(class);
    g_ptr_array_add(manifest->drafts, draft);
    change_merge(change, manifest, problems);
}

SIM_TEST(a_volume_follows_a_changeable_param_back_to_its_default)
{
    const Catalog *catalog = sim->world->catalog;

    apply(sim, CLASS("") CLAIM(""));
    settle(sim);
    set_tier(sim, "fast");
    assert_string_equal(param_text(catalog_volume_of(catalog, "db"), "tier"), "fast");
    set_tier(sim, NULL);
    assert_null(param_text(catalog_volume_of(catalog, "db"), "tier"));
}

static void leave_a_recycle_unfinished(Sim *sim)
{
    configure(sim, RECYCLED("/x"));
    apply(sim, "claims = ( { name = \"db\"; volume = \"v\"; } );");
    settle(sim);
    delete_object(sim, KIND_CLAIM, "db");
    fail_next(sim, STEP_RECYCLE, FAULT_FAILED);
}

SIM_TEST(a_volume_that_left_the_files_is_not_recycled_on_its_return)
{
    leave_a_recycle_unfinished(sim);
    configure(sim, "");
    configure(sim, RECYCLED("/x"));
    assert_steps(sim, "");
}

SIM_TEST(a_volume_that_named_other_storage_is_not_recycled)
{
    leave_a_recycle_unfinished(sim);
    configure(sim, RECYCLED("/y"));
    assert_steps(sim, "");
    assert_says(explain_volume(volume_named(sim, "v")), "nothing was emptied");
    configure(sim, RECYCLED("/x"));
    assert_steps(sim, "");
}

SIM_TEST(a_path_is_still_taken_when_its_orphan_moves_away)
{
    configure(sim, CLASS("") CLAIM("at = \"/srv/a\";"));
    settle(sim);
    configure(sim, CLASS("") FOLDER("at = \"/srv/a\";"));
    assert_refused(sim,
                   CLASS("") FOLDER("at = \"/srv/a\";") USER("volume = \"site\"; at = \"/srv/a\";")
                       CLAIM("at = \"/srv/b\";"),
                   "already the path");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reference_to_nothing_is_an_error),
        cmocka_unit_test(a_refused_change_changes_nothing),
        cmocka_unit_test(names_paths_and_devices_are_not_shared),
        cmocka_unit_test(a_mount_hides_nothing_that_is_needed),
        cmocka_unit_test(a_device_has_no_sub_path),
        cmocka_unit_test(only_its_owner_changes_an_object),
        cmocka_unit_test(a_refused_delete_names_each_user_once),
        cmocka_unit_test(a_claim_that_leaves_the_files_keeps_its_data),
        cmocka_unit_test(protect_refuses_delete_even_for_an_orphan),
        cmocka_unit_test(a_bound_claim_and_its_volume_stay_together),
        cmocka_unit_test(a_size_that_was_a_mistake_can_be_taken_back),
        cmocka_unit_test(a_new_policy_destroys_nothing_that_was_retained),
        cmocka_unit_test(a_volume_follows_a_changeable_param_back_to_its_default),
        cmocka_unit_test(a_volume_that_left_the_files_is_not_recycled_on_its_return),
        cmocka_unit_test(a_volume_that_named_other_storage_is_not_recycled),
        cmocka_unit_test(a_path_is_still_taken_when_its_orphan_moves_away),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
