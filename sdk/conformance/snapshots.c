/* SPDX-License-Identifier: MIT */
/* The checks of snapshots and aliases. Only what the suite provisioned is rolled back or deleted.
 */
#include "checks.h"
#include "copies.h"
#include "model/schema.h"
#include "steps.h"

/* A folder that was given no size has no limit, even if its driver could enforce one. */
static bool has_size(const Subject *subject)
{
    return spec_has(subject->spec, TRAIT_ENFORCES_SIZE) &&
           (subject->spec->size != 0 || !spec_has(subject->spec, TRAIT_MOUNTER));
}

/* Nothing is frozen here, so this snapshot's contents prove nothing, but the volume's do. */
static bool take_while_up(Subject *subject, GError **error)
{
    copies_name_snapshot(subject);
    return subject_up(subject, error) && copies_estimate(subject, error) &&
           copies_advance(subject, OP_CREATE_SNAPSHOT, error) &&
           copies_advance(subject, OP_FINISH_SNAPSHOT, error) &&
           copies_expect_token(subject, true, "the source", error);
}

/* A reinstalled machine may ask for any name, and must not be handed a snapshot. */
static bool is_no_volume(Subject *subject, GError **error)
{
    if (subject->class == NULL || !spec_has(subject->spec, TRAIT_DELETE))
        return true;

    Subject *namesake = copies_name_clone(subject, false);
    g_free(namesake->provision_spec->name);
    namesake->provision_spec->name = g_strdup(subject->snapshot->id);
    if (!subject_call(namesake, OP_PROVISION, error))
        return false;
    if (subject_existed(namesake))
        return error_set(error, REASON_OTHER, "provision takes the snapshot for a volume");
    return subject_adopt(namesake, false, error);
}

static bool can_be_cloned(Subject *subject)
{
    return copies_clone(copies_name_clone(subject, true), NULL);
}

bool check_create_snapshot(Subject *subject, GError **error)
{
    copies_name_snapshot(subject);
    if (!copies_estimate(subject, error))
        return false;
    if (spec_has(subject->spec, TRAIT_CLONE) && can_be_cloned(subject))
        return error_set(error, REASON_OTHER, "estimate_snapshot has taken the snapshot");

    TestSnapshot *snapshot = copies_take(subject, true, error);
    if (snapshot == NULL)
        return false;
    if (has_size(subject) && get_number(snapshot->facts, BERTH_KEY_BYTES) == 0)
        return error_set(error, REASON_OTHER, "the snapshot's results lack " BERTH_KEY_BYTES);
    if (!is_no_volume(subject, error) || !take_while_up(subject, error) ||
        !copies_set_token(subject, false, error))
        return false;
    subject->snapshot = snapshot;
    if (!copies_expect_in_snapshot(subject, true, error))
        return false;
    agent_stop(&subject->bench->agent);
    if (copies_advance(subject, OP_CREATE_SNAPSHOT, error) &&
        copies_advance(subject, OP_FINISH_SNAPSHOT, error) &&
        copies_expect_in_snapshot(subject, true, error))
        return copies_conclude(subject, error);
    g_prefix_error(error, "after it was taken a second time: ");
    return false;
}

static bool clone_twice(Subject *clone, GError **error)
{
    if (!copies_clone(clone, error))
        return false;

    g_autoptr(json_t) first = json_incref(json_object_get(clone->answer, "provisioned"));
    agent_stop(&clone->bench->agent);
    if (!subject_call(clone, OP_CLONE_SNAPSHOT, error))
        return false;
    if (!json_equal(first, json_object_get(clone->answer, "provisioned")))
        return error_set(error, REASON_OTHER, "the second clone_snapshot gave other params");
    return !subject_existed(clone) ||
           error_set(error, REASON_OTHER,
                     "clone_snapshot sets " BERTH_KEY_EXISTED " for its own clone");
}

static bool spares_other_storage(Subject *subject, GError **error)
{
    Subject *other = copies_name_clone(subject, false);

    other->history = (FormatHistory){0};
    if (!subject_call(other, OP_PROVISION, error) || !subject_adopt(other, false, error) ||
        !subject_call(other, OP_CLONE_SNAPSHOT, error))
        return false;
    if (!subject_existed(other))
        return error_set(error, REASON_OTHER,
                         "clone_snapshot does not set " BERTH_KEY_EXISTED
                         " for a name that is taken");
    return copies_expect_token(other, false, "a volume that had the clone's name", error);
}

/* The daemon repeats the call after a crash, by when the clone may have been written to. */
static bool keeps_later_writes(Subject *clone, GError **error)
{
    return subject_call(clone, OP_CLONE_SNAPSHOT, error) &&
           copies_expect_token(clone, false, "after a second clone_snapshot, the clone", error);
}

/* A failure that leaves a volume behind would have it adopted, empty, by the next attempt. */
static bool leaves_no_half(Subject *subject, GError **error)
{
    Subject *clone = copies_name_clone(subject, false);

    if (!subject_try(clone, OP_CLONE_SNAPSHOT, NULL, error))
        return false;
    if (subject_refusal(clone) == NULL)
        return subject_adopt(clone, true, error) &&
               error_set(error, REASON_OTHER, "clone_snapshot is done for a deleted snapshot");
    if (!subject_call(clone, OP_PROVISION, error) || !subject_adopt(clone, true, error))
        return false;
    return !subject_existed(clone) ||
           error_set(error, REASON_OTHER, "a clone_snapshot that failed has left a volume behind");
}

static bool clone_at_once(Subject *subject, GError **error)
{
    Subject *clones[] = {copies_name_clone(subject, true), copies_name_clone(subject, true)};
    bool done = subjects_call(clones, G_N_ELEMENTS(clones), OP_CLONE_SNAPSHOT, error);

    for (size_t i = 0; i < G_N_ELEMENTS(clones); i++) {
        if (json_object_get(clones[i]->answer, "provisioned") != NULL)
            done = subject_adopt(clones[i], false, done ? error : NULL) && done;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(clones); i++)
        done = done && copies_expect_token(clones[i], true, "a clone", error) &&
               subject_delete(clones[i], error);
    return done || error_prefix(error, "with two clones made at once: ");
}

bool check_clone_snapshot(Subject *subject, GError **error)
{
    if (copies_take(subject, true, error) == NULL)
        return false;

    Subject *written = copies_name_clone(subject, subject->class == NULL);
    Subject *kept = copies_name_clone(subject, subject->class == NULL);
    if (!clone_twice(written, error) || !copies_expect_token(written, true, "the clone", error) ||
        !copies_set_token(written, false, error) || !keeps_later_writes(written, error) ||
        !copies_expect_token(subject, true, "after a write to a clone, the source", error) ||
        !copies_clone(kept, error) ||
        !copies_expect_token(kept, true, "after a write to a clone, the next one", error) ||
        !subject_delete(written, error) || !clone_at_once(subject, error) ||
        !copies_expect_token(subject, true, "after a clone was deleted, the source", error) ||
        (subject->class != NULL && !spares_other_storage(subject, error)))
        return false;
    return subject_call(subject, OP_DELETE_SNAPSHOT, error) &&
           copies_expect_token(kept, true, "after its snapshot was deleted, the clone", error) &&
           (subject->class == NULL || leaves_no_half(subject, error)) &&
           copies_set_token(subject, false, error) && copies_delete_all(subject, error);
}

static bool roll_back_to(Subject *subject, TestSnapshot *snapshot, bool with_token, GError **error)
{
    subject->snapshot = snapshot;
    if (!subject_call(subject, OP_ROLL_BACK, error))
        return false;
    if (has_size(subject) && get_number(subject_results(subject), BERTH_KEY_BYTES) == 0)
        return error_set(error, REASON_OTHER, "roll_back's results lack " BERTH_KEY_BYTES);
    return copies_expect_token(subject, with_token, "after roll_back, the volume", error);
}

static bool roll_back_to_nothing(Subject *subject, GError **error)
{
    copies_name_snapshot(subject);
    if (!subject_try(subject, OP_ROLL_BACK, NULL, error))
        return false;
    if (subject_refusal(subject) == NULL)
        return error_set(error, REASON_OTHER,
                         "roll_back is done for a snapshot that was never taken");
    return copies_expect_token(subject, true, "the volume", error) ||
           error_prefix(error, "after a roll_back to a missing snapshot: ");
}

bool check_roll_back(Subject *subject, GError **error)
{
    if (!subject->owned)
        return contract_skip(error, "only a class's volume is rolled back");

    TestSnapshot *earlier = copies_take(subject, false, error);
    TestSnapshot *later = earlier != NULL ? copies_take(subject, true, error) : NULL;
    return later != NULL && roll_back_to(subject, earlier, false, error) &&
           roll_back_to(subject, later, true, error) && copies_set_token(subject, false, error) &&
           roll_back_to(subject, later, true, error) && roll_back_to_nothing(subject, error) &&
           roll_back_to(subject, earlier, false, error) && copies_delete_all(subject, error);
}

/* Only the driver can tell whether a snapshot is gone, so try to clone it. */
bool expect_snapshot_gone(Subject *subject, GError **error)
{
    if (!spec_has(subject->spec, TRAIT_CLONE))
        return true;

    Subject *clone = copies_name_clone(subject, true);
    g_autoptr(GError) refusal = NULL;
    if (copies_clone(clone, &refusal))
        return error_set(error, REASON_OTHER, "the deleted snapshot can still be cloned");
    if (subject_was_refused(clone, REASON_NOT_FOUND))
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&refusal),
                               "a deleted snapshot must give BERTH_FAILED | BERTH_NOT_FOUND: ");
    return false;
}

static bool outlives_source(Subject *subject, GError **error)
{
    FormatHistory history = subject->history;

    if (!subject->owned || !spec_has(subject->spec, TRAIT_DELETE))
        return copies_set_token(subject, false, error);
    if (!subject_delete(subject, error))
        return false;
    subject->history = history;
    if (!copies_expect_in_snapshot(subject, true, error)) {
        g_prefix_error(error, "after its source was deleted: ");
        return false;
    }
    subject->history = (FormatHistory){0};
    return subject_call(subject, OP_PROVISION, error) && subject_adopt(subject, false, error);
}

/* Takes and deletes a second snapshot, and returns to the first. */
static bool spares_others(Subject *subject, GError **error)
{
    TestSnapshot *first = subject->snapshot;

    if (copies_take(subject, true, error) == NULL ||
        !subject_call(subject, OP_DELETE_SNAPSHOT, error))
        return false;
    subject->snapshot = first;
    return (copies_expect_token(subject, true, "the source", error) &&
            copies_expect_in_snapshot(subject, true, error)) ||
           error_prefix(error, "after another snapshot was deleted: ");
}

bool check_delete_snapshot(Subject *subject, GError **error)
{
    copies_name_snapshot(subject);
    if (!subject_call(subject, OP_DELETE_SNAPSHOT, error)) {
        g_prefix_error(error, "for a snapshot that was never taken: ");
        return false;
    }
    if (copies_take(subject, true, error) == NULL || !spares_others(subject, error) ||
        !outlives_source(subject, error))
        return false;
    replace_json(&subject->snapshot->facts, NULL);
    agent_stop(&subject->bench->agent);
    return subject_call(subject, OP_DELETE_SNAPSHOT, error) &&
           expect_snapshot_gone(subject, error) && copies_conclude(subject, error);
}

/* Provisions the alias's name, and tells whether that gave the other volume's storage. */
static bool expect_alias(Subject *named, const Subject *other, bool expected, GError **error)
{
    if (!subject_call(named, OP_PROVISION, error))
        return false;

    const json_t *found = json_object_get(named->answer, "provisioned");
    g_autoptr(json_t) params = spec_params(other->spec);
    bool same = json_equal(json_object_get(found, "params"), params);
    if (!subject_existed(named))
        return error_set(error, REASON_OTHER, "provision under the alias makes a new volume");
    return same == expected || error_set(error, REASON_OTHER,
                                         expected ? "provision under the alias finds the old volume"
                                                  : "the alias outlasts its volume");
}

bool check_alias(Subject *subject, GError **error)
{
    Subject *moved = copies_name_clone(subject, false);

    moved->alias = subject->provision_spec->name;
    if (!subject_store(subject, error) || !subject_provision(moved, error))
        return false;
    for (unsigned times = 0; times < 2; times++) {
        if (!subject_call(moved, OP_SET_ALIAS, error) || !expect_alias(subject, moved, true, error))
            return false;
    }
    return subject_delete(moved, error) && expect_alias(subject, moved, false, error) &&
           (subject_retrieve(subject, error) ||
            error_prefix(error, "the volume that has the alias's name: ")) &&
           copies_delete_all(subject, error);
}
