/* SPDX-License-Identifier: MIT */
/* A driver: its file loaded into this process, or only described by a child that loaded it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <berth/driver.h>

/* A driver declares three lists: its own settings, a class's params and a volume's params. */
typedef enum ParamSet { PARAMS_SETTINGS, PARAMS_CLASS, PARAMS_VOLUME, PARAM_SET_COUNT } ParamSet;

/* One such list, and its default values by name. */
typedef struct Params {
    GPtrArray *declared; /* of struct berth_param, padded to this build's size */
    json_t *defaults;
} Params;

/* driver_load makes a loaded one, and driver_from_description a described one. */
typedef struct Driver {
    char *file;
    struct berth_driver table; /* padded with zeros to this build's size */
    Params params[PARAM_SET_COUNT];
    uint32_t traits; /* a mask of Trait */
    bool validates;  /* it has can_support or volume_id */
    bool has_notify; /* it has notify */

    /* Set only in a described driver, whose table has no callbacks. */
    json_t *description;
    char **types;
    struct Driver *loaded;       /* once it has been called in this process */
    struct Isolation *isolation; /* not owned; NULL outside the daemon */

    GMutex start_lock;
    bool started;     /* its init has succeeded */
    GMutex call_lock; /* serialises notify, and all calls with BERTH_THREADS_SERIAL */
    uint64_t events;  /* how many notifications it has had */
} Driver;

/* Loads the file into this process, where it stays even after driver_free. NULL on failure. */
Driver *driver_load(const char *file, GError **error);

/* Convert to and from JSON all that the host needs to know of a driver without calling it. */
json_t *driver_describe(const Driver *driver);
Driver *driver_from_description(const char *file, json_t *description, GError **error);

/* Accepts NULL. */
void driver_free(Driver *driver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Driver, driver_free)

/* Whether the driver declares that type of volume. */
bool driver_serves(const Driver *driver, const char *type);

/* Copies a table that starts with its size, from a driver built on an older or a newer header. */
#define COPY_TABLE(to, from)                                                                       \
    (memset(to, 0, sizeof *(to)), memcpy(to, from, MIN(sizeof *(to), (from)->size)))

/* Holds the mutex until the end of the enclosing block. */
#define LOCK_SCOPE(mutex) g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(mutex)

/* A struct's plain members are listed once, in a macro that applies one of these to each. */
#define PUT_MEMBER(json, from, type, member) put_##type(json, #member, (from)->member);
#define GET_MEMBER(json, to, type, member)                                                         \
    (to)->member = (__typeof__((to)->member))get_##type(json, #member);
