/* SPDX-License-Identifier: MIT */
#include "daemon/memory.h"

#include <malloc.h>

enum { HEAP_STEP = 1 << 20, HEAPS = 4, MUCH_WORK = 500, QUIET_SECONDS = 2 };

/* Use few arenas, and grow them in large steps. A failed mallopt costs only speed or memory. */
void memory_tune(void)
{
#ifdef __GLIBC__
    (void)mallopt(M_TOP_PAD, HEAP_STEP);
    (void)mallopt(M_MXFAST, 0);
    (void)mallopt(M_ARENA_MAX, HEAPS);
#endif
}

static void trim(Timer *timer)
{
    Daemon *daemon = CONTAINER_OF(timer, Daemon, trim);

    if (g_get_monotonic_time() < daemon->quiet_at) {
        timer_set(daemon->timers, timer, daemon->quiet_at);
        return;
    }
    daemon->churn = 0;
    journal_drop_cache(daemon->journal);
#ifdef __GLIBC__
    (void)malloc_trim(0); /* it says whether there was any to give back */
#endif
}

void memory_note_work(Daemon *daemon, unsigned count)
{
    daemon->churn += count;
    daemon->quiet_at = g_get_monotonic_time() + QUIET_SECONDS * G_TIME_SPAN_SECOND;
    daemon->trim.fire = trim;
    if (daemon->churn >= MUCH_WORK && daemon->trim.place == NULL)
        timer_set(daemon->timers, &daemon->trim, daemon->quiet_at);
}
