/* SPDX-License-Identifier: MIT */
#include "fixture.h"

#include "config/files.h"

#include <string.h>

Sim *fixture_new(void)
{
    Sim *sim = sim_new(1);

    sim->trace = g_string_new(NULL);
    return sim;
}

char *problems_text(Problems *problems)
{
    g_autoptr(json_t) list = problems_to_json(problems, false);
    g_auto(GStrv) lines = json_to_strv(list);

    return g_strjoinv("\n", lines);
}

char *try_submit(Sim *sim, Owner owner, const char *text)
{
    g_autoptr(Manifest) manifest = manifest_new(owner);
    g_autoptr(Problems) problems = problems_new();

    config_add_text(manifest, "t.conf", text, strlen(text), problems);
    daemon_submit(sim, manifest, problems);
    return problems_text(problems);
}

char *try_delete(Sim *sim, Kind kind, const char *name)
{
    g_autoptr(Problems) problems = problems_new();

    daemon_delete(sim, kind, name, problems);
    return problems_text(problems);
}

static void assert_accepted(char *problems)
{
    assert_string_equal(problems, "");
    g_free(problems);
}

void configure(Sim *sim, const char *text)
{
    assert_accepted(try_submit(sim, OWNER_CONFIG, text));
}

void apply(Sim *sim, const char *text)
{
    assert_accepted(try_submit(sim, OWNER_API, text));
}

void delete_object(Sim *sim, Kind kind, const char *name)
{
    assert_accepted(try_delete(sim, kind, name));
}

void settle(Sim *sim)
{
    daemon_drain(sim);
    g_string_truncate(sim->trace, 0);
}

void assert_steps(Sim *sim, const char *expected)
{
    daemon_drain(sim);
    assert_string_equal(g_strchomp(sim->trace->str), expected);
    g_string_truncate(sim->trace, 0);
}

static void finish_first_call(Sim *sim, Fault fault)
{
    daemon_advance(sim, 0, fault);
    daemon_advance(sim, 0, fault);
}

void run_until(Sim *sim, StepKind kind)
{
    for (;;) {
        daemon_turn(sim);
        assert_true(sim->calls->len > 0);
        if (((const SimCall *)sim->calls->pdata[0])->step->kind == kind)
            break;
        finish_first_call(sim, FAULT_NONE);
    }
    g_string_truncate(sim->trace, 0);
}

void fail_next(Sim *sim, StepKind kind, Fault fault)
{
    run_until(sim, kind);
    finish_first_call(sim, fault);
}

Volume *volume_named(const Sim *sim, const char *name)
{
    Volume *volume = world_find_volume(sim->world, name);

    assert_non_null(volume);
    return volume;
}

Mount *mount_named(const Sim *sim, const char *key)
{
    Mount *mount = g_hash_table_lookup(sim->world->mounts, key);

    assert_non_null(mount);
    return mount;
}

const char *bound_to(const Sim *sim, const char *claim)
{
    const Spec *binding = catalog_binding_of(sim->world->catalog, claim);

    return binding != NULL ? binding->name : "";
}
