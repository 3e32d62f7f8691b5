/* SPDX-License-Identifier: MIT */
/*
 * The step that takes snapshots of one or more volumes. It decides how consistent each can be, and
 * refuses before it freezes anything. Then it freezes, has the drivers fix the contents, thaws, and
 * only then waits for the disk.
 */
#include "exec/job.h"

#include "base/each.h"
#include "base/units.h"
#include "mount/fd.h"
#include "mount/freeze.h"
#include "mount/holders.h"

#include <errno.h>
#include <unistd.h>

/* How a source is kept from changing while its snapshot is taken. */
typedef enum Method {
    METHOD_IDLE,   /* nothing writes to it */
    METHOD_FREEZE, /* Berth freezes its filesystem */
    METHOD_ATOMIC, /* it is being written, but its driver captures one instant */
    METHOD_LIVE,   /* it is copied while it changes */
} Method;

/* One source's share of the step. */
typedef struct Part {
    StepSource *source;
    Driver *driver;
    struct berth_estimate estimate;
    Method method;
    char *holders; /* what uses it, other than Berth's workloads; or NULL */
} Part;

static void part_free(gpointer data)
{
    g_free(((Part *)data)->holders);
    g_free(data);
}

/* The name that the admin knows the source by. */
static const char *label(const Part *part)
{
    return as_snapshot(part->source->snapshot)->source;
}

static const char *or_live(const Step *step)
{
    return step->offers_live ? ", or add --live for a copy that may be inconsistent" : "";
}

/* Makes one of the three calls, and keeps its results. `until` is the end of the freeze, or 0. */
static bool call_driver(Job *job, Part *part, DriverOperation operation, int64_t until,
                        GError **error)
{
    StepSource *source = part->source;
    g_auto(Call) call = {
        .operation = operation,
        .spec = source->spec,
        .size = source->size,
        .facts = source->facts,
        .memory = source->memory,
        .node = job->step->node,
        .target = source->staging,
        .snapshot = {.id = as_snapshot(source->snapshot)->id,
                     .facts = source->results,
                     .flags = part->estimate.flags,
                     .until = until},
    };

    if (!job_run_call_of(job, part->driver, source->config, &call)) {
        job->step->result.source_lost =
            operation == OP_ESTIMATE_SNAPSHOT && error_reason(call.error) == REASON_NOT_FOUND;
        job->step->result.no_snapshots =
            operation == OP_ESTIMATE_SNAPSHOT && error_reason(call.error) == REASON_UNSUPPORTED;
        g_propagate_error(error, g_steal_pointer(&call.error));
        if (job->step->sources->len > 1)
            g_prefix_error(error, "\"%s\": ", label(part));
        return false;
    }
    if (operation == OP_ESTIMATE_SNAPSHOT)
        part->estimate = call.estimate;
    else
        replace_json(&source->results, g_steal_pointer(&call.results));
    return true;
}

static bool has_own_filesystem(const StepSource *source)
{
    return source->staged.path != NULL && spec_uses_core_mounter(source->spec);
}

/* Writes a device's cached data down to its storage, where the driver measures and copies it. */
static bool flush(const StepSource *source, GError **error)
{
    if (source->staged.path == NULL || spec_has(source->spec, TRAIT_MOUNTER))
        return true;

    g_auto(Fd) fd = staged_open(source->spec, &source->staged, source->facts, O_RDONLY, error);
    return fd >= 0 && ((has_own_filesystem(source) ? syncfs(fd) : fsync(fd)) == 0 ||
                       error_set_errno(error, errno, "cannot flush %s", source->staged.path));
}

/* Finds the users of a source that no workload has mounted, such as a container that kept it. */
static char *find_holders(Job *job, const StepSource *source)
{
    char *holders = NULL;

    if (source->staged.path != NULL && source->spec->mode == MODE_BLOCK)
        return holders_of_device(source->staged.path, NULL, &job->watch);
    if (source->staged.path != NULL)
        return holders_of_folder(source->staged.path, &job->watch);
    for (char **path = source->spec->sources; holders == NULL && path != NULL && *path != NULL;
         path++)
        holders = holders_of_folder(*path, &job->watch);
    return holders;
}

/* A driver that freezes what is on its device finds only the mapping there, if it is encrypted. */
static bool is_frozen_by_driver(const Part *part)
{
    return (part->estimate.flags & BERTH_SNAPSHOT_FREEZES) != 0 &&
           part->source->spec->encryption == NULL;
}

static Method method_without_freeze(const Part *part)
{
    return (part->estimate.flags & (BERTH_SNAPSHOT_ATOMIC | BERTH_SNAPSHOT_FREEZES)) != 0
               ? METHOD_ATOMIC
               : METHOD_LIVE;
}

static Method choose_method(Job *job, Part *part)
{
    const StepSource *source = part->source;
    bool has_device = source->staged.path != NULL && !spec_has(source->spec, TRAIT_MOUNTER);

    /* Berth has checked that such a volume's device refuses writes. */
    if (has_device && spec_is_read_only(source->spec))
        return METHOD_IDLE;
    if (has_own_filesystem(source))
        return is_frozen_by_driver(part) ? METHOD_ATOMIC : METHOD_FREEZE;
    if (!source->in_use)
        part->holders = find_holders(job, source);
    return source->in_use || part->holders != NULL ? method_without_freeze(part) : METHOD_IDLE;
}

static const Part *find_part(const GPtrArray *parts, Method method, const Part *except)
{
    FOR_EACH(const Part, part, parts) {
        if (part->method == method && part != except)
            return part;
    }
    return NULL;
}

static void give_up_freeze(const GPtrArray *parts)
{
    FOR_EACH(Part, part, parts) {
        if (part->method == METHOD_FREEZE)
            part->method = method_without_freeze(part);
    }
}

/* Whether the part's snapshot is taken while the filesystems are frozen. */
static bool is_urgent(const Part *part)
{
    return part->method == METHOD_FREEZE || part->method == METHOD_ATOMIC;
}

/* Refuses a copy that would outlast the freeze. With `live`, it is made without a freeze instead.
 */
static bool check_duration(const Step *step, const GPtrArray *parts, GError **error)
{
    const Part *frozen = find_part(parts, METHOD_FREEZE, NULL);
    uint64_t duration_ms = 0;

    FOR_EACH(const Part, part, parts)
        duration_ms += is_urgent(part) ? part->estimate.duration_ms : 0;
    if (frozen == NULL || duration_ms <= step->max_freeze_ms)
        return true;
    if (step->live) {
        give_up_freeze(parts);
        return true;
    }
    g_autofree char *needed = duration_format(duration_ms);
    g_autofree char *limit = duration_format(step->max_freeze_ms);
    return error_set(
        error, REASON_UNSUPPORTED,
        "the copy would keep writers waiting for about %s, and the limit is %s; raise "
        "--max-freeze, run `berthctl stop %s` first, use a pool with reflinks (XFS or btrfs)%s",
        needed, limit, label(frozen), or_live(step));
}

/*
 * The frozen sources stand still at the instant of one that is being written. Two that are being
 * written have two instants, so a later write may be in one, and an earlier one missing from the
 * other.
 */
static const Part *find_second_instant(const GPtrArray *parts)
{
    const Part *first = find_part(parts, METHOD_ATOMIC, NULL);

    return first != NULL ? find_part(parts, METHOD_ATOMIC, first) : NULL;
}

static bool refuse_inconsistent(const Step *step, const GPtrArray *parts, GError **error)
{
    const Part *live = find_part(parts, METHOD_LIVE, NULL);
    const Part *second = find_second_instant(parts);

    if (live != NULL && live->holders != NULL)
        return error_set(
            error, REASON_IN_USE,
            "\"%s\" is in use by %s, and would change while it is copied; end that use%s",
            label(live), live->holders, or_live(step));
    if (live != NULL)
        return error_set(error, REASON_IN_USE,
                         "\"%s\" is in use, has no filesystem of its own to freeze, and would "
                         "change while it is copied; run `berthctl stop %s` first%s",
                         label(live), label(live), or_live(step));
    return second == NULL ||
           error_set(error, REASON_IN_USE,
                     "\"%s\" and \"%s\" are in use, and cannot be taken at one instant; take them "
                     "one by one, run `berthctl stop %s` first, or add --live",
                     label(find_part(parts, METHOD_ATOMIC, NULL)), label(second), label(second));
}

static Consistency consistency_of(const GPtrArray *parts, const Part *part)
{
    if (part->method == METHOD_IDLE || part->method == METHOD_FREEZE)
        return CONSISTENCY_FROZEN;
    if (part->method == METHOD_LIVE || find_second_instant(parts) != NULL)
        return CONSISTENCY_NONE;
    return is_frozen_by_driver(part) ? CONSISTENCY_FROZEN : CONSISTENCY_CRASH;
}

static Freeze *freeze_parts(const Job *job, const GPtrArray *parts, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    g_autoptr(GPtrArray) spared = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(spared, g_strdup(job->state_dir));
    FOR_EACH(const Part, part, parts) {
        if (part->method == METHOD_FREEZE)
            g_ptr_array_add(paths, part->source->staged.path);
        /* A driver writes a snapshot beside its source. */
        for (char **path = part->source->spec->sources;
             is_urgent(part) && path != NULL && *path != NULL; path++)
            g_ptr_array_add(spared, g_path_get_dirname(*path));
    }
    g_ptr_array_add(paths, NULL);
    g_ptr_array_add(spared, NULL);

    const FreezeRequest request = {.paths = (const char *const *)paths->pdata,
                                   .spared = (const char *const *)spared->pdata,
                                   .run_dir = job->run_dir,
                                   .limit =
                                       (int64_t)MIN(job->step->max_freeze_ms, G_MAXINT32) * 1000};
    return freeze_begin(&request, &job->watch, error);
}

static bool create_parts(Job *job, const GPtrArray *parts, bool urgent, int64_t until,
                         GError **error)
{
    FOR_EACH(Part, part, parts) {
        if (is_urgent(part) == urgent && !call_driver(job, part, OP_CREATE_SNAPSHOT, until, error))
            return false;
    }
    return true;
}

/* Takes the snapshots that must show one instant, with the filesystems frozen. */
static bool create_urgent(Job *job, const GPtrArray *parts, GError **error)
{
    g_autoptr(GError) failure = NULL;
    bool freezes = find_part(parts, METHOD_FREEZE, NULL) != NULL;
    Freeze *freeze = freezes ? freeze_parts(job, parts, &failure) : NULL;

    if (freezes && freeze == NULL && !(job->step->live && error_reason(failure) == REASON_INVALID))
        return error_set(error, error_reason(failure), "%s%s", failure->message,
                         error_reason(failure) == REASON_INVALID
                             ? "; take the volumes one by one, stop them first, or add --live"
                             : "");
    if (freeze == NULL) {
        give_up_freeze(parts);
        return create_parts(job, parts, true, 0, error);
    }
    int64_t deadline = freeze_deadline(freeze);
    bool created = create_parts(job, parts, true, deadline, &failure);
    bool is_late = g_get_monotonic_time() >= deadline;

    /* If the freeze has run out, that is why the driver failed. */
    if (!freeze_end(freeze, error)) {
        if (is_late)
            g_prefix_error(error, "the copy needs a larger --max-freeze: ");
        return false;
    }
    if (!created)
        g_propagate_error(error, g_steal_pointer(&failure));
    return created;
}

static bool survey(Job *job, GPtrArray *parts, GError **error)
{
    uint64_t total = 0;

    FOR_EACH(StepSource, source, job->step->sources) {
        Part *part = g_new(Part, 1);

        *part = (Part){.source = source, .driver = job->source_drivers->pdata[parts->len]};
        g_ptr_array_add(parts, part);
        if (!flush(source, error) || !call_driver(job, part, OP_ESTIMATE_SNAPSHOT, 0, error))
            return false;
        part->method = choose_method(job, part);
        total += part->estimate.used;
    }
    job->watch.done = 0;
    job->watch.total = total;
    return true;
}

bool step_snapshot(Job *job, GError **error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(part_free);

    job_be_patient(job);
    if (!survey(job, parts, error) ||
        (!job->step->live && !refuse_inconsistent(job->step, parts, error)) ||
        !check_duration(job->step, parts, error) || !create_urgent(job, parts, error) ||
        !create_parts(job, parts, false, 0, error))
        return false;

    FOR_EACH(Part, part, parts) {
        StepSource *source = part->source;

        if (!call_driver(job, part, OP_FINISH_SNAPSHOT, 0, error))
            return false;

        uint64_t size = get_number(source->results, BERTH_KEY_BYTES);
        uint64_t used = get_number(source->results, BERTH_KEY_USED);
        source->size = size != 0 ? size : source->size;
        source->used = used != 0 ? used : part->estimate.used;
        source->consistency = consistency_of(parts, part);
    }
    return true;
}
