/* SPDX-License-Identifier: MIT */
#include "base/timer.h"

#include <stdbool.h>

/* The timers that are set, the earliest first. */
static GSequence *timers;

/* The one that was set last; NULL once that has been cancelled. */
static const Timer *latest;

int64_t clock_now(void)
{
    return g_get_monotonic_time();
}

static Timer *earliest(void)
{
    return g_sequence_is_empty(timers) ? NULL : g_sequence_get(g_sequence_get_begin_iter(timers));
}

static gboolean is_due(GSource *source)
{
    const Timer *timer = earliest();

    return timer != NULL && timer->due <= g_source_get_time(source);
}

static gboolean prepare(GSource *source, gint *timeout)
{
    const Timer *timer = earliest();

    *timeout = timer == NULL ? -1
                             : (gint)CLAMP((timer->due - g_source_get_time(source) + 999) / 1000, 0,
                                           G_MAXINT);
    return is_due(source);
}

static gboolean dispatch(GSource *source, GSourceFunc callback G_GNUC_UNUSED,
                         gpointer data G_GNUC_UNUSED)
{
    while (is_due(source)) {
        Timer *timer = earliest();

        timer_cancel(timer);
        timer->fire(timer);
    }
    return G_SOURCE_CONTINUE;
}

static int sooner(gconstpointer left, gconstpointer right, gpointer data G_GNUC_UNUSED)
{
    int64_t first = ((const Timer *)left)->due;
    int64_t second = ((const Timer *)right)->due;

    return (first > second) - (first < second);
}

/* Most timers are steps' deadlines, which come in order. A search costs far more than this test. */
static bool follows_latest(int64_t due)
{
    GSequenceIter *next = latest != NULL ? g_sequence_iter_next(latest->place) : NULL;

    return next != NULL && due >= latest->due &&
           (g_sequence_iter_is_end(next) || due < ((const Timer *)g_sequence_get(next))->due);
}

void timer_set(Timer *timer, int64_t due)
{
    static GSourceFuncs functions = {.prepare = prepare, .check = is_due, .dispatch = dispatch};

    if (timers == NULL) {
        g_autoptr(GSource) source = g_source_new(&functions, sizeof(GSource));

        timers = g_sequence_new(NULL);
        g_source_attach(source, NULL);
    }
    timer_cancel(timer);
    timer->due = due;
    timer->place = follows_latest(due)
                       ? g_sequence_insert_before(g_sequence_iter_next(latest->place), timer)
                       : g_sequence_insert_sorted(timers, timer, sooner, NULL);
    latest = timer;
}

void timer_cancel(Timer *timer)
{
    if (timer == latest)
        latest = NULL;
    g_clear_pointer(&timer->place, g_sequence_remove);
}
