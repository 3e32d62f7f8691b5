/* SPDX-License-Identifier: MIT */
/*
 * A driver built on the frozen copy of the header, as one that was shipped long ago. Each callback
 * names itself in its results, so the test sees it if two have changed places.
 */
#undef BERTH_HOST
#include "frozen/berth/driver.h"

#include <inttypes.h>

static berth_status echo(berth_call *call, const struct berth_request *request, const char *name)
{
    const struct berth_volume *volume = request->volume;

    berth->set_text(call, "called", name);
    berth->set_text(call, "seen",
                    berth->print(call, "%s %s %" PRIu64 " %s %s %" PRIu64 " %s %s", volume->name,
                                 volume->type, volume->bytes, berth->text(volume->params, "colour"),
                                 berth->text(request->facts, "fact"),
                                 berth->number(berth->settings(call), "patience"), request->node,
                                 request->target));
    return BERTH_DONE;
}

#define PLAIN(name)                                                                                \
    static berth_status name(berth_call *call, const struct berth_request *request)                \
    {                                                                                              \
        return echo(call, request, #name);                                                         \
    }
#define METHOD(tag, name)                                                                          \
    static berth_status name(const struct tag *self, berth_call *call,                             \
                             const struct berth_request *request)                                  \
    {                                                                                              \
        (void)self;                                                                                \
        return echo(call, request, #name);                                                         \
    }

PLAIN(provision)
PLAIN(delete_volume)
PLAIN(recycle)
PLAIN(expand)
PLAIN(check_health)
METHOD(berth_mounter, set_up)
METHOD(berth_mounter, tear_down)
METHOD(berth_attacher, attach)
METHOD(berth_attacher, detach)
METHOD(berth_attacher, open_device)
METHOD(berth_attacher, refresh_device)
METHOD(berth_attacher, close_device)

static berth_status usage(berth_call *call, const struct berth_request *request,
                          struct berth_usage *found)
{
    *found = (struct berth_usage){found->size, 0, 1, 2, 3, 4, 5};
    berth->health(call, BERTH_DEGRADED, "%s is old", request->volume->name);
    return BERTH_DONE;
}

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "no %s", volume->name);
}

/* Uses the last service as a driver must use any that an older host may lack. */
static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    if (!BERTH_HAS(berth_host, berth, reconcile))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "the host is too old");
    berth->reconcile(volume->name);
    return BERTH_DONE;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {sizeof table, BERTH_MOUNTER_EXISTING_PATH, set_up,
                                               tear_down, NULL};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher table = {
        .size = sizeof table,
        .attach = attach,
        .detach = detach,
        .open_device = open_device,
        .refresh_device = refresh_device,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &table;
    return BERTH_DONE;
}

static const struct berth_param settings[] = {
    BERTH_PARAM("patience", BERTH_DURATION, 0, "2s", "a setting"),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM_CHOICE("colour", "red|green", 0, "green", "a param"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .name = "frozen",
    .version = "1",
    .settings = settings,
    .volume_params = volume_params,
    .can_support = can_support,
    .volume_id = volume_id,
    .new_mounter = new_mounter,
    .new_attacher = new_attacher,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .expand = expand,
    .usage = usage,
    .check_health = check_health,
};

BERTH_DRIVER(driver)
