/* SPDX-License-Identifier: MIT */
/* What a worker and the main thread share about a running step. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A step's time limit, cancellation and progress. Both threads may use the atomic members. */
typedef struct Watch {
    int64_t queued;               /* monotonic microseconds; 0 if it did not wait for a worker */
    int64_t started;              /* likewise */
    atomic_int_fast64_t deadline; /* likewise; the worker may extend it */
    int64_t patience; /* microseconds that watch_advance() allows; 0 for a fixed deadline */
    atomic_bool cancelled;
    atomic_uint_fast64_t done, total; /* progress; `total` is 0 if unknown */
} Watch;

/* Whether the step must stop: it was cancelled, or its deadline has passed. */
static inline bool watch_is_over(const Watch *watch)
{
    return watch->cancelled || g_get_monotonic_time() >= watch->deadline;
}

/* Counts progress. With `patience`, a step may take any time as long as it keeps advancing. */
static inline void watch_advance(Watch *watch, uint64_t amount)
{
    watch->done += amount;
    if (watch->patience > 0)
        watch->deadline = MAX(watch->deadline, g_get_monotonic_time() + watch->patience);
}
