/* SPDX-License-Identifier: MIT */
/* The trim step, which gives a thin volume's free blocks back to its pool. */
#include "exec/job.h"

#include "base/fd.h"
#include "base/units.h"
#include "mount/device.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* A trim cannot be interrupted, so it is made in parts of this size. */
#define PART (16 * GIB)

/* Sets `pool` to zeroes if the volume is in none. */
static bool read_pool(Job *job, struct berth_pool *pool, GError **error)
{
    const Step *step = job->step;
    g_autofree char *target = g_strconcat(job->run_dir, "/volumes/.trim-", step->spec->name, NULL);
    g_auto(Call) call = {.operation = OP_POOL_USAGE,
                         .spec = step->spec,
                         .memory = step->memory,
                         .node = step->node,
                         .target = target};

    *pool = job_run_call(job, &call) ? call.pool : (struct berth_pool){0};
    return call.error == NULL || error_reason(call.error) == REASON_UNSUPPORTED ||
           error_set(error, error_reason(call.error), "cannot tell whether it is thin: %s",
                     call.error->message);
}

/* An image's own count is exact, whereas the pool's changes with all that is written to it. */
static uint64_t space_taken(const Spec *volume, const struct berth_pool *pool)
{
    struct stat image;

    if (volume->sources != NULL && stat(volume->sources[0], &image) == 0 && S_ISREG(image.st_mode))
        return (uint64_t)image.st_blocks * 512;
    return pool->used;
}

/* Returns 0 or an errno. */
static int discard_free_blocks(Job *job, int root, const Device *device)
{
    struct statfs disk;

    /*
     * The blocks of a deleted file are free only once that is on disk. In a full pool this reports
     * the writes that have failed, and that is when a trim is needed most.
     */
    if ((syncfs(root) < 0 && errno != ENOSPC && errno != EIO) || fstatfs(root, &disk) < 0)
        return errno;

    /* The addresses of btrfs are not those of its device, so it is trimmed in one go. */
    uint64_t part = (uint32_t)disk.f_type == BTRFS_SUPER_MAGIC ? UINT64_MAX : PART;
    job->watch.total = device->size;
    for (uint64_t start = 0; start < device->size; start += MIN(part, device->size)) {
        if (job->watch.cancelled)
            return ECANCELED;
        /* The filesystem may end before its device does. */
        if (ioctl(root, FITRIM, &(struct fstrim_range){.start = start, .len = part}) < 0)
            return errno == EINVAL && start > 0 ? 0 : errno;
        watch_advance(&job->watch, MIN(part, device->size - start));
    }
    /* XFS does not wait for its discards, but does at its next sync. */
    return syncfs(root) < 0 || fsync(device->fd) < 0 ? errno : 0;
}

static bool skip(Step *step, const char *why)
{
    put_text(step->result.report, REPORT_SKIPPED, why);
    return true;
}

bool step_trim(Job *job, GError **error)
{
    Step *step = job->step;
    g_auto(Device) device = DEVICE_CLOSED;
    struct berth_pool pool;

    job_be_patient(job);
    if (!read_pool(job, &pool, error))
        return false;

    bool thin = (pool.flags & BERTH_POOL_THIN) != 0;
    step->result.report = json_with(REPORT_THIN, json_boolean(thin));
    if (!thin)
        return skip(step, "it is not thin");
    if (step->staged.path == NULL)
        return skip(step, "it is not mounted");

    uint64_t before = space_taken(step->spec, &pool);
    g_auto(Fd) root = staged_open(step->spec, &step->staged, step->facts, O_RDONLY, error);
    if (root < 0 || !job_open_device(job, &device, error))
        return false;

    int code = discard_free_blocks(job, root, &device);
    if (code == EOPNOTSUPP || code == ENOTTY)
        return skip(step, "its filesystem or its device takes no discards");
    if (code != 0)
        return error_set_errno(error, code, "cannot discard the free blocks of %s", device.path);
    if (!read_pool(job, &pool, error))
        return false;

    uint64_t after = space_taken(step->spec, &pool);
    put_number(step->result.report, REPORT_FREED, before - MIN(after, before));
    return true;
}
