/* SPDX-License-Identifier: MIT */
#include "steps.h"

#include "content.h"
#include "copies.h"
#include "leftovers.h"
#include "model/schema.h"
#include "mount/device.h"
#include "mount/point.h"

#include <errno.h>

static bool confirm_device(Subject *subject, GError **error)
{
    const char *path = subject_device(subject);
    g_auto(Device) device = DEVICE_CLOSED;

    if (path == NULL)
        return spec_has(subject->spec, TRAIT_MOUNTER) ||
               error_set(error, REASON_OTHER, "open_device is done, but gave no " BERTH_KEY_DEVICE);
    if (!device_open(path, &device, error))
        return false;
    g_free(subject->device);
    subject->device = g_strdup(path);
    subject->sequence = device.sequence;
    return !spec_is_read_only(subject->spec) || device.read_only ||
           spec_has(subject->spec, TRAIT_MOUNTER) ||
           error_set(error, REASON_OTHER, "the volume is read-only, but %s is writable", path);
}

static bool confirm_files(const Subject *subject, GError **error)
{
    const char *path = subject_path(subject);
    unsigned mounts = 0;
    struct stat found;

    if ((subject->attributes & BERTH_MOUNTER_EXISTING_PATH) != 0) {
        if (path == NULL || path[0] != '/')
            return error_set(error, REASON_OTHER, "set_up is done, but gave no " BERTH_KEY_PATH);
        return stat(path, &found) == 0 || error_set_errno(error, errno, "set_up gave %s", path);
    }
    if (!leftovers_count_mounts(path, &mounts, error))
        return false;
    if (mounts == 0)
        return error_set(error, REASON_OTHER, "set_up is done, but nothing is mounted at %s", path);
    return mounts == 1 ||
           error_set(error, REASON_OTHER, "set_up has stacked %u mounts at %s", mounts, path);
}

bool subject_confirm_up(Subject *subject, GError **error)
{
    bool attaches = spec_has(subject->spec, TRAIT_ATTACHER);
    uint64_t sequence = subject->sequence;

    if (attaches &&
        (!subject_confirm_attached(subject, true, error) || !confirm_device(subject, error)))
        return false;
    if (subject->sequence != sequence ||
        (subject_device(subject) != NULL && !leftovers_has_device(subject)))
        return error_set(error, REASON_OTHER, "%s has been closed", subject->device);
    return (!spec_has(subject->spec, TRAIT_MOUNTER) || confirm_files(subject, error)) &&
           content_verify(subject, error);
}

/* One driver's volumes may differ in their layers: a raw device has no mounter. */
static bool call_layer(Subject *const *subjects, size_t count, Layer layer,
                       DriverOperation operation, GError **error)
{
    g_autoptr(GPtrArray) having = g_ptr_array_new();

    for (size_t i = 0; i < count; i++) {
        if (spec_has(subjects[i]->spec, layers[layer].needs))
            g_ptr_array_add(having, subjects[i]);
    }
    return having->len == 0 ||
           subjects_call((Subject *const *)having->pdata, having->len, operation, error);
}

bool steps_up(Subject *const *subjects, size_t count, Layer limit, GError **error)
{
    for (Layer layer = 0; layer < limit; layer++) {
        if (!call_layer(subjects, count, layer, layers[layer].up, error))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (!spec_has(subjects[i]->spec, layers[layer].needs))
                continue;
            if ((layer == LAYER_ATTACH && !subject_confirm_attached(subjects[i], true, error)) ||
                (layer == LAYER_OPEN && !confirm_device(subjects[i], error)) ||
                (layer == LAYER_STAGE && !confirm_files(subjects[i], error)))
                return false;
        }
    }
    return limit < LAYER_COUNT || subjects_call(subjects, count, OP_NOTIFY_UP, error);
}

/* The daemon closes no device under a mount, so neither does the suite. */
static bool confirm_unmounted(const Subject *subject, GError **error)
{
    unsigned mounts = 0;

    if (!leftovers_count_mounts(subject->target, &mounts, error))
        return false;
    if (mounts > 0)
        return error_set(error, REASON_OTHER, "tear_down is done, but %s is still mounted",
                         subject->target);
    point_remove(subject->target, 1);
    return true;
}

static bool step_down(Subject *const *subjects, size_t count, Layer layer, unsigned times,
                      GError **error)
{
    for (unsigned i = 0; i < times; i++) {
        if (!call_layer(subjects, count, layer, layers[layer].down, error))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (layer == LAYER_STAGE &&
            (!content_unmount(subjects[i], error) || !confirm_unmounted(subjects[i], error)))
            return false;
        replace_json(&subjects[i]->facts[layer], NULL);
        subjects[i]->touched = layer != LAYER_ATTACH;
    }
    return layer != LAYER_STAGE || subjects_call(subjects, count, OP_NOTIFY_DOWN, error);
}

bool steps_down(Subject *const *subjects, size_t count, unsigned times, GError **error)
{
    for (Layer above = LAYER_COUNT; above > 0; above--) {
        if (!step_down(subjects, count, above - 1, times, error))
            return false;
    }
    return true;
}

bool subject_up(Subject *subject, GError **error)
{
    return steps_up(&subject, 1, LAYER_COUNT, error) && content_mount(subject, error);
}

bool subject_down(Subject *subject, GError **error)
{
    return steps_down(&subject, 1, 1, error) && leftovers_absent(subject, error) &&
           (!spec_has(subject->spec, TRAIT_ATTACHER) ||
            subject_confirm_attached(subject, false, error));
}

bool subject_store(Subject *subject, GError **error)
{
    return subject_up(subject, error) &&
           (!subject_keeps_data(subject) || content_write_if_able(subject, error)) &&
           subject_down(subject, error);
}

bool subject_retrieve(Subject *subject, GError **error)
{
    return subject_up(subject, error) && content_verify(subject, error) &&
           content_erase(subject, error) && subject_down(subject, error);
}

bool subject_provision(Subject *subject, GError **error)
{
    return subject_call(subject, OP_PROVISION, error) && subject_adopt(subject, false, error);
}

bool subject_adopt(Subject *subject, bool again, GError **error)
{
    g_autoptr(Spec) volume =
        spec_from_json(KIND_VOLUME, json_object_get(subject->answer, "provisioned"), error);

    if (volume == NULL)
        return false;
    /* Storage that was there before is somebody's, and so is never written to or deleted. */
    if (!again && subject_existed(subject))
        return error_set(error, REASON_EXISTS,
                         "provision says that the new volume \"%s\" existed; it is left alone",
                         volume->name);
    spec_replace(&subject->spec, volume);
    subject->granted = MAX(volume->size, get_number(subject_results(subject), BERTH_KEY_BYTES));
    subject->owned = true;
    return true;
}

bool subject_delete(Subject *subject, GError **error)
{
    if (!subject->owned)
        return true;
    if (!subject_call(subject, OP_DELETE, error))
        return false;
    subject->owned = false;
    replace_json(&subject->memory, json_object());
    content_forget(subject);
    return true;
}

static bool clean_up_alone(Subject *subject, GError **error)
{
    /* If the driver is too broken to give the volume back, the token stays on it. */
    if (subject->has_token && !subject->owned && subject_up(subject, NULL))
        (void)content_erase(subject, NULL);
    if (subject->touched && !steps_down(&subject, 1, 1, NULL)) {
        agent_stop(&subject->bench->agent);
        leftovers_unmount(subject->bench, subject->target);
        subject->mounted = false;
        if (!steps_down(&subject, 1, 1, error))
            return false;
    }

    bool copies_gone = copies_delete_all(subject, error);
    return (!spec_has(subject->spec, TRAIT_DELETE) ||
            subject_delete(subject, copies_gone ? error : NULL)) &&
           copies_gone;
}

bool subject_clean_up(Subject *subject, GError **error)
{
    bool gone = subject->neighbour == NULL || clean_up_alone(subject->neighbour, error);

    subject->bench->crowded = false;
    return clean_up_alone(subject, gone ? error : NULL) && gone;
}
