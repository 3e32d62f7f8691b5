/* SPDX-License-Identifier: MIT */
/* The names that calls are at work on. This is all that berth-csi keeps in memory. */
#include "front/csi/locks.h"

#include <poll.h>
#include <string.h>

enum { CANCEL_CHECK_MS = 100 };

struct NameLock {
    char *key;
};

static GMutex mutex;
static GCond released;
static GList *held; /* of the locks' keys */

static bool has_given_up(const GrpcCall *call)
{
    return grpc_time_left_ms(call, 1) == 0 ||
           poll(&(struct pollfd){grpc_cancel_fd(call), POLLIN, 0}, 1, 0) > 0;
}

NameLock *name_lock(GrpcCall *call, const char *kind, const char *name)
{
    g_autofree char *key = g_strconcat(kind, " ", name, NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);

    while (g_list_find_custom(held, key, (GCompareFunc)strcmp) != NULL) {
        if (has_given_up(call)) {
            grpc_fail(call, GRPC_ABORTED, "another call for %s \"%s\" is under way", kind, name);
            return NULL;
        }
        (void)g_cond_wait_until(&released, &mutex, /* the loop looks again either way */
                                g_get_monotonic_time() + CANCEL_CHECK_MS * G_TIME_SPAN_MILLISECOND);
    }

    NameLock *lock = g_new(NameLock, 1);
    lock->key = g_steal_pointer(&key);
    held = g_list_prepend(held, lock->key);
    return lock;
}

void name_unlock(NameLock *lock)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);

    held = g_list_remove(held, lock->key);
    g_cond_broadcast(&released);
    g_free(lock->key);
    g_free(lock);
}
