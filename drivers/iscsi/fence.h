/* SPDX-License-Identifier: MIT */
/* Shutting a cluster's earlier holders out of a LUN. The caller holds the target's lock. */
#pragma once

#include "path.h"

/* `device` is the LUN's open device. With `lift`, the LUN is left free for all. */
berth_status fence_take(berth_call *call, Paths *paths, const char *device, uint64_t grant,
                        bool lift);

/* Fails if a cluster has reserved the LUN, so that a writer without a grant would get errors. */
berth_status fence_check_absent(berth_call *call, Paths *paths);
