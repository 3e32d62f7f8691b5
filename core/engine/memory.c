/* SPDX-License-Identifier: MIT */
/* Keeps the daemon small: a large change takes several times the memory that its result does. */
#include "engine/private.h"

#include <malloc.h>

enum { MUCH_WORK = 500, QUIET_SECONDS = 2 };

static void trim(Timer *timer)
{
    Engine *engine = CONTAINER_OF(timer, Engine, trim);

    if (clock_now() < engine->quiet_at) {
        timer_set(timer, engine->quiet_at);
        return;
    }
    engine->churn = 0;
    journal_drop_cache(engine->journal);
#ifdef __GLIBC__
    (void)malloc_trim(0); /* it says whether there was any to give back */
#endif
}

void engine_note_work(Engine *engine, unsigned count)
{
    engine->churn += count;
    engine->quiet_at = clock_now() + QUIET_SECONDS * G_TIME_SPAN_SECOND;
    engine->trim.fire = trim;
    if (engine->churn >= MUCH_WORK && engine->trim.place == NULL)
        timer_set(&engine->trim, engine->quiet_at);
}
