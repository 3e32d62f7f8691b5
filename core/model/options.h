/* SPDX-License-Identifier: MIT */
/* Mount options. */
#pragma once

#include "base/error.h"

/* Those that belong to a mount rather than to its filesystem, and so also work on a bind. */
extern const char *const bind_option_names[];

/* Each must be one option, and none may change what is mounted or contradict another. */
bool options_check(const char *const *options, GError **error);

/* Comma-separated, in the order written. `options` may be NULL. */
char *options_join(char *const *options);
