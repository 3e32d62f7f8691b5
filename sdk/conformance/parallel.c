/* SPDX-License-Identifier: MIT */
/*
 * The check of concurrent calls. All volumes take each step at once: on threads, in processes or in
 * turn, as the driver asks.
 */
#include "base/each.h"
#include "checks.h"
#include "content.h"
#include "leftovers.h"
#include "steps.h"

enum { ROUNDS = 3 };

/* Provisioned volumes are adopted even if another failed, so that they get deleted. */
static bool provision_all(const GPtrArray *made, GError **error)
{
    bool done = subjects_call((Subject *const *)made->pdata, made->len, OP_PROVISION, error);

    FOR_EACH(Subject, subject, made) {
        if (json_object_get(subject->answer, "provisioned") != NULL)
            done = subject_adopt(subject, false, done ? error : NULL) && done;
    }
    return done;
}

static bool delete_all(const GPtrArray *made, GError **error)
{
    if (!subjects_call((Subject *const *)made->pdata, made->len, OP_DELETE, error))
        return false;
    FOR_EACH(Subject, subject, made)
        subject->owned = false;
    return true;
}

/* A provisioned volume must not share its storage. Two declared volumes may name the same files. */
static bool check_distinct_storage(Subject *subject, Subject *const *subjects, size_t count,
                                   GError **error)
{
    if (content_skip_reason(subject) != NULL)
        return true;
    if (!content_write(subject, error))
        return false;
    for (size_t i = 0; i < count && subject->owned; i++) {
        if (subjects[i] != subject && content_shows_on(subject, subjects[i]))
            return error_set(error, REASON_OTHER, "volumes \"%s\" and \"%s\" are the same storage",
                             subject->spec->name, subjects[i]->spec->name);
    }
    return content_erase(subject, error);
}

/* Volumes may share a session or a server's mount, which must last until the last one goes. */
static bool leaves_others_up(Subject *const *subjects, size_t count, GError **error)
{
    if (!steps_down(subjects, 1, 1, error))
        return false;
    for (size_t i = 1; i < count; i++) {
        if (!subject_confirm_up(subjects[i], error))
            return error_prefix(error, "the teardown of \"%s\" has harmed \"%s\": ",
                                subjects[0]->spec->name, subjects[i]->spec->name);
    }
    return true;
}

static bool run_round(Subject *const *subjects, size_t count, bool first, GError **error)
{
    if (!steps_up(subjects, count, LAYER_COUNT, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!content_mount(subjects[i], error))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!check_distinct_storage(subjects[i], subjects, count, error))
            return false;
    }
    if (!subjects_call(subjects, count, OP_MEASURE, error) ||
        (first && !leaves_others_up(subjects, count, error)) ||
        !steps_down(subjects, count, 1, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!leftovers_absent(subjects[i], error))
            return false;
    }
    return true;
}

bool check_parallel(Subject *const *subjects, size_t count, GError **error)
{
    g_autoptr(GPtrArray) made = g_ptr_array_new();

    if (count < 2)
        return contract_skip(error, "it takes a second volume, or a class whose driver can delete");
    for (size_t i = 0; i < count; i++) {
        if (subjects[i]->class != NULL)
            g_ptr_array_add(made, subjects[i]);
    }
    if (made->len > 0 && !provision_all(made, error))
        return false;
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (!run_round(subjects, count, round == 0, error))
            return false;
    }
    return made->len == 0 || delete_all(made, error);
}
