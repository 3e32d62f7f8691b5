/* SPDX-License-Identifier: MIT */
#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_HELPERS = 3, STRIDES_PER_HELPER = 4 };

typedef struct Share {
    ParallelLoop *loop;
    atomic_uint next;
} Share;

static void *run_rounds(void *data)
{
    Share *share = data;
    ParallelLoop *loop = share->loop;

    for (guint first = 0; (first = atomic_fetch_add(&share->next, loop->stride)) < loop->count;) {
        for (guint i = first; i < MIN(first + loop->stride, loop->count); i++)
            loop->round(loop, i);
    }
    return NULL;
}

void parallel_run(ParallelLoop *loop)
{
    Share share = {loop, 0};
    pthread_t helpers[MOST_HELPERS];
    guint wanted = MIN(loop->count / loop->stride / STRIDES_PER_HELPER, MOST_HELPERS);
    guint started = 0;

    if (wanted > 0)
        wanted = MIN(wanted, g_get_num_processors() - 1);
    /* This thread does the rounds of any helper that cannot be started. */
    while (started < wanted && pthread_create(&helpers[started], NULL, run_rounds, &share) == 0)
        started++;
    run_rounds(&share);
    while (started > 0)
        (void)pthread_join(helpers[--started], NULL); /* it fails only for a detached thread */
}
