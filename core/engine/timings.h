/* SPDX-License-Identifier: MIT */
/* How long steps take: a histogram for each driver, kind of step and outcome. */
#pragma once

#include "base/prometheus.h"
#include "plan/step.h"

typedef struct Timings Timings;

Timings *timings_new(void);
void timings_free(Timings *timings);

/* Counts a finished step. Allocates only for a driver's first step. */
void timings_record(Timings *timings, const Step *step, int64_t microseconds);

/* Adds the samples of each histogram that is not empty to the page. */
void timings_write(const Timings *timings, Page *page);
