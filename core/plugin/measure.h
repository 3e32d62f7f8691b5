/* SPDX-License-Identifier: MIT */
/* A volume's health and usage: from its driver where that can tell, and else from the kernel. */
#pragma once

#include "plugin/call.h"

berth_status measure_volume(Call *call, const struct berth_request *request);
