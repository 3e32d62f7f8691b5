/* SPDX-License-Identifier: MIT */
/* Opening, locking, probing and wiping block devices. */
#pragma once

#include "base/error.h"
#include "model/observed.h"

/* An open block device. Initialise it with DEVICE_CLOSED. */
typedef struct Device {
    const char *path;
    int fd;
    uint64_t number;   /* its dev_t */
    uint64_t sequence; /* differs for each disk that has had this number since boot */
    uint64_t size;
    bool read_only;
} Device;

#define DEVICE_CLOSED ((Device){.fd = -1})

/* Opens it read-only. `path` is not copied, and must outlive `device`. */
bool device_open(const char *path, Device *device, GError **error);
void device_close(Device *device);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Device, device_close)

/*
 * Finds the device for a link such as /dev/disk/by-uuid/UUID that udev has not made, as mount(8)
 * would for that tag. NULL if the path is no such link, or no device has the tag.
 */
char *device_behind_link(const char *link);

/* Whether it is certain that the disk with that sequence number is no longer at `path`. */
bool device_is_gone(const char *path, uint64_t sequence);

/* EBUSY if a filesystem, in any namespace, or another exclusive user has it; else 0 or an errno. */
int device_try_claim(const Device *device);

/* Whether device_try_claim() fails, so an error counts as claimed. */
bool device_is_claimed(const Device *device);

/*
 * Takes the flock that Berth's mkfs and fsck inherit, which proves that none is still running.
 * Waits up to a second. The lock lasts until the device is closed.
 */
bool device_lock(const Device *device, GError **error);

/* Finds out what the device holds. A read error is a failure, never taken for a blank device. */
bool device_probe(const Device *device, Contents *contents, GError **error);

/* Erases every signature, and zeroes the first and last MiB. */
bool device_blank(const Device *device, GError **error);
