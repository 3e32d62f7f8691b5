/* SPDX-License-Identifier: MIT */
/* A driver that mounts a device by itself, counts its usage by itself, and has much to say. */
#undef BERTH_HOST /* the linter defines it for all tests */
#include <berth/driver.h>

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const berth_values *params = request->volume->params;
    const char *device = berth->text(params, "device");

    (void)self;
    if (berth->number(params, "fails"))
        return berth->fail(call, BERTH_FAILED, "the tool says:\nno such pool\n");
    berth->log(call, BERTH_LOG_WARNING, "first line\nsecond line\n");
    berth->set_text(call, "server", "acme-7");
    berth->set_number(call, "lun", 12);
    return berth->mount(call, device != NULL ? device : "teller", request->target,
                        device != NULL ? "ext4" : "tmpfs",
                        device != NULL ? "errors=remount-ro" : "");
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

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    if (berth->number(request->volume->params, "ails"))
        berth->health(call, BERTH_DEGRADED, "two paths are down:\r\n\tsda\n\tsdb\n");
    return BERTH_DONE;
}

static berth_status usage(berth_call *call, const struct berth_request *request,
                          struct berth_usage *figures)
{
    (void)call;
    figures->capacity = 100;
    figures->used = berth->number(request->volume->params, "used");
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("device", BERTH_PATH, 0, NULL, "with ext4; without it, the volume is a tmpfs"),
    BERTH_PARAM("fails", BERTH_FLAG, 0, NULL, "set_up fails"),
    BERTH_PARAM("ails", BERTH_FLAG, 0, NULL, "it is degraded"),
    BERTH_PARAM("used", BERTH_NUMBER, 0, NULL, "per cent"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .name = "teller",
    .version = "1",
    .volume_params = volume_params,
    .new_mounter = new_mounter,
    .check_health = check_health,
    .usage = usage,
};

BERTH_DRIVER(driver)
