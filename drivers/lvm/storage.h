/* SPDX-License-Identifier: MIT */
/* Making, growing, erasing and removing logical volumes. <berth/driver.h> has the contracts. */
#pragma once

#include <berth/driver.h>

berth_status provision(berth_call *call, const struct berth_request *request);
berth_status expand(berth_call *call, const struct berth_request *request);
berth_status recycle(berth_call *call, const struct berth_request *request);
berth_status delete_volume(berth_call *call, const struct berth_request *request);
