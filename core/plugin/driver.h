/* SPDX-License-Identifier: MIT */
/* A driver: its file loaded into this process, or only described by a child that loaded it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <berth/driver.h>

typedef enum ParamSet { PARAMS_SETTINGS, PARAMS_CLASS, PARAMS_VOLUME, PARAM_SET_COUNT } ParamSet;

typedef struct Params {
    GPtrArray *declared; /* of struct berth_param, each of full length */
    json_t *defaults;
} Params;

typedef struct Driver {
    char *file;
    struct berth_driver table; /* of full length: what the driver's lacks is zero */
    Params params[PARAM_SET_COUNT];
    uint32_t traits;
    bool judges;  /* it has can_support or volume_id */
    bool listens; /* it has notify */

    /* Only in one that is described, whose table has no callbacks. */
    json_t *description;
    const char **types;
    struct Driver *loaded;       /* once it has been called in this process */
    struct Isolation *isolation; /* not owned; NULL outside the daemon */

    GMutex start_lock;
    bool started;
    GMutex call_lock;
    uint64_t events; /* how many it has been told */
} Driver;

/* Loads the file into this process, for good. */
Driver *driver_load(const char *file, GError **error);

/* All that the host needs to know of a loaded driver, short of calling it; and back. */
json_t *driver_describe(const Driver *driver);
Driver *driver_from_description(const char *file, json_t *description, GError **error);

void driver_free(Driver *driver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Driver, driver_free)

bool driver_serves(const Driver *driver, const char *type);

/* A mask of Trait. */
uint32_t driver_traits(const Driver *driver);

/* Copies a table that starts with its size, from a driver built on an older or a newer header. */
#define COPY_TABLE(to, from)                                                                       \
    (memset(to, 0, sizeof *(to)), memcpy(to, from, MIN(sizeof *(to), (from)->size)))
