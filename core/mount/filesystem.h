/* SPDX-License-Identifier: MIT */
/* Checking, mounting and growing filesystems. */
#pragma once

#include "model/spec.h"
#include "mount/device.h"
#include "mount/watch.h"

/* A filesystem that is on a device. */
typedef struct FilesystemType {
    Filesystem fs; /* whose tools it takes; FS_AUTO if Berth can only mount it */
    char name[32]; /* the kernel's */
} FilesystemType;

/* The `declared` type; or for FS_AUTO, the one that the device has. */
bool filesystem_find(Filesystem declared, const Device *device, FilesystemType *type,
                     GError **error);

/* Fails if `size` bytes are too few for that type of filesystem. */
bool filesystem_fits(Filesystem fs, uint64_t size, GError **error);

/* Runs `fsck -p`, which repairs only what is safe to repair. The device must be locked. */
bool filesystem_check(Filesystem fs, const Device *device, const Watch *watch, bool *repaired,
                      GError **error);

/* Mounts through libmount, without a mount helper. `options` may be "", but not NULL. */
bool filesystem_mount(const char *source, const char *target, const char *type, const char *options,
                      GError **error);

/*
 * The same for a volume's device. It also diagnoses failures whose cause the kernel only logs, and
 * sets `damaged` if damage may be the cause.
 */
bool filesystem_mount_device(const FilesystemType *type, const Device *device, const char *target,
                             const char *options, bool *damaged, GError **error);

/* Whether a mount's errno can stand for damage, and not for want of memory or permission. */
bool filesystem_is_corrupt(int code);

/* Whether a filesystem of `size` bytes spans its device, but for an end too short to be of use. */
bool filesystem_fills(uint64_t size, uint64_t device_size);

/* Grows the filesystem mounted at `path` to the size of its device. */
bool filesystem_grow(Filesystem fs, const Device *device, const char *path, const Watch *watch,
                     GError **error);

/*
 * Grows a new clone on its locked device, if it could not grow once it is mounted: ext4 then needs
 * CAP_SYS_RESOURCE, which containers lack. An interruption may damage the filesystem, so this is
 * not for the only copy of any data.
 */
bool filesystem_grow_unmounted(Filesystem fs, const Device *device, const Watch *watch,
                               GError **error);
