/* SPDX-License-Identifier: MIT */
/* A volume's health and usage: from its driver where that can tell, and else from the kernel. */
#include "base/text.h"
#include "base/units.h"
#include "mount/fault.h"
#include "mount/program.h"
#include "mount/tree.h"
#include "plugin/helpers.h"

#include <sys/statvfs.h>

/* What `usage` answers for a volume that the kernel is to measure. */
#define NO_FIGURES (BERTH_FAILED | BERTH_UNSUPPORTED)

enum { NEARLY_FULL_PERCENT = 95 };

/* The first finding stays, unless it leaves the volume usable and a later one does not. */
G_GNUC_PRINTF(3, 4)
static void add_finding(Call *call, Health health, const char *format, ...)
{
    if (call->health != HEALTH_HEALTHY &&
        (health_is_usable(health) || !health_is_usable(call->health)))
        return;
    call->health = health;
    g_free(call->health_message);
    call->health_message = FORMAT_ARGUMENTS(format);
}

/* A filesystem that cannot be examined is not healthy, but the driver may know more of it. */
static Fault examine(Call *call, const char *path)
{
    g_autoptr(GError) error = NULL;
    Fault fault = FAULT_ABSENT;

    if (!fault_find(path, &fault, &error))
        add_finding(call, HEALTH_DEGRADED, "%s", error->message);
    return fault;
}

/* Checks the filesystem that Berth mounted from the volume's device. */
static void check_own_filesystem(Call *call)
{
    static const struct {
        Health health;
        const char *text;
    } findings[] = {
        [FAULT_ERRORS] = {HEALTH_DEGRADED, "has recorded errors"},
        [FAULT_READ_ONLY] = {HEALTH_READ_ONLY, "has gone read-only after an error"},
        [FAULT_SHUT_DOWN] = {HEALTH_FAILED, "has shut down"},
    };
    Fault fault = examine(call, call->target);

    if (fault != FAULT_ABSENT)
        add_finding(
            call, findings[fault].health,
            "its filesystem %s; dmesg says why, and `berthctl remount %s` checks it and mounts "
            "it again; if it is damaged, stop it and run `berthctl fsck %s --repair`",
            findings[fault].text, call->spec->name, call->spec->name);
}

/* Whether workloads may write to the volume. */
static bool is_writable(const Call *call)
{
    return !call->read_only && !spec_is_read_only(call->spec);
}

/* Checks what the driver's mounter has mounted, which may be a part of a larger filesystem. */
static void check_drivers_filesystem(Call *call)
{
    Fault fault = examine(call, call->target);

    if (fault == FAULT_SHUT_DOWN)
        add_finding(call, HEALTH_FAILED, "its filesystem has shut down; dmesg says why");
    else if (fault == FAULT_READ_ONLY && is_writable(call))
        add_finding(call, HEALTH_READ_ONLY,
                    "its filesystem has gone read-only after an error; dmesg says why");
}

/* Checks the filesystem that holds the volume's folder or image. Its old errors are ignored. */
static void check_host_filesystem(Call *call, const char *path)
{
    Fault fault = examine(call, path);

    if (fault == FAULT_SHUT_DOWN)
        add_finding(call, HEALTH_FAILED, "the filesystem that has %s has shut down; dmesg says why",
                    path);
    else if (fault == FAULT_READ_ONLY && !spec_is_read_only(call->spec))
        add_finding(call, HEALTH_READ_ONLY,
                    "the filesystem that has %s has gone read-only after an error; dmesg says why",
                    path);
}

static bool is_nearly_all(uint64_t used, uint64_t available)
{
    return (double)used * 100 > (double)(used + available) * (double)NEARLY_FULL_PERCENT;
}

static void check_room(Call *call, const Usage *usage)
{
    /* A filesystem that makes inodes as it needs them counts none. */
    bool out_of_inodes = usage->inodes > 0 && usage->inodes_used == usage->inodes;
    bool out_of_space = usage->used > usage->available && usage->available < MIB;

    if (call->whole && is_nearly_all(usage->used, usage->available))
        add_finding(call, HEALTH_NEARLY_FULL, "it is more than 95%% full");
    else if (call->whole && usage->inodes_used <= usage->inodes &&
             is_nearly_all(usage->inodes_used, usage->inodes - usage->inodes_used))
        add_finding(call, HEALTH_NEARLY_FULL, "more than 95%% of its inodes are in use");
    else if (!call->whole && (out_of_space || out_of_inodes))
        add_finding(call, HEALTH_NEARLY_FULL, "the filesystem that has %s is full", call->target);
}

static berth_status ask_driver(Call *call, const struct berth_request *request)
{
    struct berth_usage usage = {.size = sizeof usage};
    berth_status status = call->driver->table.usage(call, request, &usage);

    call->usage = (Usage){status == BERTH_DONE, usage.capacity, usage.used,
                          usage.available,      usage.inodes,   usage.inodes_used};

    /* A driver that leaves `available` zero need not mean that the volume is full. */
    if (status == BERTH_DONE && is_writable(call) && usage.capacity > 0 &&
        call->spec->mode == MODE_FILESYSTEM &&
        is_nearly_all(usage.used, usage.available != 0
                                      ? usage.available
                                      : usage.capacity - MIN(usage.used, usage.capacity)))
        add_finding(call, HEALTH_NEARLY_FULL, "it is more than 95%% full");
    return status;
}

/* A folder has the capacity of the filesystem that it is on, and uses what is in it. */
static berth_status ask_kernel(Call *call)
{
    g_auto(Fd) root = open(call->target, O_PATH | O_CLOEXEC);
    struct statvfs disk;

    if (root < 0 || fstatvfs(root, &disk) < 0) {
        berth_status status = call_fail_errno(call, errno, "cannot reach %s", call->target);

        if (!call->usage.known)
            return status;
        /* The driver's own figures still hold. */
        add_finding(call, HEALTH_DEGRADED, "%s", call->message);
        return BERTH_DONE;
    }

    Usage usage = {true,
                   (uint64_t)disk.f_blocks * disk.f_frsize,
                   (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize,
                   (uint64_t)disk.f_bavail * disk.f_frsize,
                   disk.f_files,
                   disk.f_files - disk.f_ffree};
    bool read_only = (disk.f_flag & ST_RDONLY) != 0;
    if (read_only && is_writable(call) && call->whole)
        add_finding(call, HEALTH_READ_ONLY, "its filesystem has gone read-only; dmesg says why");
    if (!read_only && is_writable(call))
        check_room(call, &usage);
    if (!call->usage.known &&
        (call->whole || (call->walk && tree_count(root, &usage, call->watch, NULL))))
        call->usage = usage;
    return BERTH_DONE;
}

/*
 * For an isolated driver this runs in berthd, where a network filesystem that hangs would keep the
 * volume locked for good. So a process that can be killed touches it first.
 */
static bool would_hang(const Call *call)
{
    const char *const arguments[] = {"stat", "-f", "--", call->target, NULL};
    const Program probe = {.arguments = arguments};
    g_auto(Output) output = {0};

    return call->driver->description != NULL && spec_has(call->spec, TRAIT_NETWORK) &&
           spec_has(call->spec, TRAIT_MOUNTER) &&
           !program_run(&probe, call->watch, &output, NULL) && output.started;
}

berth_status measure_volume(Call *call, const struct berth_request *request)
{
    const struct berth_driver *table = &call->driver->table;

    call->health = HEALTH_HEALTHY;
    /* What lies beneath the volume comes first, since it is the cause if both have failed. */
    for (char **source = call->spec->sources;
         source != NULL && *source != NULL && !spec_has(call->spec, TRAIT_NETWORK); source++)
        check_host_filesystem(call, *source);

    g_autofree char *loss = NULL;
    Health by_helpers = helpers_check(call, &loss);
    if (by_helpers != HEALTH_HEALTHY)
        add_finding(call, by_helpers, "%s", loss);

    berth_status status = table->check_health != NULL && health_is_usable(call->health)
                              ? table->check_health(call, request)
                              : BERTH_DONE;
    if (status != BERTH_DONE || call->health == HEALTH_UNREACHABLE || call->health == HEALTH_STALE)
        return status;
    if (would_hang(call))
        return call_refuse(call, BERTH_UNCERTAIN, "%s does not answer", call->target);
    if (spec_uses_core_mounter(call->spec))
        check_own_filesystem(call);
    else if (call->whole && call->spec->mode == MODE_FILESYSTEM)
        check_drivers_filesystem(call);
    if (call->health == HEALTH_FAILED)
        return BERTH_DONE;
    status = table->usage != NULL ? ask_driver(call, request) : NO_FIGURES;
    if (status != BERTH_DONE && status != NO_FIGURES)
        return status;
    return call->spec->mode == MODE_FILESYSTEM ? ask_kernel(call) : BERTH_DONE;
}
