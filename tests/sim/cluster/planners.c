/* SPDX-License-Identifier: MIT */
/* The cluster's planners, one rule at a time. */
#include "../../unit/fixture.h"
#include "base/text.h"
#include "plan/controller.h"
#include "plan/member.h"

typedef struct Scene {
    AttachmentRecord *record;
    ControllerInput input;
    json_t *spec;
} Scene;

static int set_up(void **state)
{
    Scene *scene = g_new(Scene, 1);

    *scene = (Scene){
        .record = record_new(),
        .input = {g_hash_table_new(g_str_hash, g_str_equal),
                  g_hash_table_new(g_str_hash, g_str_equal), "c", .epoch = 1, .now = 1000},
        .spec = json_object(),
    };
    g_hash_table_add(scene->input.live, "a");
    g_hash_table_add(scene->input.live, "b");
    g_hash_table_add(scene->input.live, "c");
    *state = scene;
    return 0;
}

static int tear_down(void **state)
{
    Scene *scene = *state;

    record_free(scene->record);
    g_hash_table_unref(scene->input.live);
    g_hash_table_unref(scene->input.retired);
    json_decref(scene->spec);
    g_free(scene);
    return 0;
}

static bool commit(Scene *scene, AttachmentRecord *next)
{
    if (next == NULL)
        return false;
    next->revision = scene->record->revision + 1;
    record_free(scene->record);
    scene->record = next;
    return true;
}

static NodeAttachment *attachment_of(const Scene *scene, const char *id)
{
    return record_find(scene->record, id, "v");
}

static Need wanting(const Scene *scene, char *id)
{
    return (Need){.ask = {id, "v", id, .exclusive = true, .fences = true, .spec = scene->spec,
                          .wanted = true}};
}

static bool rule(Scene *scene)
{
    return commit(scene, controller_plan(scene->record, &scene->input).next);
}

static void rule_all(Scene *scene)
{
    for (unsigned round = 0; rule(scene); round++)
        assert_true(round < 10);
}

static void end_call(Scene *scene, const char *id, const char *error)
{
    assert_true(
        commit(scene, member_report_call(scene->record, "c",
                                         &(CallResult){attachment_of(scene, id), .error = error})));
}

static Need hold(Scene *scene, char *id)
{
    Need need = wanting(scene, id);

    commit(scene, member_plan(scene->record, &need));
    rule_all(scene);
    end_call(scene, id, NULL);
    rule_all(scene);
    assert_int_equal(member_permit(scene->record, &need), PERMIT_NONE);
    assert_true(commit(scene, member_plan(scene->record, &need)));
    assert_int_equal(member_permit(scene->record, &need), PERMIT_GIVEN);
    need.up = true;
    need.grant = attachment_of(scene, id)->grant;
    return need;
}

static void queue_up(Scene *scene, char *id)
{
    const Need need = wanting(scene, id);

    assert_true(commit(scene, member_plan(scene->record, &need)));
    rule_all(scene);
}

static void note_fence(Scene *scene, const char *id)
{
    replace_json(&scene->record->storage,
                 json_pack("{s{so}}", "memory", KEY_FENCED,
                           json_sprintf("%" G_GUINT64_FORMAT, attachment_of(scene, id)->grant)));
}

static void attached_is_withdrawn_before_a_detach_and_restored(void **state)
{
    Scene *scene = *state;
    Need need = hold(scene, "a");

    need.up = need.ask.wanted = false;
    commit(scene, member_plan(scene->record, &need));
    assert_true(rule(scene));
    assert_false(attachment_of(scene, "a")->reported);
    assert_int_equal(attachment_of(scene, "a")->state, STATE_DONE);
    assert_int_equal(attachment_of(scene, "a")->unwanted_since, 1000);
    queue_up(scene, "a");
    assert_true(attachment_of(scene, "a")->reported);
    assert_null(attachment_of(scene, "a")->caller);
    assert_true(attachment_of(scene, "a")->grant > need.grant);
}

static void a_failed_attach_keeps_rivals_out_and_backs_off(void **state)
{
    Scene *scene = *state;

    queue_up(scene, "a");
    end_call(scene, "a", "no");
    queue_up(scene, "b");
    assert_int_equal(attachment_of(scene, "b")->state, STATE_NONE);
    assert_int_equal(controller_plan(scene->record, &scene->input).wake_in, 500);
    scene->input.unchanged = 500;
    assert_true(rule(scene));
    assert_string_equal(attachment_of(scene, "a")->caller, "c");
}

static void a_node_that_is_gone_keeps_what_was_never_fenced(void **state)
{
    Scene *scene = *state;
    const Need need = hold(scene, "a");

    g_hash_table_remove(scene->input.live, "a");
    scene->input.now += 1000000;
    queue_up(scene, "b");
    assert_int_equal(member_permit(scene->record, &need), PERMIT_GIVEN);
    scene->input.force_after = 3000;
    assert_int_equal(controller_plan(scene->record, &scene->input).wake_in, 3000);
    scene->input.now += 3000;
    rule_all(scene);
    assert_int_equal(member_permit(scene->record, &need), PERMIT_LOST);
}

static void an_preempted_attachment_is_in_use_until_the_fence_is_recorded(void **state)
{
    Scene *scene = *state;
    const Need need = hold(scene, "a");

    note_fence(scene, "a");
    g_hash_table_remove(scene->input.live, "a");
    scene->input.grace = 1;
    queue_up(scene, "b");
    assert_false(attachment_of(scene, "a")->preempted);
    scene->input.grace = 0;
    rule_all(scene);
    assert_int_equal(member_permit(scene->record, &need), PERMIT_LOST);
    end_call(scene, "a", NULL);
    hold(scene, "b");
    assert_true(attachment_of(scene, "a")->in_use);
    note_fence(scene, "b");
    rule_all(scene);
    assert_null(attachment_of(scene, "a"));
}

static void a_node_that_is_gone_is_preempted_only_for_one_that_will_fence(void **state)
{
    Scene *scene = *state;
    const Need need = hold(scene, "a");
    Need reader = wanting(scene, "b");

    note_fence(scene, "a");
    g_hash_table_remove(scene->input.live, "a");
    rule_all(scene);
    assert_true(attachment_of(scene, "a")->wanted);
    reader.ask.fences = false;
    assert_true(commit(scene, member_plan(scene->record, &reader)));
    rule_all(scene);
    assert_int_equal(member_permit(scene->record, &need), PERMIT_GIVEN);
    assert_int_equal(attachment_of(scene, "b")->state, STATE_NONE);
}

static void an_erase_is_not_preempted(void **state)
{
    Scene *scene = *state;

    hold(scene, "a");
    note_fence(scene, "a");
    attachment_of(scene, "a")->purpose = PURPOSE_RECLAIM;
    g_hash_table_remove(scene->input.live, "a");
    queue_up(scene, "b");
    assert_false(attachment_of(scene, "a")->preempted);
    assert_int_equal(attachment_of(scene, "b")->state, STATE_NONE);
}

/* The write depends on the absence of only one node. */
static void a_write_takes_storage_from_one_node_at_most(void **state)
{
    static char *const ids[] = {"a", "b"};
    Scene *scene = *state;

    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        record_add(scene->record, &(NodeAttachment){.node = ids[i], .volume = "v", .id = ids[i]});
        attachment_of(scene, ids[i])->in_use = true;
        attachment_of(scene, ids[i])->unwanted_since = 1;
        g_hash_table_remove(scene->input.live, ids[i]);
        g_hash_table_add(scene->input.retired, ids[i]);
    }

    const ControllerDecision decision = controller_plan(scene->record, &scene->input);
    assert_string_equal(decision.absent->id, "a");
    assert_true(commit(scene, decision.next));
    assert_false(attachment_of(scene, "a")->in_use);
    assert_true(attachment_of(scene, "b")->in_use);
}

static void a_call_that_a_late_one_has_raced_is_made_again(void **state)
{
    Scene *scene = *state;

    queue_up(scene, "a");

    g_autoptr(AttachmentRecord) then = record_copy(scene->record);
    const CallResult late = {.attachment = then->attachments->pdata[0]};
    text_set(&attachment_of(scene, "a")->caller, "gone");
    g_hash_table_remove(scene->input.live, "a");
    rule_all(scene);
    assert_int_equal(attachment_of(scene, "a")->call, CALL_DETACH);
    assert_true(commit(scene, member_report_call(scene->record, "gone", &late)));
    assert_null(member_report_call(scene->record, "gone", &late));
    end_call(scene, "a", NULL);
    assert_int_equal(attachment_of(scene, "a")->state, STATE_UNCERTAIN);
    rule_all(scene);
    end_call(scene, "a", NULL);
    rule_all(scene);
    assert_null(attachment_of(scene, "a"));
}

static void only_a_write_that_ends_a_use_yields(void **state)
{
    Scene *scene = *state;
    Need need = hold(scene, "a");

    need.ask.wanted = false;

    g_autoptr(AttachmentRecord) leaving = member_plan(scene->record, &need);
    need.up = false;

    g_autoptr(AttachmentRecord) left = member_plan(scene->record, &need);
    assert_false(member_yields(scene->record, leaving, "a"));
    assert_true(member_yields(scene->record, left, "a"));
    assert_false(member_yields(scene->record, left, "b"));
}

static void a_grant_from_before_a_restore_is_given_up_for_a_larger_one(void **state)
{
    Scene *scene = *state;
    Need need = hold(scene, "a");

    need.base = scene->input.base = 1000;
    assert_int_equal(member_permit(scene->record, &need), PERMIT_GIVEN);
    need.up = false;
    assert_int_equal(member_permit(scene->record, &need), PERMIT_NONE);
    assert_true(commit(scene, member_plan(scene->record, &need)));
    assert_null(member_plan(scene->record, &need));
    rule_all(scene);
    end_call(scene, "a", NULL);
    rule_all(scene);
    assert_null(attachment_of(scene, "a"));
    assert_true(hold(scene, "a").grant > 1000);
}

static void what_a_node_learnt_under_a_void_grant_stays_out_of_the_record(void **state)
{
    Scene *scene = *state;
    Need need = hold(scene, "a");

    need.storage = scene->spec;
    need.up = false;
    assert_true(member_is_ahead(scene->record, &need));
    need.base = 1000;
    assert_false(member_is_ahead(scene->record, &need));
}

static void a_record_that_lacks_anything_is_not_read(void **state)
{
    static const char *const keys[] = {"node", "id", "volume", "purpose", "state", "call"};
    Scene *scene = *state;

    hold(scene, "a");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autoptr(json_t) value = record_to_json(scene->record);

        assert_true(commit(scene, record_from_json(value, 1)));
        assert_int_equal(
            json_object_del(json_array_get(json_object_get(value, "seats"), 0), keys[i]), 0);
        assert_null(record_from_json(value, 1));
    }
}

#define SCENE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(attached_is_withdrawn_before_a_detach_and_restored),
        SCENE(a_failed_attach_keeps_rivals_out_and_backs_off),
        SCENE(a_node_that_is_gone_keeps_what_was_never_fenced),
        SCENE(an_preempted_attachment_is_in_use_until_the_fence_is_recorded),
        SCENE(a_node_that_is_gone_is_preempted_only_for_one_that_will_fence),
        SCENE(an_erase_is_not_preempted),
        SCENE(a_write_takes_storage_from_one_node_at_most),
        SCENE(a_call_that_a_late_one_has_raced_is_made_again),
        SCENE(only_a_write_that_ends_a_use_yields),
        SCENE(a_grant_from_before_a_restore_is_given_up_for_a_larger_one),
        SCENE(what_a_node_learnt_under_a_void_grant_stays_out_of_the_record),
        SCENE(a_record_that_lacks_anything_is_not_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
