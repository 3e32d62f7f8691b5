/* SPDX-License-Identifier: MIT */
#include "exec/pool.h"

#include "exec/lanes.h"

enum {
    ROUND_MS = 10,      /* between checks for a stall */
    MAX_PATIENCE = 100, /* rounds */
    MIN_STEADY_WORKERS = 2,
    MAX_STEADY_WORKERS = 8,
    MAX_STARTED_AT_ONCE = 16,
    SLEEPING_WORKERS = 16,
};

/* While more than BUSY_QUEUE tasks wait, results gather for GATHER_US, and so share a commit. */
enum { BUSY_QUEUE = 64, GATHER_US = 3000 };

struct Pool {
    GSource source; /* runs `finish` of the finished tasks */
    guint stall_timer;
    unsigned steady;     /* how many workers stay when there is nothing to do */
    unsigned unfinished; /* main thread only */
    Lanes *lanes;        /* likewise */

    GMutex lock; /* guards the members below */
    GCond wake, gone;
    GQueue waiting, finished;
    unsigned workers, idle;
    unsigned starting; /* workers that were created but have not run yet */
    unsigned round;    /* counts the checks for a stall */
    unsigned active;   /* workers that have taken a task since the last check */
    unsigned quiet;    /* rounds since a task was last taken */
    unsigned patience; /* how many quiet rounds are not yet a stall */
    unsigned surplus;  /* how many workers should exit */
    bool closing;
};

static void post_locked(Pool *pool, Task *task)
{
    task->link = (GList){.data = task};
    g_queue_push_tail_link(&pool->finished, &task->link);
    if (pool->finished.length == 1)
        g_source_set_ready_time(&pool->source, pool->waiting.length > BUSY_QUEUE
                                                   ? g_get_monotonic_time() + GATHER_US
                                                   : 0);
}

void pool_post(Pool *pool, Task *task)
{
    task->work = NULL;
    g_mutex_lock(&pool->lock);
    post_locked(pool, task);
    g_mutex_unlock(&pool->lock);
}

/* How many workers suit the tasks that wait, unless they stall. Call with the lock held. */
static unsigned usual_workers(const Pool *pool)
{
    const Task *next = pool->waiting.head != NULL ? pool->waiting.head->data : NULL;

    return next != NULL && next->sleeps && pool->waiting.length > BUSY_QUEUE ? SLEEPING_WORKERS
                                                                             : pool->steady;
}

static gpointer work(gpointer data)
{
    Pool *pool = data;
    unsigned round = G_MAXUINT;

    g_mutex_lock(&pool->lock);
    pool->starting--;
    while (pool->waiting.length > 0 || (!pool->closing && pool->idle < pool->steady)) {
        if (pool->waiting.length == 0) {
            pool->idle++;
            g_cond_wait(&pool->wake, &pool->lock);
            pool->idle--;
            continue;
        }

        Task *task = g_queue_pop_head_link(&pool->waiting)->data;
        pool->active += round != pool->round ? 1 : 0;
        round = pool->round;
        g_mutex_unlock(&pool->lock);
        task->work(task);
        g_mutex_lock(&pool->lock);
        /* On a busy machine every task is slow, and more workers would make it slower still. */
        pool->patience = CLAMP(pool->round - round, pool->patience, MAX_PATIENCE);
        post_locked(pool, task);
        if (pool->surplus > 0 && pool->workers > usual_workers(pool) && pool->waiting.length > 0) {
            pool->surplus--;
            break;
        }
    }
    pool->workers--;
    g_cond_signal(&pool->gone);
    g_mutex_unlock(&pool->lock);
    return NULL;
}

/* Call with the lock held. If no thread can be created, the next stall check tries again. */
static void start_workers(Pool *pool, unsigned count)
{
    for (GThread *thread = NULL;
         count > 0 && (thread = g_thread_try_new("worker", work, pool, NULL)) != NULL; count--) {
        g_thread_unref(thread);
        pool->workers++;
        pool->starting++;
    }
}

static gboolean check_for_stall(gpointer data)
{
    Pool *pool = data;

    g_mutex_lock(&pool->lock);
    bool waiting = pool->waiting.length > 0;
    pool->quiet = pool->active == 0 ? pool->quiet + 1 : 0;
    if (waiting && pool->quiet > pool->patience && pool->idle + pool->starting == 0) {
        start_workers(pool,
                      MIN(CLAMP(pool->workers, 1, MAX_STARTED_AT_ONCE), pool->waiting.length));
        pool->patience /= 2;
    }
    if (!waiting)
        pool->quiet = pool->patience = 0;
    /*
     * Shed workers once tasks flow again: a busy machine can look like a stall, and extra threads
     * only make it busier.
     */
    pool->surplus = waiting && pool->active > pool->steady ? (pool->active - pool->steady) / 2 : 0;
    pool->active = 0;
    pool->round++;
    g_mutex_unlock(&pool->lock);
    if (!waiting)
        pool->stall_timer = 0;
    return waiting;
}

static void enqueue(Pool *pool, Task *task, bool urgent)
{
    task->link = (GList){.data = task};
    g_mutex_lock(&pool->lock);
    if (urgent)
        g_queue_push_head_link(&pool->waiting, &task->link);
    else
        g_queue_push_tail_link(&pool->waiting, &task->link);
    bool served = pool->waiting.length <= pool->idle;
    if (!served && (urgent || pool->workers < usual_workers(pool)))
        start_workers(pool, 1);
    if (served)
        g_cond_signal(&pool->wake);
    g_mutex_unlock(&pool->lock);
    if (!served && pool->stall_timer == 0)
        pool->stall_timer = g_timeout_add(ROUND_MS, check_for_stall, pool);
}

static void start_from_lane(void *pool, Task *task)
{
    enqueue(pool, task, false);
}

void pool_submit(Pool *pool, Task *task, bool urgent)
{
    pool->unfinished++;
    if (task->lane != 0)
        lanes_add(pool->lanes, task);
    else
        enqueue(pool, task, urgent);
}

static gboolean run_finished(GSource *source, GSourceFunc callback G_GNUC_UNUSED,
                             gpointer data G_GNUC_UNUSED)
{
    Pool *pool = (Pool *)source;

    g_mutex_lock(&pool->lock);
    GQueue finished = pool->finished;
    g_queue_init(&pool->finished);
    g_source_set_ready_time(source, -1);
    g_mutex_unlock(&pool->lock);
    while (finished.length > 0) {
        Task *task = g_queue_pop_head_link(&finished)->data;

        pool->unfinished -= task->work != NULL ? 1 : 0;
        if (task->lane != 0)
            lanes_finish(pool->lanes, task);
        task->finish(task);
    }
    return G_SOURCE_CONTINUE;
}

Pool *pool_new(void)
{
    static GSourceFuncs functions = {.dispatch = run_finished};
    Pool *pool = (Pool *)g_source_new(&functions, sizeof(Pool));

    pool->steady = CLAMP(g_get_num_processors(), MIN_STEADY_WORKERS, MAX_STEADY_WORKERS);
    pool->lanes = lanes_new(start_from_lane, pool);
    g_mutex_init(&pool->lock);
    g_cond_init(&pool->wake);
    g_cond_init(&pool->gone);
    g_source_attach(&pool->source, NULL);
    return pool;
}

unsigned pool_backlog(Pool *pool)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&pool->lock);

    return pool->waiting.length;
}

bool pool_is_idle(const Pool *pool)
{
    return pool->unfinished == 0;
}

void pool_free(Pool *pool)
{
    if (pool == NULL)
        return;
    g_mutex_lock(&pool->lock);
    pool->closing = true;
    g_cond_broadcast(&pool->wake);
    while (pool->workers > 0)
        g_cond_wait(&pool->gone, &pool->lock);
    g_mutex_unlock(&pool->lock);
    while (pool->finished.length > 0)
        g_free(g_queue_pop_head_link(&pool->finished)->data); /* only posted ones can be left */
    g_clear_handle_id(&pool->stall_timer, g_source_remove);
    lanes_free(pool->lanes);
    g_source_destroy(&pool->source);
    g_source_unref(&pool->source);
}
