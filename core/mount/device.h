/* SPDX-License-Identifier: MIT */
/* Block devices. */
#pragma once

#include "base/error.h"
#include "model/observed.h"

typedef struct Device {
    const char *path;
    int fd;
    uint64_t number;
    uint64_t sequence; /* differs for each disk that has had this number since boot */
    uint64_t size;
    bool read_only;
} Device;

#define DEVICE_CLOSED                                                                              \
    {                                                                                              \
        .fd = -1                                                                                   \
    }

bool device_open(const char *path, Device *device, GError **error);
void device_close(Device *device);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Device, device_close)

/* Whether it is certain that the disk with that sequence number is no longer at `path`. */
bool device_is_gone(const char *path, uint64_t sequence);

/* EBUSY if a filesystem, in any namespace, or another exclusive user has it; else 0 or an errno. */
int device_try_claim(const Device *device);

/* The same as a yes or no. What cannot be told is a yes. */
bool device_is_claimed(const Device *device);

/* Takes the lock that a mkfs or fsck of ours inherits, so none of them can still be running. */
bool device_lock(const Device *device, GError **error);

/* A device that cannot be read is an error, never a blank one. */
bool device_probe(const Device *device, Contents *contents, GError **error);

/* Erases every signature, and zeroes the first and last MiB. */
bool device_blank(const Device *device, GError **error);
