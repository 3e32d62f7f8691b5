/* SPDX-License-Identifier: MIT */
/* A loop whose rounds are independent, and are shared among the processors if there are many. */
#pragma once

#include <glib.h>

/* Embed it, with what the rounds work on. */
typedef struct ParallelLoop ParallelLoop;
struct ParallelLoop {
    void (*round)(ParallelLoop *loop, guint index); /* may run on any thread */
    guint count;
    guint stride; /* how many rounds take about a millisecond, and so are worth a thread */
};

/* Returns once every round has run. */
void parallel_run(ParallelLoop *loop);
