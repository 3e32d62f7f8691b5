/* SPDX-License-Identifier: MIT */
/* berthctl events --follow. */
#pragma once

#include "ctl/invocation.h"

/* Prints each event once and in order. Returns only on a failure, or when the output is closed. */
ExitStatus follow_events(const Invocation *invocation);
