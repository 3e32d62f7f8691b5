/* SPDX-License-Identifier: MIT */
/* The scratch folder and the mount namespace that the suite works in. */
#pragma once

#include "subject.h"

/* Makes the scratch folder for a test of the driver `file`. */
bool bench_open(Bench *bench, const char *file, GError **error);

/* Moves this process into a new mount namespace, and makes it the parent of all orphans. */
bool bench_enter(Bench *bench, GError **error);

/* Stops the agent, and removes the mounts that are new in that namespace. */
void bench_leave(Bench *bench);

/*
 * Stops the driver's helpers, and removes the scratch folder. With `keep`, the folder stays, so
 * that the driver's records are not lost.
 */
bool bench_close(const Bench *bench, bool keep, GError **error);

/* Frees what bench_open allocated. */
void bench_clear(Bench *bench);
