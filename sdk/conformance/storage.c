/* SPDX-License-Identifier: MIT */
/* The checks of the storage itself. Only what the suite provisioned is grown or deleted. */
#include "base/units.h"
#include "checks.h"
#include "content.h"
#include "model/schema.h"
#include "steps.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define GROWTH (16 * MIB)

/* Checks the size that the last call gave. A driver that enforces no size may give none. */
static bool has_bytes(const Subject *subject, DriverOperation operation, uint64_t least,
                      GError **error)
{
    uint64_t bytes = get_number(subject_results(subject), BERTH_KEY_BYTES);

    return bytes >= least || (bytes == 0 && !spec_has(subject->spec, TRAIT_ENFORCES_SIZE)) ||
           error_set(error, REASON_OTHER,
                     "%s gives " BERTH_KEY_BYTES " as %" PRIu64
                     ", but it must be at least %" PRIu64,
                     operation_name(operation), bytes, least);
}

bool check_provision(Subject *subject, GError **error)
{
    return subject_provision(subject, error) &&
           has_bytes(subject, OP_PROVISION, subject->provision_spec->size, error);
}

bool check_provision_twice(Subject *subject, GError **error)
{
    g_autoptr(json_t) first = spec_to_json(subject->spec);

    agent_stop(&subject->bench->agent);
    if (!subject_call(subject, OP_PROVISION, error))
        return false;
    if (!json_equal(first, json_object_get(subject->answer, "provisioned")))
        return error_set(error, REASON_OTHER, "the second provision gave other params");
    return subject_existed(subject) ||
           error_set(error, REASON_OTHER, "the second provision did not set " BERTH_KEY_EXISTED);
}

/* A reinstalled machine adopts its volumes this way, perhaps with another size in its files. */
bool check_provision_keeps(Subject *subject, GError **error)
{
    Spec *request = subject->provision_spec;
    uint64_t size = request->size;

    if (!subject_store(subject, error))
        return false;
    agent_stop(&subject->bench->agent);
    if (!subject_call(subject, OP_PROVISION, error))
        return false;
    request->size = size / 2;

    bool answered = subject_try(subject, OP_PROVISION, NULL, error);
    request->size = size;
    if (!answered)
        return false;

    g_autoptr(GError) loss = NULL;
    return subject_retrieve(subject, &loss) ||
           error_set(error, REASON_OTHER, "after a second provision: %s", loss->message);
}

static bool expand_to(Subject *subject, uint64_t asked, uint64_t least, GError **error)
{
    subject->spec->size = asked;
    return subject_call_if_supported(subject, OP_EXPAND, error) &&
           has_bytes(subject, OP_EXPAND, least, error) &&
           (!spec_has(subject->spec, TRAIT_ATTACHER) || subject_call(subject, OP_REFRESH, error)) &&
           (expect_device_size(subject, least, error) ||
            error_prefix(error, "after expand and refresh_device, "));
}

bool check_expand(Subject *subject, GError **error)
{
    uint64_t small = subject->spec->size;
    uint64_t large = small + GROWTH;

    if (!subject->owned)
        return contract_skip(error, "only a class's volume is expanded");
    if (!subject_up(subject, error) || !content_write_if_able(subject, error))
        return false;

    const uint64_t sizes[] = {large, large, small, large};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        if (!expand_to(subject, sizes[i], large, error)) {
            subject->spec->size = small;
            (void)content_erase(subject, NULL); /* the first error is the one to report */
            return false;
        }
    }
    subject->granted = MAX(subject->granted, large);
    /* The cache may still show what the storage has lost. */
    return content_verify(subject, error) &&
           (subject_keeps_data(subject) || content_erase(subject, error)) &&
           subject_down(subject, error) && subject_retrieve(subject, error);
}

static bool recycle_and_look(Subject *subject, GError **error)
{
    if (!subject_call(subject, OP_RECYCLE, error))
        return false;
    content_forget(subject);
    return steps_up(&subject, 1, LAYER_COUNT, error) && content_is_empty(subject, error) &&
           (!subject->owned || expect_device_size(subject, subject->provision_spec->size, error)) &&
           subject_down(subject, error);
}

bool check_recycle(Subject *subject, GError **error)
{
    if (!subject->owned && subject->spec->reclaim != RECLAIM_RECYCLE)
        return contract_skip(error, "the volume does not have reclaim = \"recycle\"");
    if (!subject_up(subject, error) || !content_litter(subject, error) ||
        !subject_down(subject, error) || !recycle_and_look(subject, error) ||
        !content_link_was_spared(subject, OP_RECYCLE, error))
        return false;
    agent_stop(&subject->bench->agent);
    return recycle_and_look(subject, error);
}

/* The volume is the suite's own, but the driver is told that an admin has declared it. */
bool check_unprovisioned(Subject *subject, GError **error)
{
    if (!subject_store(subject, error))
        return false;

    g_autoptr(Spec) original = subject_vary(subject);
    subject->spec->origin = ORIGIN_DECLARED;

    bool answered = subject_try(subject, OP_DELETE, NULL, error);
    spec_replace(&subject->spec, original);
    if (!answered || !subject_call(subject, OP_PROVISION, error) ||
        !subject_adopt(subject, true, error))
        return false;
    return (subject_existed(subject) && subject_retrieve(subject, NULL)) ||
           error_set(error, REASON_OTHER,
                     "delete_volume destroys a volume that lacks BERTH_VOLUME_PROVISIONED");
}

static bool sources_are_gone(const Spec *volume, GError **error)
{
    for (char **source = volume->sources; source != NULL && *source != NULL; source++) {
        if (strstr(*source, volume->name) != NULL && access(*source, F_OK) == 0)
            return error_set(error, REASON_OTHER, "delete_volume is done, but %s is still there",
                             *source);
    }
    return true;
}

/* A blank device shows nothing, and is spared a mkfs. */
static bool starts_afresh(Subject *subject, GError **error)
{
    if (!steps_up(&subject, 1, LAYER_COUNT, error))
        return false;

    bool blank =
        spec_uses_core_mounter(subject->spec) && content_is_blank_device(subject_device(subject));
    if (!blank && !content_mount(subject, error))
        return error_prefix(error, "the next volume of that name: ");
    if (!blank && content_shows_on(subject, subject))
        return error_set(error, REASON_OTHER, "the next volume of that name has the deleted data");
    return subject_down(subject, error);
}

/* Only the driver can tell whether storage is gone, so provision again and see if it existed. */
bool check_delete(Subject *subject, GError **error)
{
    if (!subject_up(subject, error) || !content_litter(subject, error) ||
        !subject_down(subject, error) || !subject_delete(subject, error) ||
        !content_link_was_spared(subject, OP_DELETE, error) ||
        !subject_call(subject, OP_DELETE, error))
        return false;

    g_autoptr(GError) remains = NULL;
    bool gone = sources_are_gone(subject->spec, &remains);
    if (!subject_call(subject, OP_PROVISION, error) || !subject_adopt(subject, true, error))
        return false;
    if (subject_existed(subject))
        return error_set(error, REASON_OTHER, "provision still finds the deleted volume");
    if (!gone)
        return error_set(error, REASON_OTHER, "%s", remains->message);
    return starts_afresh(subject, error) && subject_delete(subject, error);
}
