/* SPDX-License-Identifier: MIT */
/* Any number of timers on one source of the main loop. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Timer Timer;

/* Embed it; zeroed, it is not set. */
struct Timer {
    void (*fire)(Timer *timer);
    int64_t due;          /* monotonic microseconds */
    GSequenceIter *place; /* NULL while it is not set */
};

/* The struct of `Type` whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, Type, member)                                                        \
    ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))

typedef struct Timers Timers;

Timers *timers_new(void);
void timers_free(Timers *timers);
/* The timer fires once, at `due`. Setting it again replaces the earlier time. */
void timer_set(Timers *timers, Timer *timer, int64_t due);
void timer_cancel(Timer *timer);
