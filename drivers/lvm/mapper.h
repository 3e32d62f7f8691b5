/* SPDX-License-Identifier: MIT */
/*
 * What the device mapper says of active logical volumes. A question takes microseconds and no
 * lock, where a run of lvm reads every disk. The strings belong to the call.
 */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>
#include <sys/types.h>

/* The device of an active logical volume. */
typedef struct Mapping {
    const char *path; /* /dev/dm-N, which is there with udev or without; NULL if it is inactive */
    const char *sysfs;
    dev_t number;
    const char *name, *uuid;
    int32_t open_count;
    bool suspended;
    /* Of its first target: the kind, such as "thin", and the status line. */
    const char *target, *status;
} Mapping;

/* `layer` is NULL for the volume itself, or names one of the devices beneath it, as "tpool". */
berth_status mapper_find(berth_call *call, const char *vg, const char *lv, const char *layer,
                         Mapping *mapping);

/* The same for a volume that has just been activated, and so must have a device. */
berth_status mapper_require(berth_call *call, const char *vg, const char *lv, Mapping *mapping);

/* The name of the pool that an active thin volume is in; NULL if that cannot be told. */
const char *mapper_pool_of(berth_call *call, const char *vg, const Mapping *thin);

/* A thin pool that was full refuses writes, and even a flush, until it commits what was freed. */
void mapper_commit_pool(berth_call *call, const char *vg, const char *pool);

/* Its size; 0 if that cannot be read. */
uint64_t mapper_bytes(berth_call *call, const Mapping *mapping);
