/* SPDX-License-Identifier: MIT */
/* Uses each of the header's macros, in what is both C99 and C++11. */
#undef BERTH_HOST
#include <berth/driver.h>

static const struct berth_param settings[] = {
    BERTH_PARAM("path", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL, "a path"),
    BERTH_PARAM_CHOICE("transport", "tcp|rdma", 0, "tcp", "a choice"),
    BERTH_RECYCLE_SETTINGS("60s"),
    BERTH_PARAMS_END,
};

static berth_status init(berth_call *call)
{
    berth_status status = berth->fail(call, BERTH_FAILED | BERTH_DENIED, "%d", 1);

    return BERTH_HAS(berth_host, berth, lock) ? BERTH_OUTCOME(status) : BERTH_REASON(status);
}

/* C++ has no designated initializers before C++20, so there a function fills the table in. */
static const struct berth_driver *table(void)
{
    static struct berth_driver driver;

    driver.size = sizeof driver;
    driver.name = "portable";
    driver.settings = settings;
    driver.init = init;
    return &driver;
}

BERTH_DRIVER(*table())
