/* SPDX-License-Identifier: MIT */
/* Takes over a mount that another has made; plan/adoption.h has the outline. */
#include "exec/job.h"

#include "mount/bind.h"
#include "mount/device.h"
#include "mount/live.h"

#include <string.h>
#include <sys/stat.h>

/* Whatever can be told from the live mount alone is refused before the volume's device is opened.
 */
static bool check_fits(const Step *step, const LiveMount *live, GError **error)
{
    const char *path = step->live_path;
    bool wants_read_only = spec_is_read_only(step->spec) || step->staged.read_only;
    bool has_device = spec_has(step->spec, TRAIT_ATTACHER);

    if (step->spec->mode == MODE_BLOCK)
        return error_set(error, REASON_INVALID, "the volume has mode = \"block\"");
    if (step->kind == STEP_FORMAT)
        return error_set(error, REASON_INVALID, "the volume's device has no filesystem");
    if (!wants_read_only && (live->read_only || live->filesystem_read_only))
        return error_set(error, REASON_INVALID,
                         "it is read-only; give the volume read_only = true, or run `mount -o "
                         "remount,rw %s`",
                         path);
    if (wants_read_only && (!live->read_only || (has_device && !live->filesystem_read_only)))
        return error_set(error, REASON_INVALID,
                         "it is writable, but the volume is read-only; run `mount -o remount,ro "
                         "%s`, or make the volume writable",
                         path);
    return true;
}

bool adoption_run(Job *job, Worker *worker, GError **error)
{
    Step *step = job->step;
    g_auto(LiveMount) live = {0};

    if (!live_mount_read(step->live_path, &live, error))
        return false;
    if (step->kind == STEP_OPEN)
        put_text(step->facts, BERTH_KEY_ADOPT, step->live_path);
    if (check_fits(step, &live, error) && worker(job, error))
        return true;

    g_autofree char *source = live_mount_describe(&live);
    return error_prefix(error, "%s, a mount of %s, is not adopted: ", step->live_path, source);
}

bool adoption_is_unfinished(const Step *step, const Device *device)
{
    const char *path = get_text(step->facts, BERTH_KEY_ADOPT);
    g_auto(LiveMount) live = {0};
    struct stat source;

    return path != NULL && live_mount_read(path, &live, NULL) && live.source[0] == '/' &&
           stat(live.source, &source) == 0 && source.st_rdev == device->number;
}

/* Has the driver take back what it has staged, and puts a bind of the live mount in its place. */
static bool stage_live_mount(Job *job, const LiveMount *live, GError **error)
{
    Step *step = job->step;
    g_auto(Fd) source = fd_open(AT_FDCWD, step->live_path, O_PATH, RESOLVE_NO_SYMLINKS);
    g_auto(Point) point = POINT_AT(step->staging);
    MountId staged = {0};

    if (source < 0)
        return error_set_errno(error, errno, "cannot open it");
    step->result.source_lost = true;
    if (!job_call(job, OP_TEAR_DOWN, NULL, error) || !point_make(step->staging, error) ||
        !point_prepare(&point, 1, &(unsigned){0}, error))
        return false;
    if (point.mounted)
        return error_set(error, REASON_OTHER, "the %s driver left %s mounted",
                         step->spec->served_by, step->staging);

    /* A driver's set_up leaves a mount that is there as it is. */
    if (!bind_mount(source, &point, false, NULL, NULL, error) ||
        !job_call(job, OP_SET_UP, NULL, error) || !point_identify(&point, &staged, error))
        return false;
    if (!mount_id_same_root(staged, live->id))
        return error_set(error, REASON_UNSUPPORTED, "the %s driver uses only its own mounts",
                         step->spec->served_by);
    staged_copy(&step->result.staged, &step->staged);
    step->result.staged.root = staged;
    step->result.source_lost = false;
    return true;
}

/*
 * The live mount does not show the staged files. If a driver has mounted the same source a second
 * time, as with tmpfs or NFS, then the live mount is the one with the data, or with the cache.
 */
static bool restage(Job *job, const LiveMount *live, GError **error)
{
    const Step *step = job->step;
    g_auto(LiveMount) staged = {0};

    if (step->staged.existing)
        return error_set(error, REASON_INVALID, "the volume has another source, %s",
                         step->staged.path);
    if (!live_mount_read(step->staged.path, &staged, error))
        return false;
    if (!spec_has(step->spec, TRAIT_MOUNTER) || !live_mount_same_source(&staged, live)) {
        g_autofree char *source = live_mount_describe(&staged);
        return error_set(error, REASON_INVALID, "the volume has another source, %s", source);
    }
    if (step->in_use)
        return error_set(
            error, REASON_IN_USE,
            "workloads use a separate mount of that source; remove their mounts first");
    return stage_live_mount(job, live, error);
}

bool step_adopt(Job *job, GError **error)
{
    Step *step = job->step;
    g_auto(LiveMount) live = {0};

    if (!live_mount_read(step->live_path, &live, error) ||
        (!mount_id_same_root(live.id, step->staged.root) && !restage(job, &live, error)) ||
        !bind_set_options(step->live_path, step->spec->mount_options, error))
        return false;
    step->result.mount_id = live.id;
    step->result.point = point_secure_beneath(step->live_path, step->made > 0);
    return true;
}
