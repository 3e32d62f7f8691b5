/* SPDX-License-Identifier: MIT */
/*
 * Worker threads. A few do all the work while it flows; when none of them takes a task for a
 * moment, more are started, so tasks that hang, however many, do not hold up the rest. Tasks that
 * are slow by nature would look hung, so they take turns in lanes.
 */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Task Task;

/* Embed it as a first member. */
struct Task {
    void (*work)(Task *task);             /* on a worker; may be NULL in pool_post */
    void (*finish)(Task *task);           /* then on the main thread, which may free it */
    GQuark lane;                          /* 0, or see exec/lanes.h */
    const atomic_uint_fast64_t *progress; /* in a lane: a count that rises while it works */

    /* The pool's own. */
    GList link;
    uint64_t progress_seen;
};

typedef struct Pool Pool;

Pool *pool_new(void);

/* Only once it is idle. */
void pool_free(Pool *pool);

/* Main thread only. An urgent task goes to the front. */
void pool_submit(Pool *pool, Task *task, bool urgent);

/* Hands a task straight to the main thread, from any other. */
void pool_post(Pool *pool, Task *task);

/* Whether every task that was submitted has finished. */
bool pool_is_idle(const Pool *pool);

/* How many tasks wait for a worker. */
unsigned pool_backlog(Pool *pool);
