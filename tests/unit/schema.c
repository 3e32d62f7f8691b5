/* SPDX-License-Identifier: MIT */
/* Units, and the keys of single objects. */
#include "fixture.h"
#include "model/snapshot.h"

#include "base/units.h"
#include "config/files.h"

#include <string.h>

TEST(sizes_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {
        {"10GiB", 10 * GIB},  {"10 GiB", 10 * GIB}, {"10g", 10 * GIB},    {"10Gi", 10 * GIB},
        {"1.5G", 1536 * MIB}, {"2GB", 2000000000},  {"1kb", 1000},        {"4096", 4096},
        {"0.25t", 256 * GIB}, {" 64M ", 64 * MIB},  {"1024P", GIB * GIB},
    };
    static const char *const nonsense[] = {"",
                                           "G",
                                           "-1G",
                                           "1,5G",
                                           "1.G",
                                           "1.5",
                                           "10GiBs",
                                           "1G 2M",
                                           "1025P",
                                           "1024.5P",
                                           "99999999999999999999"};
    uint64_t bytes = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        assert_true(size_parse(sizes[i].text, &bytes, NULL));
        assert_int_equal(bytes, sizes[i].bytes);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(nonsense); i++)
        assert_false(size_parse(nonsense[i], &bytes, NULL));
    assert_says(size_format(1536 * MIB), "1.5GiB");
    assert_says(size_format(64 * MIB), "64MiB");
}

TEST(durations_need_a_unit_and_add_up)
{
    uint64_t milliseconds = 0;

    assert_true(duration_parse("1m 30.5s", &milliseconds, NULL));
    assert_int_equal(milliseconds, 90500);
    assert_false(duration_parse("30", &milliseconds, NULL));
    assert_false(duration_parse("", &milliseconds, NULL));
    assert_false(duration_parse("366d", &milliseconds, NULL));
    assert_says(duration_format(90000), "1m30s");
}

static char *problems_of(const char *text)
{
    g_autoptr(Manifest) manifest = manifest_new(OWNER_CONFIG);
    g_autoptr(Problems) problems = problems_new();

    config_add_text(manifest, "t.conf", text, strlen(text), problems);
    return problems_text(problems);
}

#define WITH(keys) problems_of("volumes = (" VOLUME("v", "disk", "/x", keys) ");")

TEST(an_error_has_its_file_line_and_suggestion)
{
    assert_says(problems_of("claims = (\n{ name = \"db\";\n/* a\nb */ siez = \"1G\"; } );"),
                "t.conf:4: claim \"db\": unknown key \"siez\"; did you mean \"size\"?");
    assert_says(problems_of("\r\nvolume = ( );"),
                "t.conf:2: unknown key \"volume\"; did you mean \"volumes\"?");
    assert_says(
        problems_of("workloads = ( { name = \"w\"; mounts = (\n\n{ name = \"m\"; } ); } );"),
        "t.conf:3: workload \"w\": mount \"m\": needs volume");
    assert_says(WITH("fs = \"etx4\";"), "did you mean \"ext4\"?");
    assert_says(WITH("server = \"nas\";"), "the driver's keys go in params");
}

TEST(every_error_is_reported_at_once)
{
    g_autofree char *text = WITH("gid = -1;\nprotect = \"true\";\nsize = 10;\nroot_mode = 750;");

    assert_contains(text, "t.conf:1: volume \"v\": gid must be from 0 to 4294967294");
    assert_contains(text, "t.conf:2: volume \"v\": protect must be true or false");
    assert_contains(text, "t.conf:3: volume \"v\": size is only 10 bytes");
    assert_contains(text, "t.conf:4: volume \"v\": root_mode must be octal digits");
}

TEST(names_paths_and_options_are_checked)
{
    assert_says(problems_of("claims = ( { name = \"a/b\"; } );"), "1 to 128 of");
    assert_says(problems_of("claims = ( { size = \"1G\"; } );"), "has no name");
    assert_says(problems_of("volumes = ( { name = \"v\"; } );"), "has no type");
    assert_says(problems_of("claims = { name = \"c\"; };"), "must be a list of groups");
    assert_says(WITH("at = \"/srv/a /\";"), "ends in a space");
    assert_says(WITH("at = \"srv\";"), "a path that starts with /");
    assert_says(WITH("at = \"/srv/../etc\";"), "must not have \"..\"");
    assert_says(WITH("at = \"/srv/a\\nb\";"), "control character");
    assert_says(WITH("mount_options = [ \"ro,noexec\" ];"), "give each option its own");
    assert_says(WITH("mount_options = [ \"bind\" ];"), "cannot have \"bind\"");
    assert_says(WITH("mount_options = [ \"ro\", \"rw\" ];"), "keep one");
    assert_says(
        problems_of("workloads = (" WORKLOAD("w", "volume = \"v\"; sub_path = \"../x\";") ");"),
        "must not have \"..\"");
}

SIM_TEST(the_journals_keys_are_not_for_users)
{
    assert_says(WITH("origin = \"provisioned\";"), "unknown key \"origin\"");
    assert_says(try_submit(sim, OWNER_API, "node = { name = \"n\"; };"),
                "belongs in the configuration");
}

SIM_TEST(other_spellings_give_the_same_object)
{
    configure(sim, "volumes = (" VOLUME("v", "disk", "/x",
                                        "fs = \"xfs\"; size = \"10GiB\"; at = \"/srv/a b\";") ");");
    const Spec *clean = catalog_find(sim->world->catalog, KIND_VOLUME, "v");

    configure(sim,
              "volumes = (" VOLUME("v", "disk", "/x",
                                   "fs = \"XFS\"; size = 10737418240; at = \"/srv//a b/\";") ");");
    assert_ptr_equal(catalog_find(sim->world->catalog, KIND_VOLUME, "v"), clean);
    assert_int_equal(clean->size, 10 * GIB);
}

SIM_TEST(every_key_survives_the_journal)
{
    configure(sim, "node = { name = \"n\"; }; docker = { socket = \"/s\"; }; drivers = ( { name = "
                   "\"d\"; isolate = true; "
                   "timeout = \"1.5s\"; settings = { a = 1; }; } );" CLASS(
                       "gid = 0; snapshots = { every = \"1h\"; keep = 2; };")
                       CLAIM("access = \"one-workload\"; root_mode = \"2750\"; protect "
                             "= true;") "workloads = ( { name = \"w\"; fs_group = 9; "
                                        "groups = [ 1, 2 ]; mounts = ( { name = "
                                        "\"m\"; claim = \"db\"; sub_path = \"a/b\"; "
                                        "read_only = true; } ); } );");
    settle(sim);

    g_autoptr(Spec) snapshot =
        snapshot_new("db", "x", catalog_volume_of(sim->world->catalog, "db"), 1, sim->random);
    catalog_put(sim->world->catalog, snapshot);
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        assert_int_equal(g_hash_table_size(catalog_all(sim->world->catalog, kind)), 1);
        FOR_EACH_VALUE(const Spec, spec, catalog_all(sim->world->catalog, kind)) {
            g_autoptr(Spec) copy = spec_copy(spec);
            g_autoptr(json_t) row = spec_to_json(spec);
            g_autoptr(Spec) loaded = spec_from_json(kind, row, NULL);

            assert_true(spec_equal(loaded, spec));
            assert_true(spec_equal(copy, spec));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_write_them),
        cmocka_unit_test(durations_need_a_unit_and_add_up),
        cmocka_unit_test(an_error_has_its_file_line_and_suggestion),
        cmocka_unit_test(every_error_is_reported_at_once),
        cmocka_unit_test(names_paths_and_options_are_checked),
        cmocka_unit_test(the_journals_keys_are_not_for_users),
        cmocka_unit_test(other_spellings_give_the_same_object),
        cmocka_unit_test(every_key_survives_the_journal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
