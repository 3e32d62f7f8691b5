/* SPDX-License-Identifier: MIT */
/* Bind mounts. Each gets its flags while detached, so it is never visible without them. */
#pragma once

#include "mount/point.h"

/* Opens `sub_path` beneath `root`, making what is missing if `create`. -1 on failure. */
int bind_open_beneath(int root, const char *sub_path, bool create, GError **error);

/*
 * Binds the descriptor `source` at `point`, not recursively. Options that a bind cannot have are
 * ignored. `options` and `idmap` may be NULL.
 */
bool bind_mount(int source, const Point *point, bool read_only, char *const *options,
                const char *idmap, GError **error);

/* Gives a mount that another has made what bind_mount would have: those options, and privacy. */
bool bind_set_options(const char *target, char *const *options, GError **error);

/* Makes a bind read-only again after someone has remounted it writable. */
bool bind_make_read_only(const char *target, GError **error);
