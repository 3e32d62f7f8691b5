/* SPDX-License-Identifier: MIT */
/* A driver in a process of its own, which can crash or be killed without harm. */
#pragma once

#include "plugin/call.h"

/* The time that a driver has to load: at first, so that it delays no other; and at most. */
enum { LOAD_FIRST_MS = 5000, LOAD_SLOW_MS = 60000 };

/* Loads the file in a child. Returns the driver's name, for g_free; NULL on any failure. */
char *process_try_driver(const char *file, GError **error);

/* The same, but returns a described driver, for driver_free. The file is not loaded here. */
Driver *process_describe_driver(const char *file, int64_t limit_ms, GError **error);

/* Makes the call in a new child. If that dies, or is killed at the deadline, it is uncertain. */
bool process_run_call(Call *call);
