/* SPDX-License-Identifier: MIT */
/*
 * System calls that block while a server is away. Each runs on a thread that can be left behind:
 * so the driver must be BERTH_THREADS_PROCESS, where the end of each call kills the thread.
 */
#pragma once

#include <stdint.h>

/* Each returns an errno; ETIMEDOUT if it has not returned in time. */

/* Asks the server about the mount's root, past every cache. */
int probe_within(const char *path, uint64_t milliseconds);
int unmount_within(const char *path, int flags, uint64_t milliseconds);
