/* SPDX-License-Identifier: MIT */
#include "plugin/measure.h"

#include "mount/fd.h"
#include "mount/tree.h"

#include <errno.h>
#include <sys/statvfs.h>

enum { NEARLY_FULL_PERCENT = 95 };

static void find(Call *call, Health health, const char *message)
{
    if (call->health != HEALTH_HEALTHY)
        return;
    call->health = health;
    g_free(call->health_message);
    call->health_message = g_strdup(message);
}

static berth_status ask_driver(Call *call, const struct berth_request *request)
{
    struct berth_usage usage = {.size = sizeof usage};
    berth_status status = call->driver->table.usage(call, request, &usage);

    call->usage = (Usage){status == BERTH_DONE, usage.capacity, usage.used,
                          usage.available,      usage.inodes,   usage.inodes_used};
    return status;
}

/* A folder has the capacity of the filesystem that it is on, and uses what is in it. */
static berth_status ask_kernel(Call *call)
{
    g_auto(Fd) root = open(call->target, O_PATH | O_CLOEXEC);
    GError *error = NULL;
    struct statvfs disk;

    if (root < 0 || fstatvfs(root, &disk) < 0) {
        error_set_errno(&error, errno, "cannot reach %s", call->target);
        return call_fail(call, BERTH_FAILED, error);
    }
    Usage usage = {true,
                   (uint64_t)disk.f_blocks * disk.f_frsize,
                   (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize,
                   (uint64_t)disk.f_bavail * disk.f_frsize,
                   disk.f_files,
                   disk.f_files - disk.f_ffree};
    if (call->whole && (disk.f_flag & ST_RDONLY) != 0 && !spec_is_read_only(call->spec) &&
        spec_uses_core_mounter(call->spec))
        find(call, HEALTH_READ_ONLY, "its filesystem has gone read-only; dmesg says why");
    if (call->whole && usage.used > (usage.used + usage.available) / 100 * NEARLY_FULL_PERCENT &&
        !spec_is_read_only(call->spec))
        find(call, HEALTH_NEARLY_FULL, "it is more than 95% full");
    if (call->whole || (call->walk && tree_count(root, &usage, call->watch, NULL)))
        call->usage = usage;
    return BERTH_DONE;
}

berth_status measure_volume(Call *call, const struct berth_request *request)
{
    const struct berth_driver *table = &call->driver->table;

    call->health = HEALTH_HEALTHY;
    berth_status status =
        table->check_health != NULL ? table->check_health(call, request) : BERTH_DONE;
    if (status != BERTH_DONE || call->health == HEALTH_UNREACHABLE || call->health == HEALTH_STALE)
        return status;
    if (table->usage != NULL)
        return ask_driver(call, request);
    return call->spec->mode == MODE_FILESYSTEM ? ask_kernel(call) : BERTH_DONE;
}
