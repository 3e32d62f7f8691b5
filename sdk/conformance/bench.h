/* SPDX-License-Identifier: MIT */
/* The namespace and the scratch folder that the suite works in. */
#pragma once

#include "subject.h"

/*
 * Enters a new mount namespace and makes the scratch folder, whose "drivers" holds only a link to
 * the driver `file`.
 */
bool bench_open(Bench *bench, const char *file, GError **error);

/*
 * Stops the agent, and removes new mounts and the scratch folder. With `keep`, the folder stays, so
 * that the driver's records are not lost.
 */
bool bench_close(Bench *bench, bool keep, GError **error);
