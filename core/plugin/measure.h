/* SPDX-License-Identifier: MIT */
/* A volume's health and usage: from its driver where that can tell, and else from the kernel. */
#pragma once

#include "plugin/call.h"

/* Carries out OP_MEASURE: sets the call's `health`, `health_message` and `usage`. */
berth_status measure_volume(Call *call, const struct berth_request *request);
