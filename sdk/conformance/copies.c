/* SPDX-License-Identifier: MIT */
#include "copies.h"

#include "base/each.h"
#include "content.h"
#include "model/schema.h"
#include "steps.h"

TestSnapshot *copies_name_snapshot(Subject *subject)
{
    TestSnapshot *snapshot = g_new0(TestSnapshot, 1);

    snapshot->id = g_uuid_string_random();
    snapshot->source = spec_to_json(subject->spec);
    g_ptr_array_add(subject->snapshots, snapshot);
    subject->snapshot = snapshot;
    return snapshot;
}

bool copies_estimate(Subject *subject, GError **error)
{
    if (!subject_call_if_supported(subject, OP_ESTIMATE_SNAPSHOT, error))
        return false;
    subject->snapshot->flags = (uint32_t)get_number(subject->answer, "estimate");
    return true;
}

bool copies_advance(Subject *subject, DriverOperation operation, GError **error)
{
    if (!subject_call(subject, operation, error))
        return false;
    replace_json(&subject->snapshot->facts, json_deep_copy(subject_results(subject)));
    return true;
}

bool copies_set_token(Subject *subject, bool present, GError **error)
{
    if (!subject_up(subject, error))
        return false;

    const char *skip_reason = content_skip_reason(subject);
    if (skip_reason != NULL)
        return subject_down(subject, error) && contract_skip(error, skip_reason);
    return (present ? content_write : content_erase)(subject, error) &&
           subject_down(subject, error);
}

TestSnapshot *copies_take(Subject *subject, bool with_token, GError **error)
{
    TestSnapshot *snapshot = copies_name_snapshot(subject);

    if (copies_estimate(subject, error) && copies_set_token(subject, with_token, error) &&
        copies_estimate(subject, error) && copies_advance(subject, OP_CREATE_SNAPSHOT, error) &&
        copies_advance(subject, OP_FINISH_SNAPSHOT, error))
        return snapshot;
    return NULL;
}

Subject *copies_name_clone(Subject *subject, bool temporary)
{
    g_autoptr(Spec) like = temporary ? spec_copy(subject->spec) : spec_ref(subject->class);

    if (temporary) {
        g_free(like->name);
        like->name = g_strdup_printf("berth-test-%08x%08x", g_random_int(), g_random_int());
    }

    Subject *clone = subject_new(subject->bench, like);
    if (temporary)
        clone->provision_spec = spec_ref(like);
    clone->provision_spec->size = subject->spec->size;
    g_free(clone->token);
    clone->token = g_strdup(subject->token);
    clone->history = subject->history;
    clone->keeps_owners = subject->keeps_owners;
    clone->keeps_links = subject->keeps_links;
    clone->snapshot = subject->snapshot;
    clone->temporary = temporary;
    g_ptr_array_add(subject->clones, clone);
    return clone;
}

bool copies_clone(Subject *clone, GError **error)
{
    return subject_call(clone, OP_CLONE_SNAPSHOT, error) && subject_adopt(clone, false, error);
}

bool copies_expect_token(Subject *subject, bool present, const char *what, GError **error)
{
    if (!subject_up(subject, error))
        return false;
    subject->has_token = content_shows_on(subject, subject);
    if (subject->has_token != present)
        return error_set(error, REASON_OTHER, "%s %s", what,
                         present ? "lacks data that it should have"
                                 : "has data that it should not");

    const char *loss = present ? content_find_lost_metadata(subject) : NULL;
    if (loss != NULL)
        return error_set(error, REASON_OTHER, "%s %s", what, loss);
    return subject_down(subject, error);
}

bool copies_expect_in_snapshot(Subject *subject, bool present, GError **error)
{
    if (!spec_has(subject->spec, TRAIT_CLONE))
        return true;

    Subject *clone = copies_name_clone(subject, true);
    return copies_clone(clone, error) &&
           copies_expect_token(clone, present, "a clone of the snapshot", error) &&
           subject_delete(clone, error);
}

bool copies_conclude(Subject *subject, GError **error)
{
    return copies_delete_all(subject, error) &&
           (spec_has(subject->spec, TRAIT_CLONE) ||
            contract_skip(error,
                          "the calls work, but only clone_snapshot could show what they did"));
}

bool copies_delete_all(Subject *subject, GError **error)
{
    FOR_EACH(Subject, clone, subject->clones) {
        if (!subject_clean_up(clone, error))
            return false;
    }
    g_ptr_array_set_size(subject->clones, 0);
    FOR_EACH(TestSnapshot, snapshot, subject->snapshots) {
        subject->snapshot = snapshot;
        if (!subject_call(subject, OP_DELETE_SNAPSHOT, error))
            return false;
    }
    subject->snapshot = NULL;
    g_ptr_array_set_size(subject->snapshots, 0);
    return true;
}
