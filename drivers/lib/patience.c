/* SPDX-License-Identifier: MIT */
#include "patience.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

/* musl can wait for a thread only by the wall clock. */
#ifdef __GLIBC__
#define JOIN_CLOCK CLOCK_MONOTONIC
#define join_by(thread, deadline) pthread_clockjoin_np(thread, NULL, JOIN_CLOCK, deadline)
#else
#define JOIN_CLOCK CLOCK_REALTIME
#define join_by(thread, deadline) pthread_timedjoin_np(thread, NULL, deadline)
#endif

typedef struct Attempt {
    int (*act)(const struct Attempt *attempt);
    char path[PATH_MAX];
    int flags;
    int error;
} Attempt;

/*
 * statfs succeeds on a stale mount. It comes first since SMB may answer statx from a lease, and
 * drops what it has cached if that fails.
 */
static int probe(const Attempt *attempt)
{
    struct statx root;
    struct statfs disk;

    if (statfs(attempt->path, &disk) < 0 ||
        statx(AT_FDCWD, attempt->path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &root) < 0)
        return errno;
    return 0;
}

static int unmount(const Attempt *attempt)
{
    return umount2(attempt->path, UMOUNT_NOFOLLOW | attempt->flags) < 0 ? errno : 0;
}

static void *run(void *data)
{
    Attempt *attempt = data;

    attempt->error = attempt->act(attempt);
    return NULL;
}

static int within(int (*act)(const Attempt *), const char *path, int flags, uint64_t milliseconds)
{
    Attempt *attempt = malloc(sizeof *attempt);
    struct timespec deadline;
    pthread_t thread = 0;

    if (attempt == NULL)
        return ENOMEM;
    *attempt = (Attempt){.act = act, .flags = flags};
    int error = snprintf(attempt->path, PATH_MAX, "%s", path) >= PATH_MAX ? ENAMETOOLONG : 0;
    if (error == 0)
        error = clock_gettime(JOIN_CLOCK, &deadline) < 0
                    ? errno
                    : pthread_create(&thread, NULL, run, attempt);
    if (error == 0) {
        deadline.tv_sec += (time_t)((milliseconds + 999) / 1000);
        if (join_by(thread, &deadline) != 0)
            return ETIMEDOUT; /* the thread keeps its attempt */
        error = attempt->error;
    }
    free(attempt);
    return error;
}

int probe_within(const char *path, uint64_t milliseconds)
{
    return within(probe, path, 0, milliseconds);
}

int unmount_within(const char *path, int flags, uint64_t milliseconds)
{
    return within(unmount, path, flags, milliseconds);
}
