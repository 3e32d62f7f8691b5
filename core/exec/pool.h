/* SPDX-License-Identifier: MIT */
/*
 * The pool of worker threads. A few workers suffice while tasks keep finishing. When no worker has
 * taken a task for 10 ms, more are started, so that hung tasks do not hold up the rest. Tasks that
 * are slow by nature would look hung, so they take turns in lanes (exec/lanes.h).
 */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Task Task;

/* A unit of work. The caller owns it, and embeds it as the first member of its own struct. */
struct Task {
    void (*work)(Task *task);             /* on a worker; may be NULL in pool_post */
    void (*finish)(Task *task);           /* then on the main thread, which may free it */
    bool sleeps;                          /* it mostly waits, so many of its kind run at once */
    GQuark lane;                          /* 0, or see exec/lanes.h */
    const atomic_uint_fast64_t *progress; /* in a lane: a count that rises while it works */

    /* Private to the pool. */
    GList link;
    uint64_t progress_seen;
};

typedef struct Pool Pool;

/* The pool runs each task's `finish` from GLib's default main context. */
Pool *pool_new(void);

/* The pool must be idle. Accepts NULL. */
void pool_free(Pool *pool);

/* Queues a task; main thread only. `urgent` puts it first, unless it has a lane. */
void pool_submit(Pool *pool, Task *task, bool urgent);

/*
 * Has the main thread run the task's `finish`, without its `work`. Any thread may call this. The
 * task must be one block of g_malloc's, which is freed if the pool goes first.
 */
void pool_post(Pool *pool, Task *task);

/* Whether every task that was submitted has finished. */
bool pool_is_idle(const Pool *pool);

/* How many tasks wait for a worker. */
unsigned pool_backlog(Pool *pool);
