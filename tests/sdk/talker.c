/* SPDX-License-Identifier: MIT */
/* A driver that logs its version at every level. It loads only once the file SLOW is gone. */
#include <berth/driver.h>

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION "1"
#endif
#ifndef THREADS
#define THREADS BERTH_THREADS_PARALLEL
#endif

#ifdef SLOW
__attribute__((constructor)) static void dawdle(void)
{
    while (access(SLOW, F_OK) == 0)
        usleep(20000);
}
#endif

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    return strcmp(volume->name, "refused") != 0
               ? BERTH_DONE
               : berth->fail(call, BERTH_FAILED | BERTH_INVALID, "version " VERSION " refuses");
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    static const char *const levels[] = {"error", "warning", "info", "debug"};
    uint64_t size = berth->number(berth->settings(call), "size");

    (void)self;
    for (uint32_t level = BERTH_LOG_ERROR; level <= BERTH_LOG_DEBUG; level++)
        berth->log(call, level, "version " VERSION " says %s", levels[level]);
    return berth->mount(call, "talker", request->target, "tmpfs",
                        berth->print(call, "size=%" PRIu64, size));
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
    static const struct berth_mounter table = {
        .size = sizeof table, .set_up = set_up, .tear_down = tear_down};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}

static const struct berth_param settings[] = {
    BERTH_PARAM("size", BERTH_SIZE, 0, "1MiB", "of each volume"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = THREADS,
    .name = "talker",
    .version = VERSION,
    .settings = settings,
    .can_support = can_support,
    .new_mounter = new_mounter,
};

BERTH_DRIVER(driver)
