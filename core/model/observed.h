/* SPDX-License-Identifier: MIT */
/* What the kernel and the drivers say of a volume. */
#pragma once

#include "base/one-byte.h"

#include <stdbool.h>
#include <stdint.h>

/* A mount is known by the file at its root. Mount numbers are reused, and differ by namespace. */
typedef struct MountId {
    uint64_t device, inode; /* both 0 if unknown */
    uint64_t number;        /* 0 if it has not been seen mounted */
    uint64_t folder;        /* identifies the mount point's parent, even if renamed; or 0 */
} MountId;

static inline bool mount_id_known(MountId id)
{
    return id.device != 0 || id.inode != 0;
}

static inline bool mount_id_same_root(MountId left, MountId right)
{
    return left.device == right.device && left.inode == right.inode;
}

/* Whether a journalled mount is still in the kernel's mount table. */
typedef enum Presence {
    PRESENCE_THERE,
    PRESENCE_GONE,
    PRESENCE_COVERED, /* still mounted, but another's mount hides it */
    PRESENCE_ALTERED, /* still mounted, but moved, made writable, or its sub-path removed */
    PRESENCE_UNKNOWN,
} Presence;

/* What a mount point has beneath its mount. */
typedef enum ONE_BYTE PointContents {
    POINT_UNKNOWN, /* it has not been looked at, and so may not be sealed either */
    POINT_EMPTY,
    POINT_HIDING,
} PointContents;

/* A volume's space, in bytes, and its inodes. The figures are valid only if `known`. */
typedef struct Usage {
    bool known;
    uint64_t capacity, used, available;
    uint64_t inodes, inodes_used;
} Usage;

/* The result of a health check. The first five match the driver interface's values. */
typedef enum ONE_BYTE Health {
    HEALTH_HEALTHY,
    HEALTH_DEGRADED,
    HEALTH_UNREACHABLE,
    HEALTH_STALE,
    HEALTH_MISSING,
    HEALTH_HUNG,
    HEALTH_READ_ONLY,
    HEALTH_NEARLY_FULL,
    HEALTH_FAILED,
    HEALTH_UNKNOWN,
} Health;

static inline const char *health_name(Health health)
{
    static const char *const names[] = {"healthy", "degraded",  "unreachable", "stale",  "missing",
                                        "hung",    "read-only", "nearly-full", "failed", "unknown"};

    return names[health];
}

/* Whether the volume still works, though it may need attention. */
static inline bool health_is_usable(Health health)
{
    return health == HEALTH_HEALTHY || health == HEALTH_DEGRADED || health == HEALTH_NEARLY_FULL;
}

/* What a device holds. */
typedef struct Contents {
    uint64_t size;
    char type[32];            /* of a filesystem or other signature; "" if there is none */
    char uuid[40];            /* of that filesystem */
    char partition_table[32]; /* "" if there is none */
    bool is_filesystem;       /* and not swap, or a member of a RAID or volume group */
    bool zero_ends;           /* its first and last MiB are zero */
} Contents;
