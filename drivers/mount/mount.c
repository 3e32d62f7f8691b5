/* SPDX-License-Identifier: MIT */
/* mount: whatever mount(8) can mount. Running that program brings in its helpers, tags and loops.
 */
#include "../lib/bundled.h"
#include "../lib/patience.h"
#include "kinds.h"

#include <errno.h>
#include <string.h>

enum { PROBE_MS = 5000 };

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    berth->set_number(call, BERTH_KEY_FLAGS,
                      (is_in_memory(volume) ? BERTH_DRIVER_EPHEMERAL : 0U) |
                          (is_remote(volume) ? BERTH_DRIVER_NETWORK : 0U));
    return check_volume(call, volume);
}

static const char *source_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "source");
}

static uint32_t health_of(const struct berth_request *request)
{
    switch (is_remote(request->volume) ? probe_within(request->target, PROBE_MS) : 0) {
    case 0:
    case EACCES:
        return BERTH_HEALTHY;
    case ESTALE:
    case ENOTCONN:
    case ECONNABORTED:
        return BERTH_STALE;
    default:
        return BERTH_UNREACHABLE;
    }
}

/* mount(8) starts its message with its own name and the staging folder, which tell nothing. */
static berth_status report_failure(berth_call *call, const struct berth_request *request,
                                   const struct berth_output *output)
{
    const char *start = berth->print(call, "mount: %s: ", request->target);
    const char *words = output->errors[0] != '\0' ? output->errors : output->output;
    uint32_t mounted = 0;
    bool clean = berth->is_mounted(call, request->target, &mounted) == BERTH_DONE && !mounted;

    if (strncmp(words, start, strlen(start)) == 0)
        words += strlen(start);
    return berth->fail(call, clean ? BERTH_FAILED : BERTH_UNCERTAIN, "cannot mount %s as %s: %.*s",
                       source_of(request->volume), berth->text(request->volume->params, "fstype"),
                       (int)strcspn(words, "\n"), words);
}

static berth_status run_mount(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *options =
        berth->print(call, "%s%s%s", volume->mount_options, volume->mount_options[0] ? "," : "",
                     volume->flags & BERTH_VOLUME_READ_ONLY ? "ro" : "rw");
    const char *const arguments[] = {
        "mount",    "--types",         berth->text(volume->params, "fstype"),
        "--source", source_of(volume), "--options",
        options,    "--target",        request->target,
        NULL};
    const struct berth_command command = {.size = sizeof command, .arguments = arguments};
    struct berth_output output = {.size = sizeof output};
    berth_status status = berth->run(call, &command, &output);

    return status != BERTH_DONE || output.exit_status == 0 ? status
                                                           : report_failure(call, request, &output);
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    uint32_t mounted = 0;
    berth_status status = berth->is_mounted(call, request->target, &mounted);

    (void)self;
    if (status != BERTH_DONE || !mounted)
        return status;
    /* Forcing a live mount could lose what its users have yet to write. */
    return berth->unmount(call, request->target,
                          health_of(request) == BERTH_HEALTHY ? 0 : BERTH_UNMOUNT_DEAD);
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    uint32_t mounted = 0;
    berth_status status = berth->is_mounted(call, request->target, &mounted);

    if (status != BERTH_DONE || (mounted && health_of(request) != BERTH_STALE))
        return status;
    if (mounted)
        status = tear_down(self, call, request);
    return status == BERTH_DONE ? run_mount(call, request) : status;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter given = {
        .size = sizeof given,
        .attributes = BERTH_MOUNTER_SELINUX,
        .set_up = set_up,
        .tear_down = tear_down,
    };
    static const struct berth_mounter scratch = {
        .size = sizeof scratch,
        .attributes = BERTH_MOUNTER_SELINUX | BERTH_MOUNTER_MANAGED,
        .set_up = set_up,
        .tear_down = tear_down,
    };

    (void)call;
    *mounter = is_in_memory(volume) ? &scratch : &given;
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    uint32_t health = health_of(request);

    if (health == BERTH_STALE)
        berth->health(call, health, "the mount of %s has lost its server or its FUSE client",
                      source_of(request->volume));
    else if (health == BERTH_UNREACHABLE)
        berth->health(call, health, "%s does not answer", source_of(request->volume));
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("source", BERTH_TEXT, BERTH_REQUIRED | BERTH_SOURCE, NULL,
                "what to mount, as in the first field of fstab"),
    BERTH_PARAM("fstype", BERTH_TEXT, BERTH_REQUIRED, NULL,
                "the type of filesystem, as in the third field of fstab"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    /* A server that hangs takes its caller with it, and only a process can be killed. */
    .threads = BERTH_THREADS_PROCESS,
    .flags = BERTH_DRIVER_MOUNT_OPTIONS | BERTH_DRIVER_YIELDS,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS,
    .name = "mount",
    .version = PACKAGE_VERSION,
    .summary = "whatever mount(8) can mount, such as tmpfs",
    .volume_params = volume_params,
    .can_support = can_support,
    .new_mounter = new_mounter,
    .check_health = check_health,
};

BERTH_DRIVER(driver)
