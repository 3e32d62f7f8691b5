/* SPDX-License-Identifier: MIT */
/* Tidies up after a large change: the journal's backlog, and the memory that the change took. */
#include "engine/private.h"

#include <malloc.h>

enum { MUCH_WORK = 500, QUIET_SECONDS = 2 };

static void return_memory(void)
{
#ifdef __GLIBC__
    (void)malloc_trim(0); /* it says whether there was any to give back */
#endif
}

static void trim(Timer *timer)
{
    Engine *engine = CONTAINER_OF(timer, Engine, trim);

    if (clock_now() < engine->quiet_at) {
        timer_set(timer, engine->quiet_at);
        return;
    }
    engine->churn = 0;
    journal_tidy(engine->journal);
    return_memory();
}

void engine_note_work(Engine *engine, unsigned count)
{
    engine->churn += count;
    engine->quiet_at = clock_now() + QUIET_SECONDS * G_TIME_SPAN_SECOND;
    engine->trim.fire = trim;
    if (engine->trim.place == NULL &&
        (engine->churn >= MUCH_WORK || journal_has_backlog(engine->journal)))
        timer_set(&engine->trim, engine->quiet_at);
}
