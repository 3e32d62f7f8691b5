/* SPDX-License-Identifier: MIT */
/*
 * The check of storage that has gone. A driver that made it anew would hand the workload an empty
 * volume, and hide the loss.
 */
#include "base/text.h"
#include "checks.h"
#include "content.h"
#include "mount/fd.h"
#include "mount/tree.h"
#include "steps.h"

#include <string.h>

/* Sets `refused` to the operation that was; DRIVER_OPERATION_COUNT if all were done. */
static bool try_up(Subject *subject, DriverOperation *refused, GError **error)
{
    *refused = DRIVER_OPERATION_COUNT;
    for (Layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (!spec_has(subject->spec, layers[layer].needs))
            continue;
        if (!subject_try(subject, layers[layer].up, NULL, error))
            return false;
        if (subject_refusal(subject) != NULL) {
            *refused = layers[layer].up;
            break;
        }
    }
    return true;
}

/* Berth itself finds that an existing path or a device that it is given is not there. */
static bool gave_nothing(const Subject *subject)
{
    const char *given =
        spec_has(subject->spec, TRAIT_MOUNTER) ? subject_path(subject) : subject_device(subject);

    return given == NULL || access(given, F_OK) < 0;
}

static bool expect_refusal(Subject *subject, GError **error)
{
    g_autoptr(GTimer) timer = g_timer_new();
    DriverOperation refused = OP_ATTACH;

    if (!try_up(subject, &refused, error))
        return false;
    if (refused == DRIVER_OPERATION_COUNT && !gave_nothing(subject))
        return error_set(error, REASON_OTHER, "%s is done for a volume whose storage is gone",
                         spec_has(subject->spec, TRAIT_MOUNTER) ? "set_up" : "open_device");
    /* A driver that has waited for the device until its deadline cannot know. */
    if (refused == OP_OPEN && get_number(subject->answer, "reason") != REASON_NOT_FOUND &&
        g_timer_elapsed(timer, NULL) * 1000 <
            (double)MIN(subject->bench->agent.limit_ms, SHORT_CALL_MS))
        return error_set(error, REASON_OTHER,
                         "for storage that is gone, open_device must give BERTH_NOT_FOUND: %s",
                         subject_refusal(subject));
    return subject_down(subject, error) || error_prefix(error, "for storage that is gone: ");
}

static bool lose_provisioned(Subject *subject, GError **error)
{
    static const DriverOperation others[] = {OP_EXPAND, OP_RECYCLE, OP_MODIFY};

    if (!subject_up(subject, error) || !subject_down(subject, error))
        return false;

    /* The subject stays owned, with its memory, as the daemon would not know of the loss. */
    g_autoptr(json_t) memory = json_deep_copy(subject->memory);
    if (!subject_call(subject, OP_DELETE, error))
        return false;
    replace_json(&subject->memory, json_incref(memory));
    content_forget(subject);
    if (!expect_refusal(subject, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        if (spec_has(subject->spec, driver_operation(others[i])->trait) &&
            !subject_try(subject, others[i], NULL, error))
            return false;
    }
    replace_json(&subject->memory, json_object());
    if (!subject_call(subject, OP_PROVISION, error) || !subject_adopt(subject, true, error))
        return false;
    return !subject_existed(subject) ||
           error_set(error, REASON_OTHER,
                     "a set-up, expand, recycle or modify has made the missing storage anew");
}

const char *missing_source_param(const Subject *subject)
{
    char *const *sources = subject->spec->sources;
    g_autoptr(json_t) params = spec_params(subject->spec);
    const char *key = NULL;
    const json_t *value = NULL;

    if (sources == NULL || sources[0] == NULL || sources[1] != NULL)
        return NULL;
    json_object_foreach(params, key, value) {
        if (g_strcmp0(json_string_value(value), sources[0]) == 0)
            return g_intern_string(key);
    }
    return NULL;
}

/* A declared volume's storage is not the suite's to remove, so this one's source is in `folder`. */
static Subject *make_double(Subject *subject, const char *folder)
{
    g_autoptr(Spec) like = spec_copy(subject->spec);
    g_autoptr(json_t) params = spec_params(like);
    g_autofree char *source = g_build_filename(folder, subject->token, NULL);

    text_set(&like->name, subject->token);
    text_set(&like->storage, source);
    text_set(&like->sources[0], source);
    put_text(params, missing_source_param(subject), source);
    spec_set_params(like, params);
    subject_free(subject->neighbour);
    subject->neighbour = subject_new(subject->bench, like);
    return subject->neighbour;
}

/* As with host-path's kind = "directory-or-create", a new one may be what the admin wants. */
static bool asks_for_creation(const Subject *subject)
{
    g_autoptr(json_t) others = spec_params(subject->spec);

    put_json(others, missing_source_param(subject), NULL);

    g_autofree char *text = json_to_text(others);
    return strstr(text, "create") != NULL;
}

/* A driver may make the source at its first use, but not a second time. */
static bool lose_source(Subject *subject, GError **error)
{
    g_autofree char *folder = g_build_filename(subject->bench->scratch, "sources", NULL);
    g_auto(Fd) parent =
        g_mkdir_with_parents(folder, 0700) == 0 ? open(folder, O_DIRECTORY | O_CLOEXEC) : -1;
    Watch watch = {.deadline = g_get_monotonic_time() + G_TIME_SPAN_HOUR};
    Subject *twin = make_double(subject, folder);
    DriverOperation refused = OP_ATTACH;

    if (parent < 0)
        return error_set_errno(error, errno, "cannot make %s", folder);
    if (!try_up(twin, &refused, error) || !subject_down(twin, error))
        return false;
    return refused != DRIVER_OPERATION_COUNT ||
           (tree_remove(parent, subject->token, &watch, error) && expect_refusal(twin, error));
}

bool check_missing(Subject *subject, GError **error)
{
    if (subject->class == NULL && asks_for_creation(subject))
        return contract_skip(error, "its params ask for it to be created");
    return subject->class != NULL ? lose_provisioned(subject, error) : lose_source(subject, error);
}
