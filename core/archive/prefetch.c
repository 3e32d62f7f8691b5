/* SPDX-License-Identifier: MIT */
#include "archive/prefetch.h"

#include "mount/reader.h"

#include <fcntl.h>

/* The kernel reads only so much for one request, so a file is asked for in pieces. */
enum { LEAD_BYTES = 32 << 20, PIECE_BYTES = 1 << 20 };

struct Prefetch {
    int root;
    GThread *thread; /* NULL if none could be started, which costs only speed */
    GMutex lock;
    GCond moved;
    int64_t lead; /* how many bytes it is ahead of the export */
    bool stopping;
};

/* Waits until `bytes` more may be read ahead. False if the export has ended. */
static bool wait_for_room(Prefetch *prefetch, off_t bytes)
{
    g_mutex_lock(&prefetch->lock);
    while (prefetch->lead >= LEAD_BYTES && !prefetch->stopping)
        g_cond_wait(&prefetch->moved, &prefetch->lock);
    prefetch->lead += bytes;
    bool going = !prefetch->stopping;
    g_mutex_unlock(&prefetch->lock);
    return going;
}

static bool prefetch_entry(void *data, const Entry *entry, int contents,
                           GError **error G_GNUC_UNUSED)
{
    /* Reading a hole would only fill the page cache with zeroes. */
    bool dense = entry->status.st_blocks >= entry->status.st_size / 512;
    off_t size = contents >= 0 ? entry->status.st_size : 0;

    if (!dense || size == 0)
        return wait_for_room(data, size);
    for (off_t at = 0; at < size; at += PIECE_BYTES) {
        off_t length = MIN(size - at, PIECE_BYTES);

        if (!wait_for_room(data, length))
            return false;
        (void)posix_fadvise(contents, at, length, POSIX_FADV_WILLNEED); /* only a hint */
    }
    return true;
}

static gpointer walk(gpointer data)
{
    const Prefetch *prefetch = data;

    (void)tree_read(prefetch->root, prefetch_entry, data,
                    NULL); /* the export meets any error too */
    return NULL;
}

Prefetch *prefetch_start(int root)
{
    Prefetch *prefetch = g_new0(Prefetch, 1);

    prefetch->root = root;
    g_mutex_init(&prefetch->lock);
    g_cond_init(&prefetch->moved);
    prefetch->thread = g_thread_try_new("prefetch", walk, prefetch, NULL);
    return prefetch;
}

void prefetch_advance(Prefetch *prefetch, uint64_t bytes)
{
    g_mutex_lock(&prefetch->lock);
    prefetch->lead -= (int64_t)bytes;
    if (prefetch->lead <= LEAD_BYTES / 2)
        g_cond_signal(&prefetch->moved);
    g_mutex_unlock(&prefetch->lock);
}

void prefetch_stop(Prefetch *prefetch)
{
    g_mutex_lock(&prefetch->lock);
    prefetch->stopping = true;
    g_cond_signal(&prefetch->moved);
    g_mutex_unlock(&prefetch->lock);
    if (prefetch->thread != NULL)
        g_thread_join(prefetch->thread);
    g_mutex_clear(&prefetch->lock);
    g_cond_clear(&prefetch->moved);
    g_free(prefetch);
}
