/* SPDX-License-Identifier: MIT */
/* Making a filesystem that every supported kernel mounts, with old tools or new. */
#pragma once

#include "model/spec.h"
#include "mount/device.h"
#include "mount/watch.h"

/* The device must be blank and locked. `zeroed` says that all of it is known to read as zeroes. */
bool filesystem_make(Filesystem fs, const Device *device, const char *uuid, bool zeroed,
                     const Watch *watch, GError **error);
