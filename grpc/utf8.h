/* SPDX-License-Identifier: MIT */
/* A check of UTF-8 for this module, which is linked into a driver and so has no GLib. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The size of the character at the start of `length` > 0 bytes; 0 if it is not valid, or is NUL. */
static inline size_t utf8_character_size(const uint8_t *bytes, size_t length)
{
    static const uint32_t least_of_size[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t size = 0;

    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    while (size < 5 && (bytes[0] & (0x80U >> size)) != 0)
        size++;
    if (size < 2 || size > 4 || size > length)
        return 0;

    uint32_t point = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    if (point < least_of_size[size] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return 0;
    return size;
}
