/* SPDX-License-Identifier: MIT */
/*
 * A lane lets a few of its tasks run at a time. Its tasks use the same storage, so they tend to
 * hang together, and other lanes go on meanwhile. A task that makes no progress for a second gives
 * up its place, and a lane in which all hang widens, so that even there a healthy task has its
 * turn. For the main thread only.
 */
#pragma once

#include "exec/pool.h"
#include "plan/step.h"

typedef struct Lanes Lanes;
typedef void (*LaneStart)(void *data, Task *task);

Lanes *lanes_new(LaneStart start, void *data);
void lanes_free(Lanes *lanes);

/* Starts the task now, or when its turn comes. */
void lanes_add(Lanes *lanes, Task *task);
void lanes_finish(Lanes *lanes, Task *task);

/* Deletes and recycles have a lane for each driver and pool. Other steps have none, which is 0. */
GQuark lane_of_step(const Step *step);
