/* SPDX-License-Identifier: MIT */
/* is_attached, which only a cluster's controller has a use for, and so no Operation stands for. */
#pragma once

#include "plugin/call.h"

/*
 * Runs an OP_ATTACH, with node_info's results as usual, but has is_attached answer it. If the
 * attacher has none, the reason is REASON_UNSUPPORTED. No other call may be running.
 */
bool inquiry_run(Call *call);
