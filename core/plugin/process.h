/* SPDX-License-Identifier: MIT */
/* A driver in a process of its own, which can crash or be killed without harm. */
#pragma once

#include "plugin/call.h"

/* Loads the file in a child, and gives the driver's name; NULL if it fails, crashes or hangs. */
char *process_try_driver(const char *file, GError **error);

/* The same, but gives all that the child learnt. The file is not loaded here. */
Driver *process_describe_driver(const char *file, GError **error);

/* A child that dies, or is killed at the deadline, leaves the call uncertain. */
bool process_run_call(Call *call);
