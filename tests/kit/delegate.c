/* SPDX-License-Identifier: MIT */
/* A driver that has a daemon of its own do the work: a shell that listens on the socket $SOCKET. */
#undef BERTH_HOST /* the linter defines it for all tests */
#include <berth/driver.h>

#include <stdlib.h>
#include <string.h>

static berth_status delegate(berth_call *call, const char *script)
{
    const char *address = berth->print(call, "UNIX-CONNECT:%s", getenv("SOCKET"));
    const struct berth_command command = {
        .size = sizeof command,
        .arguments = (const char *const[]){"socat", "-t", "60", "-", address, NULL},
        .input = berth->print(call, "{ %s; } 2>&1 && echo done\n", script),
    };
    struct berth_output output = {.size = sizeof output};
    berth_status status = berth->run(call, &command, &output);

    if (status == BERTH_DONE && strcmp(output.output, "done\n") != 0)
        return berth->fail(call, BERTH_FAILED, "the daemon says: %s", output.output);
    return status;
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const char *mode = request->volume->flags & BERTH_VOLUME_READ_ONLY ? "ro" : "rw";
    const char *more = getenv("ALSO");

    (void)self;
    return delegate(call, berth->print(call,
                                       "target=%s; mountpoint -q $target || "
                                       "{ mount --bind -o %s files $target && %s; }",
                                       request->target, mode, more != NULL ? more : "true"));
}

/* With $UNMOUNTS, only the mounting is the daemon's. */
static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    (void)self;
    if (getenv("UNMOUNTS") != NULL)
        return berth->unmount(call, request->target, 0);
    return delegate(call, berth->print(call, "! mountpoint -q %s || umount %s", request->target,
                                       request->target));
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {
        .size = sizeof table, .set_up = set_up, .tear_down = tear_down};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}

static const struct berth_driver driver = {
    .size = sizeof driver,
    .name = "delegate",
    .version = "1",
    .new_mounter = new_mounter,
};

BERTH_DRIVER(driver)
