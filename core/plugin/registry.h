/* SPDX-License-Identifier: MIT */
/* The drivers in the driver folders. Safe for any thread; a driver that loaded stays for good. */
#pragma once

#include "plugin/driver.h"

typedef struct Registry Registry;

/* `folders` ends in NULL; if it is NULL, the usual ones are used. */
Registry *registry_new(const char *const *folders);
void registry_free(Registry *registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registry, registry_free)

const char *const *registry_folders(const Registry *registry);

/* Loads the files that are new or failed before. Each is tried in a child first. */
void registry_scan(Registry *registry);

Driver *registry_find(Registry *registry, const char *name);

/* The loaded ones; the array does not own them. */
GPtrArray *registry_drivers(Registry *registry);

/* [ { name, file, error } ], where the name is the file's. */
json_t *registry_failures(Registry *registry);
