/* SPDX-License-Identifier: MIT */
/* Checking, mounting and growing filesystems. */
#pragma once

#include "model/spec.h"
#include "mount/device.h"
#include "mount/watch.h"

bool filesystem_fits(Filesystem fs, uint64_t size, GError **error);

/* Repairs what is safe to repair. The device must be locked. */
bool filesystem_check(Filesystem fs, const Device *device, const Watch *watch, bool *repaired,
                      GError **error);

/* Runs no mount helper. */
bool filesystem_mount(const char *source, const char *target, const char *type, const char *options,
                      GError **error);

/* Grows the filesystem mounted at `path` to the size of its device. */
bool filesystem_grow(Filesystem fs, const Device *device, const char *path, const Watch *watch,
                     GError **error);
