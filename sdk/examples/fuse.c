/* SPDX-License-Identifier: MIT */
/*
 * fuse: wraps a FUSE client. bindfs stands in for yours; only the arguments differ.
 *
 * The client is a process of its own, which the host starts apart from driver and daemon, so both
 * can be restarted under a live mount. It ends by itself once it is unmounted.
 */
#include <berth/driver.h>

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* A mount whose client has died stays in the mount table. statvfs is never answered from a cache.
 */
static bool is_dead(const char *target)
{
    struct statvfs answer;

    return statvfs(target, &answer) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const char *source = berth->text(request->volume->params, "source");
    const char *mode = request->volume->flags & BERTH_VOLUME_READ_ONLY ? "ro" : "rw";
    /* In the foreground, its complaints reach the log that the host keeps for it. */
    const char *const arguments[] = {"bindfs", "-f", "-o", mode, source, request->target, NULL};
    const struct berth_command client = {.size = sizeof client, .arguments = arguments};
    struct stat found;

    (void)self;
    if (stat(source, &found) < 0)
        return berth->fail_errno(call, errno, "cannot reach %s", source);
    /* start_helper would take a dead mount, left from an interrupted call, for a finished one. */
    berth_status status = is_dead(request->target)
                              ? berth->unmount(call, request->target, BERTH_UNMOUNT_DEAD)
                              : BERTH_DONE;
    if (status == BERTH_DONE)
        status = berth->start_helper(call, &client, request->target);
    return status;
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    (void)self;
    /* Forcing a live mount could lose what its users have yet to write. */
    return berth->unmount(call, request->target, is_dead(request->target) ? BERTH_UNMOUNT_DEAD : 0);
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter fuse = {
        .size = sizeof fuse,
        .set_up = set_up,
        .tear_down = tear_down,
    };

    (void)call;
    (void)volume;
    *mounter = &fuse;
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    if (is_dead(request->target))
        berth->health(call, BERTH_STALE, "its FUSE client has died");
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("source", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL, "the folder to show"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    /* A client that hangs takes its caller with it, and only a process can be killed. */
    .threads = BERTH_THREADS_PROCESS,
    .flags = BERTH_DRIVER_NETWORK,
    .name = "fuse",
    .version = "1.0",
    .summary = "a folder, served through bindfs",
    .volume_params = volume_params,
    .new_mounter = new_mounter,
    .check_health = check_health,
};

BERTH_DRIVER(driver)
