/* SPDX-License-Identifier: MIT */
/*
 * GLib is not built with ThreadSanitizer, and its locks and counts are futexes and atomics that the
 * sanitizer cannot see. Linked into berthd, these tell it of them.
 */
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

void g_mutex_lock(GMutex *mutex)
{
    REAL(g_mutex_lock)(mutex);
    __tsan_acquire(mutex);
}

gboolean g_mutex_trylock(GMutex *mutex)
{
    gboolean locked = REAL(g_mutex_trylock)(mutex);

    if (locked)
        __tsan_acquire(mutex);
    return locked;
}

void g_mutex_unlock(GMutex *mutex)
{
    __tsan_release(mutex);
    REAL(g_mutex_unlock)(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    __tsan_release(mutex);
    REAL(g_cond_wait)(cond, mutex);
    __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    __tsan_release(mutex);
    gboolean signalled = REAL(g_cond_wait_until)(cond, mutex, end_time);
    __tsan_acquire(mutex);
    return signalled;
}

void g_async_queue_push(GAsyncQueue *queue, gpointer data)
{
    __tsan_release(data);
    REAL(g_async_queue_push)(queue, data);
}

gpointer g_async_queue_pop(GAsyncQueue *queue)
{
    gpointer data = REAL(g_async_queue_pop)(queue);

    __tsan_acquire(data);
    return data;
}

typedef struct PoolWork {
    GFunc func;
    gpointer user_data;
} PoolWork;

static void take_from_pool(gpointer data, gpointer user_data)
{
    const PoolWork *work = user_data;

    __tsan_acquire(data);
    work->func(data, work->user_data);
}

GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads, gboolean exclusive,
                               GError **error)
{
    return REAL(g_thread_pool_new)(take_from_pool,
                                   g_memdup(&(PoolWork){func, user_data}, sizeof(PoolWork)),
                                   max_threads, exclusive, error);
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error)
{
    __tsan_release(data);
    return REAL(g_thread_pool_push)(pool, data, error);
}

/*
 * Jansson compares an atomic count with its mark for constants by a plain read, and G_DEFINE_QUARK
 * lets threads store one and the same number.
 */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race_top:^json_incref$\nrace_top:^json_decref$\nrace_top:^berth_error_quark$\n";
}

/* Whoever lets go last frees it, after all that the others did with it. */
static void count_down(void *counted)
{
    __tsan_release(counted);
    __tsan_acquire(counted);
}

void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func)
{
    count_down(mem_block);
    REAL(g_atomic_rc_box_release_full)(mem_block, clear_func);
}

void g_hash_table_unref(GHashTable *hash_table)
{
    count_down(hash_table);
    REAL(g_hash_table_unref)(hash_table);
}

void g_array_unref(GArray *array)
{
    count_down(array);
    REAL(g_array_unref)(array);
}

void g_ptr_array_unref(GPtrArray *array)
{
    count_down(array);
    REAL(g_ptr_array_unref)(array);
}

typedef struct OnceWork {
    GOnce *once;
    GThreadFunc func;
    gpointer argument;
} OnceWork;

static gpointer run_once(gpointer data)
{
    const OnceWork *work = data;
    gpointer result = work->func(work->argument);

    __tsan_release(work->once);
    return result;
}

gpointer g_once_impl(GOnce *once, GThreadFunc func, gpointer arg)
{
    gpointer result = REAL(g_once_impl)(once, run_once, &(OnceWork){once, func, arg});

    __tsan_acquire(once);
    return result;
}
