/* SPDX-License-Identifier: MIT */
/*
 * fuse: wraps a FUSE client. bindfs stands in for yours; only the arguments differ.
 *
 * The client is a helper: the host starts it apart from driver and daemon, so both can be restarted
 * under a live mount. If it dies, the host has the mount replaced; after tear_down, it stops it.
 */
#include <berth/driver.h>

#include <errno.h>
#include <sys/stat.h>

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const char *source = berth->text(request->volume->params, "source");
    const char *mode = request->volume->flags & BERTH_VOLUME_READ_ONLY ? "ro" : "rw";
    /* In the foreground, its complaints reach the log that the host keeps for it. */
    const char *const arguments[] = {"bindfs", "-f", "-o", mode, source, request->target, NULL};
    const struct berth_command command = {.size = sizeof command, .arguments = arguments};
    const struct berth_helper client = {
        .size = sizeof client,
        .name = "client",
        .command = &command,
        .ready = BERTH_READY_MOUNT,
        .sign = request->target,
    };
    struct stat found;

    (void)self;
    if (!BERTH_HAS(berth_host, berth, stop_helper))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it needs a newer Berth");
    if (stat(source, &found) < 0)
        return berth->fail_errno(call, errno, "cannot reach %s", source);
    return berth->run_helper(call, &client);
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    (void)self;
    /* The host forces this only if the client has died, so that nothing unwritten is lost. */
    return berth->unmount(call, request->target, 0);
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
};

BERTH_DRIVER(driver)
