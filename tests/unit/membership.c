/* SPDX-License-Identifier: MIT */
/* What a node may do with a cluster's volume, and what it proposes to the cluster. */
#include "fixture.h"

#include "config/files.h"
#include "plan/desired.h"
#include "plan/membership.h"
#include "plan/propose.h"

#define DISK "volumes = (" VOLUME("v", "disk", "/x", "") ");"

/* Adopts objects as if they had come from etcd. */
static void share(Sim *sim, const char *text)
{
    g_autoptr(Manifest) manifest = manifest_new(OWNER_CLUSTER);
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Change) change = change_new(sim->world->catalog);

    config_add_text(manifest, "t.conf", text, strlen(text), problems);
    FOR_EACH(const Draft, draft, manifest->drafts)
        drivers_describe(draft->spec);
    change_merge(change, manifest, problems);
    assert_int_equal(problems_fatal(problems), 0);
    desired_adopt(sim->world, change);
}

static StepKind next_step(const Sim *sim, const Volume *volume)
{
    return plan_next(volume, sim->now).kind;
}

/* Accepts the next proposal, and returns how many edits it had. */
static guint accept_proposal(Sim *sim)
{
    g_autoptr(Change) change = propose_change(sim->world, "fleet", 10);

    desired_adopt(sim->world, change);
    return change->edits->len;
}

SIM_TEST(a_volume_comes_up_only_with_a_permit_and_goes_down_when_that_is_lost)
{
    share(sim, DISK "workloads = ( { name = \"w\"; node = \"node\"; mounts = ( { name = \"m\"; "
                    "volume = \"v\"; } ); } );");

    Volume *volume = volume_named(sim, "v");
    assert_int_equal(next_step(sim, volume), STEP_NONE);
    membership_set_permit(sim->world, volume, PERMIT_GIVEN, false, NULL);
    assert_null(transition_begin(sim->world, volume, plan_next(volume, sim->now), sim->now));
    assert_int_equal(next_step(sim, volume), STEP_OPEN);
    membership_set_permit(sim->world, volume, PERMIT_LOST, false, "another node has it");
    assert_int_equal(next_step(sim, volume), STEP_DETACH);
    assert_null(transition_begin(sim->world, volume, plan_next(volume, sim->now), sim->now));
    assert_false(volume_is_up(volume));
    assert_int_equal(volume->cluster.permit, PERMIT_NONE);
}

SIM_TEST(a_format_does_not_wait_for_another_node)
{
    share(sim, DISK);

    Volume *volume = volume_named(sim, "v");
    operation_start(sim->world, volume, OPERATION_FORMAT);
    membership_set_permit(sim->world, volume, PERMIT_NONE, false, "another node has it");
    assert_int_equal(volume->operation, OPERATION_NONE);
    assert_string_equal(volume->operation_error, "another node has it");
}

SIM_TEST(only_a_new_grant_replaces_what_is_known_of_the_storage)
{
    g_autoptr(AttachmentRecord) record = record_new();

    share(sim, DISK);

    Volume *volume = volume_named(sim, "v");
    record->storage = json_pack("{sssi}", "format", "seen", "size", 5);
    assert_true(membership_adopt(sim->world, volume, record, &(NodeAttachment){.grant = 1}, false));
    put_number(record->storage, "size", 6);
    assert_true(membership_adopt(sim->world, volume, record, &(NodeAttachment){.grant = 1}, false));
    assert_int_equal(volume->storage->size, 5);
    assert_true(membership_adopt(sim->world, volume, record, &(NodeAttachment){.grant = 2}, false));
    assert_int_equal(volume->storage->size, 6);
    put_text(record->storage, "format", "nonsense");
    assert_false(
        membership_adopt(sim->world, volume, record, &(NodeAttachment){.grant = 3}, false));
}

SIM_TEST(a_provision_counts_once_the_cluster_has_it)
{
    share(sim, CLASS("") CLAIM(""));
    assert_int_equal(accept_proposal(sim), 2);

    Volume *volume = volume_named(sim, "fleet-db");
    assert_int_equal(membership_purpose(volume), PURPOSE_PROVISION);
    membership_set_permit(sim->world, volume, PERMIT_GIVEN, false, NULL);

    Step *step = transition_begin(sim->world, volume, plan_next(volume, sim->now), sim->now);
    drivers_perform(sim, step, FAULT_NONE);
    transition_finish(sim->world, step, sim->now);
    assert_true(volume_is_provisioning(volume));
    assert_int_equal(next_step(sim, volume), STEP_NONE);
    membership_set_ahead(volume, true);
    assert_int_equal(accept_proposal(sim), 0);
    membership_set_ahead(volume, false);
    assert_int_equal(accept_proposal(sim), 1);
    membership_review(sim->world, volume, false);
    assert_int_equal(membership_purpose(volume), PURPOSE_USE);
    assert_int_equal(volume->provision, STATE_NONE);
    assert_true(volume_may_advance(volume));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_volume_comes_up_only_with_a_permit_and_goes_down_when_that_is_lost),
        cmocka_unit_test(a_format_does_not_wait_for_another_node),
        cmocka_unit_test(only_a_new_grant_replaces_what_is_known_of_the_storage),
        cmocka_unit_test(a_provision_counts_once_the_cluster_has_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
