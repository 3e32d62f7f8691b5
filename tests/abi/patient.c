/* SPDX-License-Identifier: MIT */
/* A driver whose create_snapshot reports progress once, and then waits until it is called off. */
#undef BERTH_HOST
#include <berth/driver.h>

#include <unistd.h>

#ifndef THREADS
#define THREADS BERTH_THREADS_PARALLEL
#endif

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    (void)volume;
    (void)mounter;
    return berth->fail(call, BERTH_FAILED, "it mounts nothing");
}

static berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    berth->progress(call, 3, 7);
    while (!berth->cancelled(call))
        (void)usleep(1000); /* a short pause only makes the next look sooner */
    return berth->fail(call, BERTH_FAILED, "gave up on %s of %s", request->snapshot->id,
                       request->snapshot->source->name);
}

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = THREADS,
    .flags = BERTH_DRIVER_ATOMIC_SNAPSHOTS | BERTH_DRIVER_FREEZES,
    .name = "patient",
    .new_mounter = new_mounter,
    .create_snapshot = create_snapshot,
    .delete_snapshot = create_snapshot,
};

BERTH_DRIVER(driver)
