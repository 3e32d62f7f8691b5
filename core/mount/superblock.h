/* SPDX-License-Identifier: MIT */
/* The few facts of a superblock that libblkid does not give in every supported version. */
#pragma once

#include "model/spec.h"

enum { SUPERBLOCK_UUID_BYTES = 16 };

/* What superblock_read() has decoded. */
typedef struct Superblock {
    uint64_t size; /* how much of the device the filesystem spans, in bytes */
    uint8_t uuid[SUPERBLOCK_UUID_BYTES];
    bool needs_replay;  /* always false for XFS, whose superblock does not say */
    bool has_checksums; /* only for ext4: the feature metadata_csum */
} Superblock;

/* Fails if the device that is open as `fd` cannot be read, or holds no such filesystem. */
bool superblock_read(int fd, Filesystem fs, Superblock *superblock, GError **error);

/* Converts a UUID to the bytes that a superblock has. False if the text is none. */
bool superblock_parse_uuid(const char *text, uint8_t bytes[SUPERBLOCK_UUID_BYTES]);
