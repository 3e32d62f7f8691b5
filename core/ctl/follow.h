/* SPDX-License-Identifier: MIT */
#pragma once

#include "ctl/invocation.h"

/* Prints each event once and in order. Returns only on a failure, or when nobody reads on. */
ExitStatus follow_events(const Invocation *invocation);
