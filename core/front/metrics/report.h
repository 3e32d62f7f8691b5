/* SPDX-License-Identifier: MIT */
/* The daemon's metrics. All but the steps' timings are counted from its state when they are asked
 * for. */
#pragma once

#include "daemon/daemon.h"

/* Answers with the result { text }. */
void metrics_answer(Daemon *daemon, Request *request);
