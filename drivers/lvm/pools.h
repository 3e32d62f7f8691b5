/* SPDX-License-Identifier: MIT */
/* How full a volume group or a thin pool is, and what that means for the volumes in it. */
#pragma once

#include "group.h"

/* <berth/driver.h> has the contracts of these two. */
berth_status pool_usage(berth_call *call, const struct berth_request *request,
                        struct berth_pool *pool);
berth_status check_health(berth_call *call, const struct berth_request *request);

/* Fails if the thin pool is active, and full or broken. */
berth_status thin_pool_check_room(berth_call *call, const char *vg, const char *name);

/* Fails unless the group has a thin pool of that name, which zeroes each chunk that it hands out.
 */
berth_status thin_pool_check_zeroing(berth_call *call, const Group *group, const char *name);
