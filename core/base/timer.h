/* SPDX-License-Identifier: MIT */
/* The monotonic clock, and any number of timers on it. They fire on the main loop. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Timer Timer;

/* Embed it and set `fire`. A timer that is all zero is not set. */
struct Timer {
    void (*fire)(Timer *timer);
    int64_t due;          /* as of clock_now */
    GSequenceIter *place; /* NULL while it is not set */
};

/* The struct of `Type` whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, Type, member)                                                        \
    ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))

/* The time in microseconds. Any thread may call it. */
int64_t clock_now(void);

/* Makes the timer fire once, at `due`. Setting it again replaces the earlier time. */
void timer_set(Timer *timer, int64_t due);

/* Does nothing if the timer is not set. */
void timer_cancel(Timer *timer);
