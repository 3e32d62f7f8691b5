/* SPDX-License-Identifier: MIT */
/*
 * The part of a scan that reads the mounts of every namespace. A namespace lives as long as a
 * thread is in it, a descriptor refers to it, or its file is bound somewhere.
 */
#include "mount/scan.h"

#include "base/each.h"

#include <sched.h>
#include <string.h>

#define NAMESPACE_PREFIX "mnt:["

static void add_pinned_namespace(Scan *scan, const char *name, int folder, const char *path,
                                 const char *where);

/*
 * The key of a namespace in Scan.visited. It includes the root, since a thread sees only the mounts
 * beneath its own.
 */
static const char *view_of(Scan *scan, const char *namespace, const char *root)
{
    return scan_print(scan, "%s%s", namespace, root);
}

/* Takes ownership of `mounts`. `root` is -1 if the namespace's files cannot be reached. */
static void add_namespace(Scan *scan, GHashTable *mounts, int root, const char *where)
{
    FOR_EACH_VALUE(MountEntry, mount, mounts) {
        mount->where = where;
        g_ptr_array_add(scan->mounts, mount);
        if (mount->overlay_options != NULL && scan->depth >= SCAN_OVERLAYS)
            scan_overlay(scan, mount, root);
        if (root >= 0 && g_str_has_prefix(mount->root, NAMESPACE_PREFIX))
            add_pinned_namespace(
                scan, mount->root, root, mount->target,
                scan_print(scan, " in the namespace that is kept at %s", mount->target));
    }
    g_hash_table_steal_all(mounts);
    g_hash_table_unref(mounts);
}

/* A visit to a namespace that has no thread in it. */
typedef struct Visit {
    int folder;
    const char *path; /* of the namespace's file; relative to `folder`, unless that is AT_FDCWD */
    int code;
    GError *error;
    int root;
    GHashTable *mounts;
} Visit;

static int enter(const Visit *visit)
{
    uint64_t resolve = visit->folder != AT_FDCWD ? RESOLVE_IN_ROOT : 0;
    g_auto(Fd) namespace = fd_open(visit->folder, visit->path, O_RDONLY | O_NONBLOCK, resolve);

    return namespace < 0 || unshare(CLONE_FS) < 0 || setns(namespace, CLONE_NEWNS) < 0 ? errno : 0;
}

/*
 * Runs on a new thread, which exits in that namespace. Our /proc is opened first, since the
 * namespace may have none.
 */
static gpointer enter_and_read(gpointer data)
{
    Visit *visit = data;
    g_auto(Fd) proc = open("/proc", O_PATH | O_CLOEXEC);

    visit->code = proc < 0 ? errno : enter(visit);
    if (visit->code != 0)
        return NULL;
    visit->root = open("/", O_PATH | O_CLOEXEC);
    if (visit->root < 0 || fchdir(proc) < 0)
        visit->code = errno;
    else
        visit->mounts = mount_table_read("thread-self/mountinfo", &visit->error);
    return NULL;
}

static void add_pinned_namespace(Scan *scan, const char *name, int folder, const char *path,
                                 const char *where)
{
    const char *view = view_of(scan, name, "/");
    Visit visit = {.folder = folder, .path = path, .root = -1};

    if (g_hash_table_contains(scan->visited, view))
        return;

    GThread *thread = g_thread_try_new("namespace", enter_and_read, &visit, &visit.error);
    if (thread != NULL)
        g_thread_join(thread);
    if (visit.mounts != NULL) {
        g_hash_table_add(scan->visited, (gpointer)view);
        add_namespace(scan, visit.mounts, visit.root, where);
    } else if (visit.error != NULL) {
        scan_fail_with(scan, visit.error->message);
    } else if (folder != AT_FDCWD || !proc_is_gone(visit.code)) {
        scan_fail(scan, visit.code, scan_print(scan, "the mounts%s", where));
    }
    g_clear_error(&visit.error);
    fd_clear(&visit.root);
}

void scan_namespace_descriptor(Scan *scan, const Thread *thread, const char *link)
{
    g_autofree char *name = NULL;
    int code = scan->depth >= SCAN_MOUNTS ? proc_read_link(link, &name) : 0;

    if (code != 0 && !proc_is_gone(code))
        scan_fail_thread(scan, thread, code, link);
    if (name != NULL && g_str_has_prefix(name, NAMESPACE_PREFIX))
        add_pinned_namespace(scan, name, AT_FDCWD, link,
                             scan_print(scan, " in a namespace that %s has open", thread->process));
}

/* A security module that has `hidden` the thread may deny this file too, which is no failure. */
static GHashTable *read_mounts(Scan *scan, const Thread *thread, bool hidden)
{
    g_autofree char *file = g_build_filename(thread->folder, "mountinfo", NULL);
    g_autoptr(GError) error = NULL;
    GHashTable *mounts = mount_table_read(file, &error);

    if (mounts == NULL && !(hidden && error_reason(error) == REASON_DENIED) &&
        !thread_has_ended(thread))
        scan_fail_with(scan, error->message);
    return mounts;
}

static const char *namespace_of(Scan *scan, const Thread *thread)
{
    return scan_print(scan, " in the namespace of %s", thread->process);
}

void scan_namespace(Scan *scan, const Thread *thread)
{
    if (scan->depth < SCAN_MOUNTS)
        return;

    g_autofree char *name_link = g_build_filename(thread->folder, "ns/mnt", NULL);
    g_autofree char *root_link = g_build_filename(thread->folder, "root", NULL);
    g_autofree char *name = NULL;
    g_autofree char *root_path = NULL;
    int code = proc_read_link(name_link, &name);
    if (code != 0) {
        scan_fail_thread(scan, thread, code, name_link);
        return;
    }

    /* If the root's path cannot be read, the thread gets a key of its own. */
    const char *view = view_of(
        scan, name, proc_read_link(root_link, &root_path) == 0 ? root_path : thread->folder);
    if (g_hash_table_contains(scan->visited, view))
        return;

    g_auto(Fd) root = open(root_link, O_PATH | O_CLOEXEC);
    if (root < 0 && errno != ESTALE)
        scan_fail_link(scan, thread, errno, root_link);

    GHashTable *mounts = read_mounts(scan, thread, false);
    if (mounts == NULL)
        return;
    g_hash_table_add(scan->visited, (gpointer)view);
    add_namespace(scan, mounts, root,
                  strcmp(name, scan->own_namespace) == 0 ? "" : namespace_of(scan, thread));
}

/* Whether this namespace has been read already. Mount ids are unique on the machine. */
static bool is_known(const Scan *scan, GHashTable *mounts)
{
    FOR_EACH(const MountEntry, known, scan->mounts) {
        if (mount_table_find(mounts, known->number) != NULL)
            return true;
    }
    return false;
}

void scan_hidden_namespace(Scan *scan, const Thread *thread)
{
    g_autoptr(GHashTable) mounts =
        scan->depth >= SCAN_MOUNTS ? read_mounts(scan, thread, true) : NULL;

    if (mounts != NULL && !is_known(scan, mounts))
        add_namespace(scan, g_steal_pointer(&mounts), -1, namespace_of(scan, thread));
}
