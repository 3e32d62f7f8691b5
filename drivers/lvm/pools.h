/* SPDX-License-Identifier: MIT */
/* How full a volume group or a thin pool is, and what that means for the volumes in it. */
#pragma once

#include <berth/driver.h>

/* <berth/driver.h> has the contracts of these two. */
berth_status pool_usage(berth_call *call, const struct berth_request *request,
                        struct berth_pool *pool);
berth_status check_health(berth_call *call, const struct berth_request *request);

/* Fails if the thin pool is active, and full or broken. */
berth_status thin_pool_check(berth_call *call, const char *vg, const char *name);
