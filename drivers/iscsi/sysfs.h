/* SPDX-License-Identifier: MIT */
/* The kernel's small files. Strings belong to the call. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* The file's text, trimmed and in printable ASCII; NULL if it is missing or empty. */
const char *sysfs_read(berth_call *call, const char *folder, const char *name);
bool sysfs_is(berth_call *call, const char *folder, const char *name, const char *text);
berth_status sysfs_write(berth_call *call, const char *folder, const char *name, const char *text);

/* The match of a glob pattern at that place in name order; NULL past the last. */
const char *sysfs_match(berth_call *call, const char *pattern, size_t index);
const char *sysfs_name(const char *path);

/* Pauses for a moment, and takes that off `left_ms`. False once that or the call has run out. */
bool sysfs_wait(berth_call *call, uint32_t *left_ms);
