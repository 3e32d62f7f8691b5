/* SPDX-License-Identifier: MIT */
/* The kernel's small files. Strings belong to the call. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* The file's text, trimmed and in printable ASCII; NULL, with errno set, if it has none. */
const char *sysfs_read(berth_call *call, const char *folder, const char *name);

/* The same, but only the last line break is dropped, so a path stays as it is. */
const char *sysfs_read_line(berth_call *call, const char *folder, const char *name);

/* Whether sysfs_read gives `text`. */
bool sysfs_is(berth_call *call, const char *folder, const char *name, const char *text);

/* Writes to a file that exists. If it does not, the reason is BERTH_NOT_FOUND. */
berth_status sysfs_write(berth_call *call, const char *folder, const char *name, const char *text);

/* A text that differs after each boot; NULL if it cannot be read. */
const char *sysfs_boot_id(berth_call *call);

/* The match of a glob pattern at that place in name order; NULL past the last. */
const char *sysfs_match(berth_call *call, const char *pattern, size_t index);

/* The last part of a path. */
const char *sysfs_name(const char *path);

/* Pauses for a moment, and takes that off `left_ms`. False once that or the call has run out. */
bool sysfs_wait(berth_call *call, uint32_t *left_ms);
