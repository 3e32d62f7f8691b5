/* SPDX-License-Identifier: MIT */
/* tmpfs: scratch space in memory. A whole driver is a mounter and a table. */
#include <berth/driver.h>

#include <inttypes.h>

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *options = berth->print(call, "%s,nosuid,nodev,mode=0755,size=%" PRIu64,
                                       volume->flags & BERTH_VOLUME_READ_ONLY ? "ro" : "rw",
                                       volume->bytes != 0 ? volume->bytes : 64U << 20U);

    (void)self;
    /* The host never stacks a mount, so a second call is harmless. */
    return berth->mount(call, volume->name, request->target, "tmpfs", options);
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    (void)self;
    return berth->unmount(call, request->target, 0);
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter tmpfs = {
        .size = sizeof tmpfs,
        .attributes = BERTH_MOUNTER_MANAGED,
        .set_up = set_up,
        .tear_down = tear_down,
    };

    (void)call;
    (void)volume;
    *mounter = &tmpfs;
    return BERTH_DONE;
}

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_EPHEMERAL | BERTH_DRIVER_ENFORCES_SIZE,
    .name = "tmpfs",
    .version = "1.0",
    .summary = "scratch space in memory",
    .new_mounter = new_mounter,
};

BERTH_DRIVER(driver)
