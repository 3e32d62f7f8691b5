/* SPDX-License-Identifier: MIT */
/* The loop device beneath the read-only mounts of a writable block volume. */
#include "exec/read-only.h"

#include "base/each.h"
#include "mount/holders.h"

enum { DIGEST_LENGTH = 24 };

static bool is_writable_device(const Spec *volume)
{
    return volume->mode == MODE_BLOCK && !spec_is_read_only(volume);
}

bool read_only_needs_loop(const Step *step, const MountTarget *mount_target)
{
    return mount_target->read_only && is_writable_device(step->spec);
}

/* The start of the label. The staging folder tells the volume from another, and another daemon's.
 */
static char *label_of_volume(const Step *step)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, step->staging, -1);

    return g_strdup_printf(LOOP_LABEL_PREFIX "%.*s:", DIGEST_LENGTH, digest);
}

/* The whole label, which a loop device on a disk that has since been replaced does not match. */
static char *label_of_disk(const Step *step)
{
    g_autofree char *start = label_of_volume(step);
    const char *key = step->spec->encryption != NULL ? KEY_UNLOCKED_SEQUENCE : KEY_DISK_SEQUENCE;

    return g_strdup_printf("%s%" G_GUINT64_FORMAT ".", start, get_number(step->facts, key));
}

bool read_only_attach(const Job *job, Loop *loop, GError **error)
{
    g_autofree char *label = label_of_disk(job->step);
    g_autoptr(GPtrArray) present = loop_list(label, error);
    g_auto(Device) device = DEVICE_CLOSED;

    if (present == NULL)
        return false;
    FOR_EACH(Loop, candidate, present) {
        if (!candidate->detaching) {
            *loop = *candidate;
            *candidate = LOOP_CLOSED;
            return loop_refresh(loop, error);
        }
    }
    return job_open_device(job, &device, error) && loop_attach(&device, label, loop, error);
}

int read_only_open(const Step *step, const char *path, Loop *loop)
{
    g_autofree char *label = label_of_disk(step);

    return loop_open(path, label, loop);
}

bool read_only_is_lost(const Step *step, const MountTarget *mount_target)
{
    g_auto(Loop) loop = LOOP_CLOSED;

    return read_only_needs_loop(step, mount_target) &&
           read_only_open(step, mount_target->path, &loop) == ENXIO;
}

bool read_only_grow(const Job *job, GError **error)
{
    if (!is_writable_device(job->step->spec))
        return true;

    g_autofree char *label = label_of_disk(job->step);
    g_autoptr(GPtrArray) loops = loop_list(label, error);
    FOR_EACH(const Loop, loop, loops) {
        if (!loop_refresh(loop, error))
            return false;
    }
    return loops != NULL;
}

/* A container's mount of the node would otherwise show whichever device gets the number next. */
bool read_only_detach(const Job *job, GError **error)
{
    if (!is_writable_device(job->step->spec))
        return true;

    g_autofree char *label = label_of_volume(job->step);
    g_autoptr(GPtrArray) loops = loop_list(label, error);
    FOR_EACH(Loop, loop, loops) {
        g_autofree char *holders = holders_of_device(loop->path, NULL, &job->watch);

        if (holders != NULL)
            return error_set(error, REASON_IN_USE,
                             "its read-only device %s is still in use, held by %s", loop->path,
                             holders);
        if (!loop_detach(loop, label, error))
            return false;
    }
    return loops != NULL;
}
