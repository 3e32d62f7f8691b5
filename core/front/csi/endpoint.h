/* SPDX-License-Identifier: MIT */
/* The socket that berth-csi listens on. */
#pragma once

#include "base/error.h"

/* The path in unix://PATH, unix:PATH or /PATH, for g_free. NULL if it is none of these. */
char *endpoint_path(const char *endpoint, GError **error);

/* Gives a listening socket that only this user can reach, and that does not block; or -1. */
int endpoint_listen(const char *path, GError **error);
