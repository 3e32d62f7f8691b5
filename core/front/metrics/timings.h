/* SPDX-License-Identifier: MIT */
/* How long steps take: a histogram for each driver, kind of step and outcome. */
#pragma once

#include "front/metrics/page.h"
#include "plan/step.h"

typedef struct Timings Timings;

Timings *timings_new(void);
void timings_free(Timings *timings);

/* Allocates only for a histogram's first step. */
void timings_record(Timings *timings, const Step *step, int64_t microseconds);

/* The samples of the histograms that are not empty. */
void timings_write(const Timings *timings, Page *page);
