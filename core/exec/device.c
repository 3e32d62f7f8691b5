/* SPDX-License-Identifier: MIT */
/* The steps on a volume's block device: open, probe, format, identify, grow and close. */
#include "exec/job.h"

#include "base/units.h"
#include "exec/encryption.h"
#include "exec/read-only.h"
#include "exec/reservation.h"
#include "mount/filesystem.h"
#include "mount/holders.h"
#include "mount/identity.h"
#include "mount/mkfs.h"
#include "mount/point.h"
#include "plan/attachment.h"

enum { RELEASE_TRIES = 8 };

static bool open_same(const char *path, uint64_t sequence, Device *device, GError **error)
{
    return device_open(path, device, error) &&
           (device->sequence == sequence ||
            error_set(error, REASON_OTHER, "%s is no longer the volume's device", path));
}

static bool open_storage(json_t *facts, const Spec *spec, Device *device, GError **error)
{
    const char *path = get_text(facts, BERTH_KEY_DEVICE);

    if (path == NULL)
        return error_set(error, REASON_OTHER, "the %s driver gave no device", spec->served_by);
    return open_same(path, get_number(facts, KEY_DISK_SEQUENCE), device, error);
}

bool device_open_known(json_t *facts, const Spec *spec, Device *device, GError **error)
{
    const char *path = get_text(facts, KEY_UNLOCKED);

    if (spec->encryption == NULL)
        return open_storage(facts, spec, device, error);
    if (path == NULL)
        return error_set(error, REASON_OTHER, "it is not unlocked");
    return open_same(path, get_number(facts, KEY_UNLOCKED_SEQUENCE), device, error);
}

bool job_open_storage(const Job *job, Device *device, GError **error)
{
    return open_storage(job->step->facts, job->step->spec, device, error);
}

bool job_open_device(const Job *job, Device *device, GError **error)
{
    return device_open_known(job->step->facts, job->step->spec, device, error);
}

/*
 * Fences other nodes off the storage. A driver that cannot fence is accepted only if the storage
 * has never been fenced: after that, a node that lost the volume may still be running.
 */
static bool fence(Job *job, GError **error)
{
    Step *step = job->step;
    StepResult *result = &step->result;
    g_autoptr(json_t) opened = g_steal_pointer(&result->facts);
    g_autoptr(GError) failure = NULL;

    put_all(step->facts, opened);
    bool fenced = job_call(job, OP_FENCE, NULL, &failure);
    replace_json(&result->facts, g_steal_pointer(&opened));
    if (fenced) {
        result->memory = result->memory != NULL ? result->memory : json_object();
        put_json(result->memory, KEY_FENCED,
                 json_sprintf("%" G_GUINT64_FORMAT, get_number(step->facts, BERTH_KEY_GRANT)));
        return true;
    }
    if (error_reason(failure) == REASON_UNSUPPORTED && get_text(step->memory, KEY_FENCED) == NULL)
        return true;
    result->outcome = OUTCOME_UNCERTAIN;
    result->must_close = true;
    return error_set(error, error_reason(failure), "cannot fence: %s", failure->message);
}

bool step_open(Job *job, GError **error)
{
    StepResult *result = &job->step->result;
    g_auto(Device) device = DEVICE_CLOSED;

    if (!job_call(job, OP_OPEN, NULL, error) ||
        (get_flag(job->step->facts, KEY_FENCES) && !fence(job, error)))
        return false;

    const char *path = get_text(result->facts, BERTH_KEY_DEVICE);
    result->outcome = OUTCOME_UNCERTAIN;
    if (path == NULL)
        return true;
    if (!device_open(path, &device, error))
        return false;
    if (!reserve_device(job->step->spec, &device, error)) {
        result->must_close = true;
        return false;
    }
    put_number(result->facts, KEY_DISK_SEQUENCE, device.sequence);
    return true;
}

static bool probe_and_judge(Job *job, const Device *device, GError **error)
{
    Step *step = job->step;
    StepResult *result = &step->result;

    if (!device_probe(device, &result->contents, error))
        return false;
    result->verdict = format_judge(step->spec, &step->history, &result->contents,
                                   get_text(step->facts, BERTH_KEY_IDENTITY), error);
    return result->verdict != VERDICT_NONE;
}

/* If an earlier mkfs or fsck still holds the lock, the volume stays open for a retry. */
static bool open_locked(Job *job, Device *device, GError **error)
{
    if (!job_open_device(job, device, error))
        return false;
    if (device_lock(device, error))
        return true;
    job->step->result.outcome = OUTCOME_TRY_AGAIN;
    return false;
}

bool step_probe(Job *job, GError **error)
{
    g_auto(Device) device = DEVICE_CLOSED;

    return open_locked(job, &device, error) && probe_and_judge(job, &device, error);
}

/* Storage that was adopted has neither its source's UUID nor the new one, and is left alone. */
bool step_identify(Job *job, GError **error)
{
    Step *step = job->step;
    Contents *contents = &step->result.contents;
    const char *inherited = step->history.uuid;
    FilesystemType type;
    g_auto(Device) device = DEVICE_CLOSED;

    if (!open_locked(job, &device, error) || !device_probe(&device, contents, error))
        return false;
    if (!contents->is_filesystem)
        return true;
    if (!filesystem_find(step->spec->fs, &device, &type, error))
        return false;
    if (strcmp(contents->type, type.name) != 0 || !identity_can_change(type.fs) ||
        (inherited[0] != '\0' && strcmp(contents->uuid, inherited) != 0))
        return true;
    step->result.outcome = OUTCOME_UNCERTAIN;
    if (!filesystem_grow_unmounted(type.fs, &device, &job->watch, error) ||
        !identity_set(type.fs, &device, step->uuid, &job->watch, error))
        return false;
    g_strlcpy(contents->uuid, step->uuid, sizeof contents->uuid);
    return true;
}

bool job_refuse_if_held(const Job *job, const Device *device, bool always_scan, GError **error)
{
    /* An unmounted filesystem lets go of its device a moment later. */
    int code = device_try_claim(device);
    for (unsigned tries = 0; code == EBUSY && tries < RELEASE_TRIES; tries++) {
        g_usleep(500UL << tries);
        code = device_try_claim(device);
    }
    if (code != 0 && code != EBUSY)
        return error_set_errno(error, code, "cannot tell whether %s is in use", device->path);

    bool claimed = code == EBUSY;
    g_autofree char *holders = NULL;
    if (claimed)
        holders = holders_of_device(device->path, NULL, &job->watch);
    else if (always_scan)
        holders = holders_of_device_lasting(device->path, &job->watch);
    if (holders == NULL && !claimed)
        return true;
    return error_set(error, REASON_IN_USE, "%s is still in use, held by %s", device->path,
                     holders != NULL ? holders : "the kernel");
}

static bool write_filesystem(Job *job, const Device *device, GError **error)
{
    Step *step = job->step;
    /* The driver's word that the device is all zeroes holds only until the first write to it. */
    bool zeroed = get_number(step->facts, BERTH_KEY_ZEROED) != 0 && !step->forced &&
                  step->history.state == FORMAT_UNSEEN && step->spec->encryption == NULL;

    step->result.contents.size = job_storage_size(job, device);
    step->result.outcome = OUTCOME_UNCERTAIN;
    if ((step->forced || step->history.state == FORMAT_BEGUN) && !device_blank(device, error))
        return false;
    if (filesystem_make(step->spec->fs, device, step->uuid, zeroed, &job->watch, error))
        return true;
    /* If the device can be blanked again, the next try is an ordinary format of a blank device. */
    if (device_blank(device, NULL))
        step->result.outcome = OUTCOME_FAILED;
    return false;
}

bool step_format(Job *job, GError **error)
{
    Step *step = job->step;
    StepResult *result = &step->result;
    g_auto(Device) device = DEVICE_CLOSED;

    /* Check again that the device is blank, now under the lock and right before the first write. */
    if (!open_locked(job, &device, error) ||
        !job_refuse_if_held(job, &device, step->forced, error) ||
        (!step->forced && !probe_and_judge(job, &device, error)))
        return false;
    if (!step->forced && result->verdict != VERDICT_FORMAT)
        return error_set(error, REASON_EXISTS, "a filesystem has just appeared on the device");
    if (!filesystem_fits(step->spec->fs, device.size, error) ||
        (!step->forced && !refuse_if_declared_raw(step, &device, error)))
        return false;
    if (write_filesystem(job, &device, error))
        return true;
    if (step->forced)
        g_prefix_error(error, FORMAT_LOSS);
    return false;
}

bool step_grow(Job *job, GError **error)
{
    Step *step = job->step;
    g_auto(Device) device = DEVICE_CLOSED;

    if (!job_call(job, OP_REFRESH, NULL, error))
        return false;
    step->result.size = step->size;
    if (get_text(step->facts, BERTH_KEY_DEVICE) == NULL)
        return true;
    if ((step->spec->encryption != NULL && !job_resize_mapping(job, error)) ||
        !job_open_device(job, &device, error))
        return false;

    uint64_t size = job_storage_size(job, &device);
    if (size < step->size) {
        g_autofree char *actual = size_format(size);
        g_autofree char *wanted = size_format(step->size);

        return error_set(error, REASON_NO_SPACE,
                         "size is %s, but the device has only %s; grow the device, or lower size",
                         wanted, actual);
    }
    step->result.size = size;
    if (!spec_uses_core_mounter(step->spec))
        return read_only_grow(job, error);
    if (point_presence(step->staged.path, &step->staged.root, NULL) != PRESENCE_THERE)
        return error_set(error, REASON_OTHER, "it is no longer mounted at %s", step->staged.path);

    FilesystemType type;
    return filesystem_find(step->spec->fs, &device, &type, error) &&
           filesystem_grow(type.fs, &device, step->staged.path, &job->watch, error);
}

static bool may_close(const Job *job, GError **error)
{
    const Step *step = job->step;
    const char *path = get_text(step->facts, BERTH_KEY_DEVICE);
    g_auto(Device) device = DEVICE_CLOSED;

    /* If the disk has gone, or its path names another disk now, there are no holders to find. */
    if (path == NULL || device_is_gone(path, get_number(step->facts, KEY_DISK_SEQUENCE)))
        return true;
    bool was_published = step->spec->mode == MODE_BLOCK && step->spec->encryption == NULL;
    return job_open_storage(job, &device, error) &&
           (adoption_is_unfinished(step, &device) ||
            job_refuse_if_held(job, &device, was_published, error));
}

bool step_close(Job *job, GError **error)
{
    if (!may_close(job, error) || !job_call(job, OP_CLOSE, NULL, error))
        return false;
    reservation_release(job->step->spec);
    return true;
}
