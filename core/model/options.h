/* SPDX-License-Identifier: MIT */
/* Checks and joins mount options. */
#pragma once

#include "base/error.h"

/* The options that belong to a mount rather than to its filesystem, and so work on a bind. */
extern const char *const bind_option_names[];

/* Fails unless each item is one option, and none changes what is mounted or contradicts another. */
bool options_check(const char *const *options, GError **error);

/* The options with commas between them, for g_free. `options` may be NULL. */
char *options_join(char *const *options);
