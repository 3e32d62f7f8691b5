/* SPDX-License-Identifier: MIT */
/* Bind mounts, made whole before they appear. */
#pragma once

#include "mount/point.h"

/* Opens `sub_path` beneath `root`, making what is missing if `create`. -1 on failure. */
int bind_open_beneath(int root, const char *sub_path, bool create, GError **error);

/* Binds the one mount at `source`, with those of `options` that a bind can have. */
bool bind_mount(int source, const Point *point, bool read_only, char *const *options,
                GError **error);

/* Puts right a bind that was remounted by hand. */
bool bind_make_read_only(const char *target, GError **error);
