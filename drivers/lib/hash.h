/* SPDX-License-Identifier: MIT */
/* The hash in names and ids that are kept on the storage, so it must never change. */
#pragma once

#include <stdint.h>

/* FNV-1a. */
static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (; *text != '\0'; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}
