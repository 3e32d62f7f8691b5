/* SPDX-License-Identifier: MIT */
/*
 * Holders: the workloads that stand for a container's or a mount command's use of a volume.
 *
 * A holder is journalled with a count of 0 while it is being mounted, and is counted only as its
 * client is told yes. One that nobody was told of is dropped: at once, or at the next start.
 */
#pragma once

#include "daemon/waiters.h"

#define HOLDER_MOUNT "data"

/* The volume, or the claim that is not an orphan, of that name; else NULL. */
const Spec *holder_source(const Catalog *catalog, const char *name);

/* With one mount of `source`, which the caller may go on to fill in. */
Spec *holder_new(const char *name, Owner owner, const Spec *source);

/*
 * Takes over the request, whose result is { workload, path, changed }. A holder with an `at` is
 * counted only once, as one umount ends it.
 */
void holders_take(Daemon *daemon, Request *request, const Spec *holder, uint64_t wait_ms);

/* Counts one less; a name that holds nothing is no error. The request may have `wait_ms`. */
void holders_release(Daemon *daemon, Request *request, const char *name);

/* The `mount` command. */
void holders_mount(Daemon *daemon, Request *request);

/* Calls `next` once the holders that were unmounted before now have ended. */
void holders_catch_up(Daemon *daemon, Request *request, Answer next);

/* At start. */
void holders_drop_uncounted(Daemon *daemon);
