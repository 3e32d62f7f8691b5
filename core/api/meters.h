/* SPDX-License-Identifier: MIT */
/*
 * A meter asks a driver about one pool, on a worker, and keeps the last answer. It is read only
 * when somebody needs it, and once at a time, so a dead server holds up one worker and no more.
 */
#pragma once

#include "base/timer.h"
#include "engine/engine.h"

#include <berth/driver.h>

typedef struct Meter Meter;
typedef struct Meters Meters;

/* What a meter last found. */
typedef struct Reading {
    char *name, *id; /* NULL until it has been read with success */
    char *error;     /* why the last try failed; `figures` are then of no use */
    bool no_pool;    /* the driver says that there is none */
    struct berth_pool figures;
} Reading;

Meters *meters_new(Engine *engine);

/* Calls off the readings that are under way. meters_free needs them to have ended. */
void meters_stop(Meters *meters);
void meters_free(Meters *meters);

/*
 * The meter for the pool of a class or volume. It stays valid for as long as it is asked for every
 * few minutes. Subjects with the same `key` share one.
 */
Meter *meter_for(Meters *meters, const Spec *subject, const char *key);

const Reading *meter_reading(const Meter *meter);

/* Why the reading has no figures; NULL if it has. The text is the meter's. */
const char *meter_trouble(const Meter *meter);

/* A wait for fresh readings. Embed it, and set `done`. */
typedef struct MeterWait MeterWait;
struct MeterWait {
    void (*done)(MeterWait *wait); /* may free it */

    /* Private to meters.c. */
    Meters *meters;
    GPtrArray *awaited;
    Timer timer;
};

/* How fresh readings must be, and how long they are waited for. */
typedef struct Freshness {
    uint64_t wait_ms;
    uint64_t network_age_ms; /* a pool behind a network is not asked again within this time */
} Freshness;

/* Reads the Meters in `list`, and calls `done` then or when the time is up; perhaps at once. */
void meters_await(Meters *meters, const GPtrArray *list, Freshness freshness, MeterWait *wait);
