/* SPDX-License-Identifier: MIT */
/*
 * Holders: the workloads that stand for a container's or a mount command's use of a volume.
 *
 * A holder is journalled with a use count of 0 while it is being mounted, and the count rises only
 * when its client is sent success. A holder left at 0 is removed, at once or at the next start.
 */
#pragma once

#include "daemon/waiters.h"

#define HOLDER_MOUNT "data"

/* The volume, or the claim that is not an orphan, of that name; else NULL. */
const Spec *holder_source(const Catalog *catalog, const char *name);

/* A new holder with one mount of `source`, whose other fields the caller may fill in. */
Spec *holder_new(const char *name, Owner owner, const Spec *source);

/*
 * Mounts the holder and raises its count. Takes over the request, whose result is { workload, path,
 * changed }. A holder with an `at` is counted only once, since one umount ends it.
 */
void holders_acquire(Daemon *daemon, Request *request, const Spec *holder, uint64_t wait_ms);

/*
 * Lowers the count, and removes the holder at 0. An unknown name is no error. Takes over the
 * request, which may have `wait_ms`.
 */
void holders_release(Daemon *daemon, Request *request, const char *name);

/* The `mount` command. */
void holders_mount(Daemon *daemon, Request *request);

/* Calls `next` once holders that umount(8) has already unmounted are removed, or after 1 s. */
void holders_catch_up(Daemon *daemon, Request *request, Answer next);

/* Removes the holders whose count is 0. Called at start. */
void holders_drop_uncounted(Daemon *daemon);
