/* SPDX-License-Identifier: MIT */
#include "daemon/timers.h"

#include <stdbool.h>

struct Timers {
    GSource source;
    GSequence *order;
};

static Timer *earliest(const Timers *timers)
{
    return g_sequence_is_empty(timers->order)
               ? NULL
               : g_sequence_get(g_sequence_get_begin_iter(timers->order));
}

static gboolean is_due(GSource *source)
{
    const Timer *timer = earliest((const Timers *)source);

    return timer != NULL && timer->due <= g_source_get_time(source);
}

static gboolean prepare(GSource *source, gint *timeout)
{
    const Timer *timer = earliest((const Timers *)source);

    *timeout = timer == NULL ? -1
                             : (gint)CLAMP((timer->due - g_source_get_time(source) + 999) / 1000, 0,
                                           G_MAXINT);
    return is_due(source);
}

static gboolean dispatch(GSource *source, GSourceFunc callback, gpointer data)
{
    (void)callback;
    (void)data;
    while (is_due(source)) {
        Timer *timer = earliest((const Timers *)source);

        timer_cancel(timer);
        timer->fire(timer);
    }
    return G_SOURCE_CONTINUE;
}

Timers *timers_new(void)
{
    static GSourceFuncs functions = {.prepare = prepare, .check = is_due, .dispatch = dispatch};
    Timers *timers = (Timers *)g_source_new(&functions, sizeof(Timers));

    timers->order = g_sequence_new(NULL);
    g_source_attach(&timers->source, NULL);
    return timers;
}

void timers_free(Timers *timers)
{
    if (timers == NULL)
        return;
    g_source_destroy(&timers->source);
    g_sequence_free(timers->order);
    g_source_unref(&timers->source);
}

static int sooner(gconstpointer left, gconstpointer right, gpointer data)
{
    int64_t first = ((const Timer *)left)->due;
    int64_t second = ((const Timer *)right)->due;

    (void)data;
    return (first > second) - (first < second);
}

void timer_set(Timers *timers, Timer *timer, int64_t due)
{
    timer_cancel(timer);
    timer->due = due;
    timer->place = g_sequence_insert_sorted(timers->order, timer, sooner, NULL);
}

void timer_cancel(Timer *timer)
{
    g_clear_pointer(&timer->place, g_sequence_remove);
}
