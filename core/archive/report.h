/* SPDX-License-Identifier: MIT */
/* Tells berthd how the work is going. If berthd no longer listens, the process exits. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Counts more bytes as done. Even 0 shows that the work goes on. It writes only now and then. */
void report_progress(uint64_t bytes);

/* Reports the rest of the progress, and the error unless it is NULL. */
void report_end(const GError *error);
