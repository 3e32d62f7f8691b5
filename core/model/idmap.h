/* SPDX-License-Identifier: MIT */
/* The key `idmap` of a mount, such as "0:100000:65536". */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The mount shows `count` users and groups, from `on_disk` on, as those from `shown` on. */
typedef struct IdRange {
    uint32_t on_disk, shown, count;
} IdRange;

/* The error reads on from the key's name. */
bool idmap_parse(const char *text, IdRange *range, GError **error);
