/* SPDX-License-Identifier: MIT */
/*
 * A lane is a queue that runs only a few of its tasks at a time. Its tasks use the same storage, so
 * they tend to hang together, while other lanes go on. A task that makes no progress for a second
 * stops counting against the limit. If all of them hang, the limit doubles, so that a healthy task
 * still gets its turn. For the main thread only.
 */
#pragma once

#include "exec/pool.h"
#include "plan/step.h"

typedef struct Lanes Lanes;
/* Called when a task's turn has come, with the `data` that lanes_new() was given. */
typedef void (*LaneStart)(void *data, Task *task);

Lanes *lanes_new(LaneStart start, void *data);
void lanes_free(Lanes *lanes);

/* Starts the task now, or when its turn comes. */
void lanes_add(Lanes *lanes, Task *task);
/* Notes that a task has ended, and starts the next of its lane. */
void lanes_finish(Lanes *lanes, Task *task);

/* Deletes and recycles have a lane for each driver and storage pool. Other steps get 0: no lane. */
GQuark lane_of_step(const Step *step);
