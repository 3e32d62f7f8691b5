/* SPDX-License-Identifier: MIT */
/*
 * Finds and removes a mapping of the device mapper. This takes no library, and unlike
 * libcryptsetup it also removes a mapping whose maker was killed before giving it a table.
 */
#pragma once

#include "mount/device.h"

/* What the kernel says of a name. */
typedef struct Mapping {
    bool exists;
    bool live;       /* it has a table, and takes I/O */
    uint64_t number; /* its dev_t */
    char path[160];  /* of its node */
} Mapping;

/* A kernel without the device mapper has no mappings. */
bool mapping_find(const char *name, Mapping *mapping, GError **error);

/* Whether the mapping lies right on the device. */
bool mapping_is_on(const Mapping *mapping, const Device *device);

/* Succeeds if there is no such mapping, and fails with REASON_IN_USE while it is open. */
bool mapping_remove(const char *name, GError **error);
