/* SPDX-License-Identifier: MIT */
/*
 * Read-only mounts of a writable device. A read-only bind of a device's node stops no write, so
 * they show a read-only loop device on top of it instead. The first such mount attaches that
 * device, and it belongs to the layer `stage` from then on. It is found by its label, and so needs
 * nothing in the journal.
 */
#pragma once

#include "exec/job.h"
#include "mount/loop.h"

/* Whether that mount of the step's volume is such a one. */
bool read_only_needs_loop(const Step *step, const MountTarget *mount_target);

/* Opens the volume's loop device, which it attaches if there is none. */
bool read_only_attach(const Job *job, Loop *loop, GError **error);

/* Opens it by way of a mount of it. Returns an errno: ENXIO if `path` shows anything else. */
int read_only_open(const Step *step, const char *path, Loop *loop);

/* Whether it is certain that a mount that needs the loop device does not show it. */
bool read_only_is_lost(const Step *step, const MountTarget *mount_target);

/* These succeed if the volume has no such device. One that anything still holds is not detached. */
bool read_only_grow(const Job *job, GError **error);
bool read_only_detach(const Job *job, GError **error);
