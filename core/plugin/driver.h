/* SPDX-License-Identifier: MIT */
/* A driver: its file loaded into this process, or only described by the process that runs it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <berth/driver.h>
#include <sys/stat.h>

/* How the names of drivers' files end: that of a shared object, and that of a program. */
#define DRIVER_LIBRARY_SUFFIX ".so"
#define DRIVER_PROGRAM_SUFFIX ".driver"

/* A driver declares three lists: its own settings, a class's params and a volume's params. */
typedef enum ParamSet { PARAMS_SETTINGS, PARAMS_CLASS, PARAMS_VOLUME, PARAM_SET_COUNT } ParamSet;

/* One such list, and its default values by name. */
typedef struct Params {
    GPtrArray *declared; /* of struct berth_param, padded to this build's size */
    json_t *defaults;
} Params;

/* driver_load makes a loaded one, and description_read a described one. */
typedef struct Driver {
    char *file;
    struct berth_driver table; /* padded with zeros to this build's size */
    Params params[PARAM_SET_COUNT];
    uint32_t traits; /* a mask of Trait */

    /* Set only in a described driver, whose callbacks are stubs. */
    json_t *description;
    GPtrArray *arena;            /* what else its table points to */
    struct Driver *loaded;       /* once it has been called in this process */
    struct Isolation *isolation; /* NULL outside the daemon, except for a program */
    bool owns_isolation;
    struct Registry *registry; /* the daemon's; or NULL */
    struct stat file_status;   /* from before it was described */
    bool shadowed; /* an earlier file is still loaded where calls would go, so they go to a child */

    GMutex start_lock;
    bool started;     /* its init has succeeded */
    GMutex call_lock; /* serialises notify, and all calls with BERTH_THREADS_SERIAL */
    uint64_t events;  /* how many notifications it has had */
} Driver;

/* Whether the file is a program that speaks the wire, and not a shared object. */
static inline bool driver_is_program(const char *file)
{
    return g_str_has_suffix(file, DRIVER_PROGRAM_SUFFIX);
}

/*
 * Makes a driver that can be called. A shared object is loaded into this process, where it stays
 * even after driver_free; a program is started, and runs until then. NULL on failure.
 */
Driver *driver_load(const char *file, GError **error);

/* The same for a program, which has `limit_ms` to describe itself. */
Driver *driver_start(const char *file, int64_t limit_ms, GError **error);

/* Checks the table, and makes a driver with a copy of it. NULL on failure. */
Driver *driver_from_table(const char *file, const struct berth_driver *given, GError **error);

/* Whether its code is in this process. */
bool driver_is_loaded(Driver *driver);

/* Ends the process of a program that driver_start has started. */
void driver_stop(Driver *driver);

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
