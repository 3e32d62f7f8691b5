/* SPDX-License-Identifier: MIT */
/* A driver that the loader accepts, until one of these macros is given another value. */
#undef BERTH_HOST
#include <berth/driver.h>

#include <stdlib.h>
#include <unistd.h>

#ifndef NAME
#define NAME "fit"
#endif
#ifndef FEATURES
#define FEATURES 0
#endif

#ifdef ON_LOAD
__attribute__((constructor)) static void on_load(void)
{
    ON_LOAD();
}
#endif

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    (void)mounter;
    return berth->fail(call, BERTH_FAILED, "%s cannot be mounted", volume->name);
}

static const struct berth_driver driver = {
    .size = sizeof driver,
    .features = FEATURES,
    .name = NAME,
    .new_mounter = new_mounter,
};

BERTH_DRIVER(driver)
