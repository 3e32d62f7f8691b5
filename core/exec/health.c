/* SPDX-License-Identifier: MIT */
/* The measure step: what the driver says of the volume, and what its workloads' mounts show. */
#include "exec/job.h"

#include "base/each.h"
#include "exec/read-only.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

/* Takes ownership of `message`. */
static void report(StepResult *result, Health health, char *message)
{
    result->health = health;
    g_free(result->health_message);
    result->health_message = message;
}

/*
 * Reports a source path that was replaced, since a bind keeps showing the old file or folder. Berth
 * does not remount by itself: the new one may be the bare mount point of a disk that has gone.
 */
static void check_not_replaced(Step *step)
{
    struct stat now;

    if (!step->staged.existing || !health_is_usable(step->result.health) ||
        stat(step->staged.path, &now) < 0)
        return;
    FOR_EACH(const MountCheck, check, step->checks) {
        bool shows_root =
            check->target->sub_path == NULL && !read_only_needs_loop(step, check->target);
        MountId shown = shows_root ? check->id : step->staged.root;

        if (!mount_id_same_root(shown, (MountId){.device = now.st_dev, .inode = now.st_ino})) {
            report(&step->result, HEALTH_MISSING,
                   g_strdup_printf("%s has been replaced, and its mounts show the old one; run "
                                   "`berthctl remount %s`",
                                   step->staged.path, step->spec->name));
            return;
        }
    }
}

/* Reports a read-only mount of a device whose loop device someone has detached. */
static void check_loops(Step *step)
{
    FOR_EACH(const MountCheck, check, step->checks) {
        if (health_is_usable(step->result.health) && check->id.number != 0 &&
            read_only_is_lost(step, check->target))
            report(&step->result, HEALTH_MISSING,
                   g_strdup_printf("%s has lost its read-only device; run `berthctl remount %s`",
                                   check->target->path, step->spec->name));
    }
}

/* Reports a mount that should be writable, but was remounted or has a read-only source. */
static void check_writable(Step *step)
{
    /* Skip network volumes, where statvfs can hang, and devices, which ignore a mount's flag. */
    if (!health_is_usable(step->result.health) || spec_has(step->spec, TRAIT_NETWORK) ||
        step->spec->mode == MODE_BLOCK || step->staged.read_only || spec_is_read_only(step->spec))
        return;
    FOR_EACH(const MountCheck, check, step->checks) {
        const MountTarget *mount_target = check->target;
        struct statvfs mount;

        if (!mount_target->read_only && check->id.number != 0 &&
            statvfs(mount_target->path, &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0) {
            report(&step->result, HEALTH_READ_ONLY,
                   g_strdup_printf("%s takes no writes; see that %s does and run `berthctl remount "
                                   "%s`, or set read_only = true",
                                   mount_target->path, step->staged.path, step->spec->name));
            return;
        }
    }
}

bool step_measure(Job *job, GError **error)
{
    StepResult *result = &job->step->result;

    if (job_call(job, OP_MEASURE, NULL, error)) {
        check_not_replaced(job->step);
        check_loops(job->step);
        check_writable(job->step);
        return true;
    }
    if (job->watch.cancelled || job->driver == NULL)
        result->health = HEALTH_UNKNOWN;
    else if (result->health_message == NULL)
        report(result, watch_is_over(&job->watch) ? HEALTH_HUNG : HEALTH_DEGRADED,
               g_strdup((*error)->message));
    return false;
}
