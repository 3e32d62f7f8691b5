/* SPDX-License-Identifier: MIT */
/* A loaded driver. */
#pragma once

#include "model/error.h"
#include "model/json.h"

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
    GMutex start_lock;
    bool started;
    GMutex call_lock;
    uint64_t events; /* how many it has been told */
} Driver;

/* Loads the file into this process, for good. */
Driver *driver_load(const char *file, GError **error);
void driver_free(Driver *driver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Driver, driver_free)

bool driver_serves(const Driver *driver, const char *type);

/* A mask of Trait. */
uint32_t driver_traits(const Driver *driver);

/* Copies a table that starts with its size, from a driver built on an older or a newer header. */
#define COPY_TABLE(to, from)                                                                       \
    (memset(to, 0, sizeof *(to)), memcpy(to, from, MIN(sizeof *(to), (from)->size)))
