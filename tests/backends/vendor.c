/* SPDX-License-Identifier: MIT */
/* A vendor's driver from the time of the first release, called NAME, for the type TYPE. */
#undef BERTH_HOST
#include <berth/driver.h>

#ifndef NAME
#define NAME "acme"
#endif
#ifndef TYPE
#define TYPE NAME
#endif

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    berth->set_text(call, BERTH_KEY_PATH, berth->text(request->volume->params, "folder"));
    return BERTH_DONE;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter folder = {
        .size = sizeof folder,
        .attributes = BERTH_MOUNTER_EXISTING_PATH,
        .set_up = set_up,
    };

    (void)call;
    (void)volume;
    *mounter = &folder;
    return BERTH_DONE;
}

static const char *const types[] = {TYPE, NULL};

/* It takes the bundled lvm's params too, so that both drivers could serve one volume. */
static const struct berth_param params[] = {
    BERTH_PARAM("folder", BERTH_PATH, 0, NULL, "what to mount"),
    BERTH_PARAM("vg", BERTH_TEXT, 0, NULL, "ignored"),
    BERTH_PARAM("lv", BERTH_TEXT, 0, NULL, "ignored"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .name = NAME,
    .types = types,
    .volume_params = params,
    .new_mounter = new_mounter,
};

BERTH_DRIVER(driver)
