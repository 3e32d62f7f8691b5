/* SPDX-License-Identifier: MIT */
/* Bind mounts, made whole before they appear. */
#pragma once

#include "model/error.h"

/* Opens `sub_path` beneath `root`, making what is missing if `create`. -1 on failure. */
int bind_open_beneath(int root, const char *sub_path, bool create, GError **error);

/* Binds the one mount at `source` onto `point`, at `target`, with those of `options` that a bind
 * can have. */
bool bind_mount(int source, int point, const char *target, bool read_only, char *const *options,
                GError **error);

/* Puts right a bind that was remounted by hand. */
bool bind_make_read_only(const char *target, GError **error);
