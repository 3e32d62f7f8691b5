/* SPDX-License-Identifier: MIT */
/* The drivers in the driver folders. Safe for any thread; a driver that loaded stays for good. */
#pragma once

#include "plugin/driver.h"

typedef struct Registry Registry;

/* `folders` ends in NULL; if it is NULL, the usual ones are used. One may be a driver's file. */
Registry *registry_new(const char *const *folders);
void registry_free(Registry *registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registry, registry_free)

/* The folders that are searched, as absolute paths, ending in NULL. */
const char *const *registry_folders(const Registry *registry);

/*
 * Tries, each in a child, the files that are new or failed before. A driver that yields is left out
 * while another has its name, or a file of that name has failed.
 */
void registry_scan(Registry *registry);

/* Before the first scan: lets drivers run isolated, and isolates those that crashed the daemon. */
void registry_supervise(Registry *registry, const char *run_dir, const char *state_dir);

/* Whether a file failed for want of time. */
bool registry_has_slow_files(Registry *registry);

/* Gives each such file much longer, and holds nothing up. Gives the first that loads, or NULL. */
const Driver *registry_retry_slow_files(Registry *registry);

/* Reads the file of a driver that runs outside berthd anew, and replaces its process. */
bool registry_restart(Registry *registry, const char *name, GError **error);

/*
 * Call this before the driver's file is loaded anew. If that has been replaced, it announces the
 * new version, and points `*driver` to it. False if the new file is not usable.
 */
bool registry_follow_file(Driver **driver, GError **error);

/* Whether it gives way to any other driver of its name or type. */
static inline bool driver_yields(const Driver *driver)
{
    return (driver->table.flags & BERTH_DRIVER_YIELDS) != 0;
}

/* NULL if there is none. The registry owns the driver. */
Driver *registry_find(Registry *registry, const char *name);

/* A new array of the usable drivers, which stay the registry's. */
GPtrArray *registry_drivers(Registry *registry);

/* A new reference to the last scan's failures: [ { name, file, error, slow } ], named after the
 * file. */
json_t *registry_failures(Registry *registry);
