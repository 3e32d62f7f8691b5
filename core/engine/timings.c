/* SPDX-License-Identifier: MIT */
#include "engine/timings.h"

#include "base/each.h"

#include <inttypes.h>
#include <string.h>

typedef struct Bound {
    int64_t microseconds;
    const char *label;
} Bound;

static const Bound bounds[] = {
    {100, "0.0001"},  {250, "0.00025"}, {500, "0.0005"},    {1000, "0.001"},    {2500, "0.0025"},
    {5000, "0.005"},  {10000, "0.01"},  {25000, "0.025"},   {50000, "0.05"},    {100000, "0.1"},
    {250000, "0.25"}, {500000, "0.5"},  {1000000, "1"},     {2500000, "2.5"},   {5000000, "5"},
    {10000000, "10"}, {30000000, "30"}, {120000000, "120"}, {600000000, "600"}, {INT64_MAX, "+Inf"},
};

static const char *const outcome_names[OUTCOME_COUNT] = {"done", "failed", "try-again",
                                                         "uncertain"};

typedef struct Histogram {
    uint64_t counts[G_N_ELEMENTS(bounds)]; /* per bucket, not cumulative */
    uint64_t steps, microseconds;
} Histogram;

typedef struct DriverTimings {
    Histogram histograms[STEP_KIND_COUNT][OUTCOME_COUNT];
    const char *name; /* interned */
} DriverTimings;

struct Timings {
    GPtrArray *drivers; /* of DriverTimings; there are few */
};

Timings *timings_new(void)
{
    Timings *timings = g_new(Timings, 1);

    timings->drivers = g_ptr_array_new_with_free_func(g_free);
    return timings;
}

void timings_free(Timings *timings)
{
    g_ptr_array_unref(timings->drivers);
    g_free(timings);
}

static DriverTimings *timings_of(Timings *timings, const char *name)
{
    FOR_EACH(DriverTimings, known, timings->drivers) {
        if (strcmp(known->name, name) == 0)
            return known;
    }

    DriverTimings *driver = g_new0(DriverTimings, 1);
    driver->name = g_intern_string(name);
    g_ptr_array_add(timings->drivers, driver);
    return driver;
}

void timings_record(Timings *timings, const Step *step, int64_t microseconds)
{
    const char *driver = step->spec != NULL ? step->spec->served_by : NULL;
    size_t bucket = 0;

    /* A publish that only reported missing folders will run again once they are journalled. */
    if (step->result.missing_folders > 0)
        return;

    Histogram *histogram = &timings_of(timings, driver != NULL ? driver : "")
                                ->histograms[step->kind][step->result.outcome];
    while (microseconds > bounds[bucket].microseconds)
        bucket++;
    histogram->steps++;
    histogram->counts[bucket]++;
    histogram->microseconds += (uint64_t)microseconds;
}

static void write_histogram(Page *page, const Histogram *histogram, const char *driver,
                            const char *step, const char *result)
{
    const char *const *labels = LABELS("driver", driver, "step", step, "result", result);
    char number[32];
    uint64_t count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        count += histogram->counts[i];
        g_snprintf(number, sizeof number, "%" PRIu64, count);
        page_add_part(
            page, "_bucket",
            LABELS("driver", driver, "step", step, "result", result, "le", bounds[i].label),
            number);
    }
    page_add_part(page, "_count", labels, number);
    g_snprintf(number, sizeof number, "%" PRIu64 ".%06" PRIu64,
               histogram->microseconds / G_USEC_PER_SEC, histogram->microseconds % G_USEC_PER_SEC);
    page_add_part(page, "_sum", labels, number);
}

void timings_write(const Timings *timings, Page *page)
{
    FOR_EACH(const DriverTimings, driver, timings->drivers) {
        for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++) {
            for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
                if (driver->histograms[kind][outcome].steps > 0)
                    write_histogram(page, &driver->histograms[kind][outcome], driver->name,
                                    step_type(kind)->name, outcome_names[outcome]);
            }
        }
    }
}
