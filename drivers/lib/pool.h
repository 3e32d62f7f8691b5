/* SPDX-License-Identifier: MIT */
/* The figures of a pool that is a folder: those of its filesystem, as df shows them. */
#pragma once

#include <berth/driver.h>

/* Fills in the figures of the filesystem that has the open `folder`, and calls the pool `name`. */
berth_status pool_measure(berth_call *call, int folder, const char *name, struct berth_pool *pool);

/*
 * Does pool_usage for a driver whose classes name a folder in the param `pool`, and whose volumes
 * lie at the path in the param `key`. It leaves the flags alone.
 */
berth_status pool_measure_local(berth_call *call, const struct berth_volume *volume,
                                const char *key, struct berth_pool *pool);

/*
 * Completes the usage of a folder whose quota gave `used`, `inodes_used`, and as `capacity` its
 * limit or 0. The folder has no more room than its filesystem.
 */
berth_status pool_complete_usage(berth_call *call, int folder, const char *path,
                                 struct berth_usage *usage);
