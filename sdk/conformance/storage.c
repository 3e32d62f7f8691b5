/* SPDX-License-Identifier: MIT */
/* The checks of the storage itself. Only what the suite provisioned is grown or deleted. */
#include "base/units.h"
#include "checks.h"
#include "content.h"
#include "model/schema.h"
#include "mount/device.h"
#include "steps.h"

#include <inttypes.h>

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
    return subject_call(subject, OP_PROVISION, error) && subject_adopt(subject, false, error) &&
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
    return get_number(subject_results(subject), BERTH_KEY_EXISTED) != 0 ||
           error_set(error, REASON_OTHER, "the second provision did not set " BERTH_KEY_EXISTED);
}

static bool device_has(const Subject *subject, uint64_t least, GError **error)
{
    g_auto(Device) device = DEVICE_CLOSED;

    if (subject_device(subject) == NULL)
        return true;
    if (!device_open(subject_device(subject), &device, error))
        return false;
    return device.size >= least ||
           error_set(error, REASON_OTHER,
                     "after expand and refresh_device, %s has %" PRIu64 " bytes, not %" PRIu64,
                     device.path, device.size, least);
}

static bool expand_to(Subject *subject, uint64_t asked, uint64_t least, GError **error)
{
    subject->spec->size = asked;
    return subject_call(subject, OP_EXPAND, error) && has_bytes(subject, OP_EXPAND, least, error) &&
           (!spec_has(subject->spec, TRAIT_ATTACHER) || subject_call(subject, OP_REFRESH, error)) &&
           device_has(subject, least, error);
}

bool check_expand(Subject *subject, GError **error)
{
    uint64_t small = subject->spec->size;
    uint64_t large = small + GROWTH;

    if (!subject->owned)
        return contract_skip(error, "only a class's volume is expanded");
    if (!subject_up(subject, error) ||
        (content_skip_reason(subject) == NULL && !content_write(subject, error)))
        return false;

    const uint64_t sizes[] = {large, large, small, large};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        if (!expand_to(subject, sizes[i], large, error))
            return false;
    }
    return (!subject->has_token || content_verify(subject, error)) &&
           content_erase(subject, error) && subject_down(subject, error);
}

static bool recycle_and_look(Subject *subject, GError **error)
{
    if (!subject_call(subject, OP_RECYCLE, error))
        return false;
    content_forget(subject);
    return steps_up(&subject, 1, LAYER_COUNT, error) && content_is_empty(subject, error) &&
           subject_down(subject, error);
}

bool check_recycle(Subject *subject, GError **error)
{
    if (!subject->owned && subject->spec->reclaim != RECLAIM_RECYCLE)
        return contract_skip(error, "the volume does not have reclaim = \"recycle\"");
    if (!subject_up(subject, error) ||
        (content_skip_reason(subject) == NULL && !content_write(subject, error)) ||
        !subject_down(subject, error) || !recycle_and_look(subject, error))
        return false;
    agent_stop(&subject->bench->agent);
    return recycle_and_look(subject, error);
}

/* Only the driver can tell whether storage is gone, so provision again and see if it existed. */
bool check_delete(Subject *subject, GError **error)
{
    if (!subject_delete(subject, error) || !subject_call(subject, OP_DELETE, error) ||
        !subject_call(subject, OP_PROVISION, error) || !subject_adopt(subject, true, error))
        return false;
    if (get_number(subject_results(subject), BERTH_KEY_EXISTED) != 0)
        return error_set(error, REASON_OTHER, "provision still finds the deleted volume");
    return subject_delete(subject, error);
}
