/* SPDX-License-Identifier: MIT */
/* What can be told of a volume from its fstype and its options, with no I/O. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* Whether its files are in memory, and go with the mount. */
bool is_in_memory(const struct berth_volume *volume);

/* Whether it depends on a server or on a FUSE client, which may go away. */
bool is_remote(const struct berth_volume *volume);

/* Rejects what is no filesystem, and a password, which mount(8) would show to every user. */
berth_status check_volume(berth_call *call, const struct berth_volume *volume);
