/* SPDX-License-Identifier: MIT */
#include "mount/proc.h"

#include "model/each.h"
#include "mount/fd.h"
#include "mount/table.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

typedef struct Census {
    GPtrArray *namespaces;
    GHashTable *seen; /* namespaces' names, alone and with each root that they were seen from */
    char *own;
} Census;

GPtrArray *proc_list(const char *path)
{
    GPtrArray *numbered = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL); /* a process may have just ended */

    for (const char *name = NULL; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        if (g_ascii_isxdigit(name[0]))
            g_ptr_array_add(numbered, g_build_filename(path, name, NULL));
    }
    return numbered;
}

char *proc_name(const char *process)
{
    g_autofree char *file = g_build_filename(process, "comm", NULL);
    g_autofree char *command = NULL;

    return g_strdup_printf("process %s (%s)", strrchr(process, '/') + 1,
                           g_file_get_contents(file, &command, NULL, NULL) ? g_strchomp(command)
                                                                           : "ended");
}

static void namespace_free(gpointer data)
{
    Namespace *namespace = data;

    g_free(namespace->where);
    g_hash_table_unref(namespace->mounts);
    g_free(namespace);
}

/* Takes over `where` and `mounts`. */
static void add_namespace(const Census *census, const char *name, char *where, GHashTable *mounts)
{
    Namespace *namespace = g_new(Namespace, 1);

    *namespace = (Namespace){where, mounts};
    g_ptr_array_add(census->namespaces, namespace);
    g_hash_table_add(census->seen, g_strdup(name));
}

/* A thread sees only the mounts beneath its root, so each root in a namespace is a view. */
static void add_thread(const Census *census, const char *process, const char *thread)
{
    g_autofree char *link = g_build_filename(thread, "ns/mnt", NULL);
    g_autofree char *root_link = g_build_filename(thread, "root", NULL);
    g_autofree char *file = g_build_filename(thread, "mountinfo", NULL);
    g_autofree char *name = g_file_read_link(link, NULL);
    g_autofree char *root = g_file_read_link(root_link, NULL);
    g_autofree char *view = name != NULL ? g_strconcat(name, root, NULL) : NULL;
    GHashTable *mounts = view == NULL || g_hash_table_contains(census->seen, view)
                             ? NULL
                             : mount_table_read(file, NULL);

    if (mounts == NULL)
        return;

    g_autofree char *member = proc_name(process);
    add_namespace(census, name,
                  g_strcmp0(name, census->own) == 0
                      ? g_strdup("")
                      : g_strconcat(" in the namespace of ", member, NULL),
                  mounts);
    g_hash_table_add(census->seen, g_steal_pointer(&view));
}

/* On a thread of its own, which never comes back. The namespace may have no /proc. */
static gpointer enter_and_read(gpointer path)
{
    g_auto(Fd) proc = open("/proc", O_PATH | O_CLOEXEC);
    g_auto(Fd) namespace = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (unshare(CLONE_FS) < 0 || setns(namespace, CLONE_NEWNS) < 0 || fchdir(proc) < 0)
        return NULL;
    return mount_table_read("thread-self/mountinfo", NULL);
}

static void add_pinned(const Census *census, const MountEntry *pin)
{
    GThread *thread =
        g_str_has_prefix(pin->root, "mnt:[") && !g_hash_table_contains(census->seen, pin->root)
            ? g_thread_try_new("namespace", enter_and_read, pin->target, NULL)
            : NULL;
    GHashTable *mounts = thread != NULL ? g_thread_join(thread) : NULL;

    if (mounts != NULL)
        add_namespace(census, pin->root,
                      g_strconcat(" in the namespace that is kept at ", pin->target, NULL), mounts);
}

static GPtrArray *read_namespaces(void)
{
    g_autofree char *own = g_file_read_link("/proc/self/ns/mnt", NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) processes = proc_list("/proc");
    g_autoptr(GHashTable) table = mount_table_get(NULL);
    const Census census = {g_ptr_array_new_with_free_func(namespace_free), seen, own};

    FOR_EACH(const char, process, processes) {
        g_autofree char *folder = g_build_filename(process, "task", NULL);
        g_autoptr(GPtrArray) threads = proc_list(folder);

        FOR_EACH(const char, thread, threads)
            add_thread(&census, process, thread);
    }
    FOR_EACH_VALUE(const MountEntry, entry, table)
        add_pinned(&census, entry);
    return census.namespaces;
}

GPtrArray *namespaces_get(const Watch *watch)
{
    static GMutex lock;
    static GPtrArray *shared;
    static int64_t began;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

    if (shared == NULL || began <= watch->started) {
        g_clear_pointer(&shared, g_ptr_array_unref);
        began = g_get_monotonic_time();
        shared = read_namespaces();
    }
    return g_ptr_array_ref(shared);
}
