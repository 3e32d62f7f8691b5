/* SPDX-License-Identifier: MIT */
/* What sysfs says about a block device. Names and numbers change at boot; identities do not. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>
#include <sys/types.h>

/* A block device. Its strings belong to the call. */
typedef struct Disk {
    const char *path; /* with no link in it */
    dev_t number;
    const char *identity;
} Disk;

/*
 * A disk may have several identities, and a new kernel may add one. If it has `preferred`, which
 * may be NULL, that is the one given.
 */
berth_status disk_find(berth_call *call, const char *path, const char *preferred, Disk *disk);

/* Has the kernel read the disk's size again, where it does not do so by itself. */
berth_status disk_rescan(berth_call *call, const Disk *disk);

/* Differs after each boot. */
const char *disk_boot_id(berth_call *call);
