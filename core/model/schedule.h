/* SPDX-License-Identifier: MIT */
/* The key `snapshots` of a claim, volume or class: how often to take one, and how many to keep. */
#pragma once

#include "model/catalog.h"
#include "model/schema.h"

/* How long a filesystem may stay frozen, unless a command or a schedule says otherwise. */
enum { DEFAULT_MAX_FREEZE_MS = 10000 };

/* The members of the group `snapshots`. */
struct Schedule {
    uint64_t every_ms;
    uint64_t max_freeze_ms;
    uint32_t keep; /* 0 if none is ever pruned */
    bool live;     /* a snapshot of consistency `none` will do */
};

/* The row for a kind's table of keys, and the group's own keys. */
#define SCHEDULE_KEY                                                                               \
    KEY("snapshots", snapshots, FIELD_STRUCT, .members = schedule_keys,                            \
        .item_size = sizeof(Schedule))
extern const Field schedule_keys[];

/* Fills and checks the Schedule of the object that is being read. */
void schedule_read(const Reader *reader);

/*
 * The schedule in force for a volume: its claim's, its own, or that of the class that made it. NULL
 * if there is none, as for a volume that is released or whose claim is orphaned.
 */
const Schedule *schedule_of(const Catalog *catalog, const Spec *volume);
