/* SPDX-License-Identifier: MIT */
/* The snapshot operations that are more than a plain callback, and the host's copying services. */
#include "mount/copy.h"
#include "plugin/services.h"

#include <errno.h>
#include <sys/stat.h>

uint32_t snapshot_default_flags(const struct berth_driver *table)
{
    return ((table->flags & BERTH_DRIVER_ATOMIC_SNAPSHOTS) != 0 ? BERTH_SNAPSHOT_ATOMIC : 0) |
           ((table->flags & BERTH_DRIVER_FREEZES) != 0 ? BERTH_SNAPSHOT_FREEZES : 0);
}

berth_status snapshot_estimate(Call *call, const struct berth_request *request)
{
    const struct berth_driver *table = &call->driver->table;

    if (table->create_snapshot == NULL)
        return call_refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED, "the %s driver has no snapshots",
                           table->name);
    call->estimate = (struct berth_estimate){.size = sizeof call->estimate,
                                             .flags = snapshot_default_flags(table)};
    return table->estimate_snapshot != NULL
               ? table->estimate_snapshot(call, request, &call->estimate)
               : BERTH_DONE;
}

berth_status snapshot_finish(Call *call, const struct berth_request *request)
{
    const struct berth_driver *table = &call->driver->table;
    /* This is a deep copy, since add_item() appends to a list in place. */
    g_autoptr(json_t) created = json_deep_copy(call->snapshot.facts);

    put_all(call->results, created);
    return table->finish_snapshot != NULL ? table->finish_snapshot(call, request) : BERTH_DONE;
}

berth_status service_copy(Call *call, int32_t source, int32_t target, uint32_t flags)
{
    const CopyOptions options = {.deadline = call->snapshot.until,
                                 .reflink_only = (flags & BERTH_COPY_ATOMIC) != 0,
                                 .no_reflink = (flags & BERTH_COPY_UNSHARED) != 0,
                                 .skip_sync = (flags & BERTH_COPY_NO_SYNC) != 0};
    GError *error = NULL;
    struct stat found;

    if ((flags & ~(BERTH_COPY_ATOMIC | BERTH_COPY_UNSHARED | BERTH_COPY_NO_SYNC)) != 0)
        return call_refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "the driver gave copy a flag that this Berth does not know");
    if (fstat(source, &found) < 0)
        return call_fail_errno(call, errno, "cannot examine what is to be copied");
    if (S_ISDIR(found.st_mode) && options.reflink_only)
        error_set(&error, REASON_UNSUPPORTED, "a folder cannot be copied at one instant");
    else if ((S_ISDIR(found.st_mode) ? copy_tree : copy_file)(source, target, &options, call->watch,
                                                              &error))
        return BERTH_DONE;
    return call_fail(call, BERTH_UNCERTAIN, error);
}

berth_status service_estimate_copy(Call *call, int32_t source, int32_t folder,
                                   struct berth_estimate *estimate)
{
    CopyEstimate work = {0};
    GError *error = NULL;
    struct stat found;

    if (fstat(source, &found) < 0)
        return call_fail_errno(call, errno, "cannot examine what is to be copied");
    if (!copy_estimate(source, folder, &work, call->watch, &error))
        return call_fail(call, BERTH_FAILED, error);
    estimate->flags = work.reflink && !S_ISDIR(found.st_mode) ? BERTH_SNAPSHOT_ATOMIC : 0;
    estimate->duration_ms = (uint64_t)copy_duration(&work) / G_TIME_SPAN_MILLISECOND;
    estimate->used = work.bytes;
    estimate->needed = work.reflink ? 0 : work.bytes;
    if (call->watch->total == 0)
        call->watch->total = work.bytes;
    return BERTH_DONE;
}
