/* SPDX-License-Identifier: MIT */
/* A driver's entry in the configuration: how it is run, and its settings. */
#include "model/schema.h"

const char *const log_level_names[] = {"info", "error", "warning", "debug", NULL};

static const Field keys[] = {
    NAME_KEY,
    KEY("isolate", as.driver.isolate, FIELD_FLAG),
    KEY("timeout", as.driver.timeout_ms, FIELD_DURATION),
    CHOICE_KEY("log_level", as.driver.log_level, log_level_names),
    KEY("settings", as.driver.settings, FIELD_GROUP),
    ORIGIN_KEYS,
    {0},
};

json_t *driver_settings(const Spec *entry)
{
    return entry != NULL ? as_driver(entry)->settings : NULL;
}

const KindInfo driver_kind = {
    .name = "driver",
    .plural = "drivers",
    .rank = 30,
    .sections = (const char *const[]){"drivers", NULL},
    .keys = keys,
};
