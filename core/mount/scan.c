/* SPDX-License-Identifier: MIT */
/* Makes a scan by going through every process, and caches it for the steps that share it. */
#include "mount/scan.h"

#include "base/each.h"
#include "base/text.h"

#include <limits.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>

enum { FRESH_MS = 250, MAX_PASSES = 3 };

const char *scan_print(Scan *scan, const char *format, ...)
{
    g_autofree char *text = FORMAT_ARGUMENTS(format);

    return g_string_chunk_insert_const(scan->texts, text);
}

void scan_fail_with(Scan *scan, const char *cause)
{
    if (scan->failure == NULL)
        scan->failure = scan_print(scan, "%s", cause);
}

void scan_fail(Scan *scan, int code, const char *path)
{
    scan_fail_with(scan, scan_print(scan, "cannot read %s: %s", path, g_strerror(code)));
}

void scan_fail_thread(Scan *scan, const Thread *thread, int code, const char *path)
{
    if (!thread_has_ended(thread))
        scan_fail(scan, code, path);
}

/*
 * A link that is denied even with CAP_SYS_PTRACE is hidden by a security module or an outer user
 * namespace, and the admin cannot grant access. Many machines have such a process, so it must not
 * block every delete. Its mounts are still readable, and mount/busy.h finds its open files.
 */
void scan_fail_link(Scan *scan, const Thread *thread, int code, const char *link)
{
    if (code != EACCES || !proc_link_is_denied(link))
        scan_fail_thread(scan, thread, code, link);
    else if (!scan->may_trace && !thread_has_ended(thread))
        scan_fail_with(
            scan, scan_print(scan, "berthd needs CAP_SYS_PTRACE to look at %s", thread->process));
}

void scan_add_reference(Scan *scan, const Reference *reference)
{
    Reference *kept = g_new(Reference, 1);

    *kept = *reference;
    g_ptr_array_add(scan->references, kept);
    if (kept->inode != 0) {
        kept->next = g_hash_table_lookup(scan->by_inode, &kept->inode);
        g_hash_table_insert(scan->by_inode, &kept->inode, kept);
    }
}

int64_t file_creation_time(const struct statx *file)
{
    struct statx_timestamp time =
        (file->stx_mask & STATX_BTIME) != 0 ? file->stx_btime : file->stx_ctime;

    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

/*
 * Whether the thread shares `resource` with the first thread, and so need not be read again. False
 * where kcmp is forbidden.
 */
static bool shares(const Scan *scan, int first, const Thread *thread, int resource)
{
    return first != 0 && scan->may_compare &&
           syscall(SYS_kcmp, first, thread->id, resource, 0UL, 0UL) == 0;
}

static bool is_hidden(Scan *scan, const Thread *thread)
{
    g_autofree char *link = g_build_filename(thread->folder, "ns/mnt", NULL);

    if (!proc_link_is_denied(link))
        return false;
    scan_fail_link(scan, thread, EACCES, link);
    return true;
}

static void scan_process(Scan *scan, const char *id)
{
    g_autofree char *tasks = g_build_filename("/proc", id, "task", NULL);
    bool is_kernel_thread = false;
    g_autofree char *name = proc_describe(id, &is_kernel_thread);
    g_autoptr(GPtrArray) threads = g_ptr_array_new_with_free_func(g_free);
    bool is_self = strcmp(id, scan->own_id) == 0;
    int code = is_kernel_thread ? 0 : proc_list(tasks, threads);
    int first = 0;

    if (code != 0 && !proc_is_gone(code))
        scan_fail(scan, code, tasks);
    FOR_EACH(const char, thread_id, threads) {
        g_autofree char *folder = g_build_filename("/proc", thread_id, NULL);
        const Thread thread = {(int)g_ascii_strtoll(thread_id, NULL, 10), folder,
                               scan_print(scan, "%s", name)};
        bool own_folders = !shares(scan, first, &thread, KCMP_FS);

        if (own_folders && is_hidden(scan, &thread)) {
            scan_hidden_namespace(scan, &thread);
            return;
        }
        /* Threads that share their folders are in one namespace. */
        if (own_folders)
            scan_namespace(scan, &thread);
        if (is_self)
            return;
        if (own_folders)
            scan_folders(scan, &thread);
        if (!shares(scan, first, &thread, KCMP_FILES))
            scan_descriptors(scan, &thread);
        /* The first thread may have exited, and then shows no mappings. */
        if (first == 0)
            scan_mappings(scan, &thread);
        if (first == 0 && (threads->len == 1 || !thread_has_ended(&thread)))
            first = thread.id;
    }
}

/* Returns whether there was a process that no earlier pass has seen. */
/* Until a program that berthd starts has begun, it has berthd's memory and a copy of its files. */
static bool is_being_spawned(const Scan *scan, const char *id)
{
    return shares(scan, getpid(), &(Thread){.id = (int)g_ascii_strtoll(id, NULL, 10)}, KCMP_VM);
}

static bool scan_new_processes(Scan *scan)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    int code = proc_list("/proc", names);
    bool found = false;

    if (code != 0)
        scan_fail(scan, code, "/proc");
    FOR_EACH(const char, id, names) {
        if (g_ascii_isdigit(id[0]) && !g_hash_table_contains(scan->visited, id) &&
            !is_being_spawned(scan, id)) {
            g_hash_table_add(scan->visited, (gpointer)scan_print(scan, "%s", id));
            scan_process(scan, id);
            found = true;
        }
    }
    return found;
}

static void scan_processes(Scan *scan)
{
    g_autofree char *self = NULL;
    g_autofree char *namespace = NULL;
    int code = proc_read_link("/proc/self", &self);

    if (code == 0)
        code = proc_read_link("/proc/self/ns/mnt", &namespace);
    if (code != 0) {
        scan_fail(scan, code, "/proc/self");
        return;
    }

    scan->own_id = scan_print(scan, "%s", self);
    scan->may_compare = g_ascii_strtoll(self, NULL, 10) == getpid();
    scan->own_namespace = scan_print(scan, "%s", namespace);
    g_hash_table_add(scan->visited, (gpointer)scan->own_id);
    scan_process(scan, self);
    /* A process may hand its files to a child and exit while the list is read. */
    for (int pass = 0; pass < MAX_PASSES && scan_new_processes(scan);)
        pass++;
    if (!scan->may_trace && !g_hash_table_contains(scan->visited, "1"))
        scan_fail_with(scan, "/proc hides processes, and berthd needs CAP_SYS_PTRACE to see them");
}

static Scan *scan_new(ScanDepth depth)
{
    Scan *scan = g_atomic_rc_box_new(Scan);

    *scan = (Scan){
        .depth = depth,
        .may_trace = proc_may_trace(),
        .began = g_get_monotonic_time(),
        .references = g_ptr_array_new_with_free_func(g_free),
        .by_inode = g_hash_table_new(g_int64_hash, g_int64_equal),
        .overlay_files = g_ptr_array_new_with_free_func(g_free),
        .by_creation = g_hash_table_new(g_int64_hash, g_int64_equal),
        .mounts = g_ptr_array_new_with_free_func(g_free),
        .texts = g_string_chunk_new(PATH_MAX),
        .visited = g_hash_table_new(g_str_hash, g_str_equal),
    };
    scan_processes(scan);
    scan_loop_devices(scan);
    scan_swap(scan);
    scan->ended = g_get_monotonic_time();
    return scan;
}

static void scan_clear(gpointer data)
{
    Scan *scan = data;

    g_hash_table_unref(scan->by_inode);
    g_ptr_array_unref(scan->references);
    g_hash_table_unref(scan->by_creation);
    g_ptr_array_unref(scan->overlay_files);
    g_ptr_array_unref(scan->mounts);
    g_hash_table_unref(scan->visited);
    g_string_chunk_free(scan->texts);
}

void scan_unref(const Scan *scan)
{
    if (scan != NULL)
        g_atomic_rc_box_release_full((gpointer)scan, scan_clear);
}

/* The latest scan of one depth. The lock is held while the next is made. */
typedef struct Cache {
    GMutex lock;
    Scan *scan; /* while there is one, a timer calls expire */
} Cache;

/* A slow scan stays fresh for longer, since a new one would be just as old by the time it ended. */
static bool is_fresh(const Scan *scan)
{
    return g_get_monotonic_time() - scan->ended <
           FRESH_MS * G_TIME_SPAN_MILLISECOND + (scan->ended - scan->began);
}

/* Frees a stale scan. This runs on the main thread, which must not wait for a scan's lock. */
static gboolean expire(gpointer data)
{
    Cache *cache = data;

    if (!g_mutex_trylock(&cache->lock))
        return G_SOURCE_CONTINUE;

    bool keep = is_fresh(cache->scan);
    if (!keep)
        scan_unref(g_steal_pointer(&cache->scan));
    g_mutex_unlock(&cache->lock);
    return keep;
}

const Scan *scan_get(ScanDepth depth, int64_t since)
{
    static Cache caches[SCAN_DEPTH_COUNT];
    Cache *cache = &caches[depth];
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&cache->lock);

    if (cache->scan == NULL)
        g_timeout_add(2 * FRESH_MS, expire, cache);
    if (cache->scan == NULL || cache->scan->began <= since || !is_fresh(cache->scan)) {
        scan_unref(cache->scan);
        cache->scan = scan_new(depth);
    }
    return g_atomic_rc_box_acquire(cache->scan);
}
