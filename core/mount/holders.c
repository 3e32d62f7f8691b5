/* SPDX-License-Identifier: MIT */
/* Searches a scan of the machine (mount/scan.h) for the users of a mount, device or folder. */
#include "mount/holders.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/busy.h"
#include "mount/extents.h"
#include "mount/loop.h"
#include "mount/scan.h"
#include "mount/tree.h"

#include <berth/driver.h>
#include <string.h>
#include <sys/sysmacros.h>

enum { MAX_NAMED = 5 };

/* What one search has found. */
typedef struct Search {
    const Scan *scan;
    GPtrArray *holders;
    GError *error;
} Search;

static void search_clear(Search *search)
{
    scan_unref(search->scan);
    g_ptr_array_unref(search->holders);
    g_clear_error(&search->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static Search search_new(void)
{
    return (Search){.holders = g_ptr_array_new_with_free_func(g_free)};
}

/* Steps that waited in the queue together share a scan. */
static const Scan *scan_for_step(ScanDepth depth, const Watch *watch)
{
    return scan_get(depth, watch->queued != 0 ? watch->queued : watch->started);
}

static void add_holder(const Search *search, const char *holder)
{
    if (!g_ptr_array_find_with_equal_func(search->holders, holder, g_str_equal, NULL))
        g_ptr_array_add(search->holders, g_strdup(holder));
}

static void add_mount(const Search *search, const MountEntry *mount)
{
    g_ptr_array_add(search->holders,
                    g_strdup_printf("a mount at %s%s", mount->target, mount->where));
}

static char *describe_holders(const Search *search)
{
    const char *failure = search->scan != NULL ? search->scan->failure : NULL;
    g_autofree char *text = NULL;

    if (search->error != NULL)
        failure = search->error->message;
    if (search->holders->len > 0)
        text = text_list(search->holders, MAX_NAMED);
    else if (failure != NULL)
        text =
            g_strconcat("something unknown, since the search for holders failed: ", failure, NULL);
    return text != NULL ? text_printable(text) : NULL;
}

static void add_users_of_mount(Search *search, uint64_t number)
{
    search->scan = scan_get(SCAN_FILES, g_get_monotonic_time());
    FOR_EACH(const Reference, reference, search->scan->references) {
        if (reference->mount == number && number != 0)
            add_holder(search, reference->holder);
    }
}

char *users_of_mount(uint64_t number)
{
    g_auto(Search) search = search_new();

    add_users_of_mount(&search, number);
    return describe_holders(&search);
}

char *holders_of_mount(uint64_t number)
{
    g_auto(Search) search = search_new();
    g_autoptr(GHashTable) table = mount_table_get(&search.error);

    FOR_EACH_VALUE(const MountEntry, entry, table) {
        if (entry->parent == number)
            g_ptr_array_add(search.holders, g_strdup_printf("the mount at %s", entry->target));
    }
    add_users_of_mount(&search, number);
    return describe_holders(&search);
}

/* A file, as statx, /proc and the mount table each identify it. */
typedef struct Location {
    struct statx status;
    char *path;          /* with no link in it */
    uint64_t filesystem; /* the device of its mount, which on btrfs is not the file's own */
    char *root;          /* its path within the filesystem, as a mount of it would show */
} Location;

static void location_clear(Location *location)
{
    g_free(location->path);
    g_free(location->root);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Location, location_clear)

static bool locate(int fd, const char *given, Location *location, GError **error)
{
    g_autofree char *link = fd_path(fd, NULL);
    int code = fd_stat(fd, "", &location->status);

    if (code == 0)
        code = proc_read_link(link, &location->path);
    if (code != 0)
        return error_set_errno(error, code, "cannot examine %s", given);

    g_autoptr(GHashTable) table = mount_table_get(error);
    if (table == NULL)
        return false;

    const MountEntry *mount = mount_table_find(table, location->status.stx_mnt_id);
    g_autofree char *joined =
        mount != NULL && path_within(location->path, mount->target)
            ? g_strconcat(mount->root, "/", location->path + strlen(mount->target), NULL)
            : NULL;
    location->root = joined != NULL ? path_normalise(joined) : NULL;
    if (mount == NULL || location->root == NULL)
        return error_set(error, REASON_OTHER, "the mount that has %s is not in the mount table",
                         given);
    location->filesystem = mount->device;
    return true;
}

/* Whether the driver of the volume at `own` has made the mount for itself, in its scratch folder.
 */
static bool is_drivers_own(const Location *own, const MountEntry *mount)
{
    const char *within = strstr(own->path, BERTH_SCRATCH_SUFFIX "/");
    int length = (int)(within != NULL ? (size_t)(within - own->path) : strlen(own->path));
    g_autofree char *scratch = g_strdup_printf("%.*s" BERTH_SCRATCH_SUFFIX, length, own->path);

    return path_within(mount->target, scratch);
}

/* Whether the reference is that of the loop device beneath the node's read-only mounts. */
static bool is_read_only_loop(const Reference *reference, const Location *node)
{
    g_auto(Loop) loop = LOOP_CLOSED;

    return reference->loop != NULL && strcmp(reference->path, node->path) == 0 &&
           loop_open(reference->loop, LOOP_LABEL_PREFIX, &loop) == 0 && !loop.detaching;
}

static void add_users_of_device(Search *search, const Location *node, uint64_t number)
{
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint64_t));

    g_array_append_val(numbers, number);
    if (!partitions_list(number, numbers, &search->error))
        return;
    FOR_EACH(const Reference, reference, search->scan->references) {
        bool holds =
            g_strcmp0(reference->path, node->path) == 0 && !is_read_only_loop(reference, node);

        for (guint i = 0; i < numbers->len; i++) {
            uint64_t part = g_array_index(numbers, uint64_t, i);

            holds = holds || reference->device == part || reference->block_device == part;
        }
        if (holds)
            add_holder(search, reference->holder);
    }
}

static void search_device(Search *search, const char *device, const char *const *own_targets)
{
    g_auto(Location) node = {0};
    g_auto(Fd) fd = open(device, O_PATH | O_CLOEXEC);

    if (fd < 0)
        error_set_errno(&search->error, errno, "cannot open %s", device);
    if (fd < 0 || !locate(fd, device, &node, &search->error))
        return;

    uint64_t number = makedev(node.status.stx_rdev_major, node.status.stx_rdev_minor);
    FOR_EACH(const MountEntry, mount, search->scan->mounts) {
        bool holds = mount->device == number || g_strcmp0(mount->source, node.path) == 0 ||
                     (mount->device == node.filesystem && g_strcmp0(mount->root, node.root) == 0);

        if (holds && !is_drivers_own(&node, mount) &&
            (own_targets == NULL || !g_strv_contains(own_targets, mount->target)))
            add_mount(search, mount);
    }
    if (own_targets == NULL)
        add_users_of_device(search, &node, number);

    /* Berth's own loop device is no holder, but whatever holds that one is. */
    FOR_EACH(const Reference, reference, search->scan->references) {
        if (search->error == NULL && is_read_only_loop(reference, &node))
            search_device(search, reference->loop, own_targets);
    }
}

char *holders_of_device(const char *device, const char *const *own_targets, const Watch *watch)
{
    g_auto(Search) search = search_new();

    search.scan = scan_for_step(SCAN_MOUNTS, watch);
    search_device(&search, device, own_targets);
    return describe_holders(&search);
}

/*
 * udev and blkid open a device briefly. A `losetup --find` that has lost the race for a loop device
 * keeps it open for 200 ms.
 */
char *holders_of_device_lasting(const char *device, const Watch *watch)
{
    enum { RECHECKS = 4, FIRST_PAUSE_US = 50000 };
    char *holders = holders_of_device(device, NULL, watch);

    for (unsigned tries = 0; holders != NULL && tries < RECHECKS; tries++) {
        g_usleep((gulong)FIRST_PAUSE_US << tries);
        g_free(holders);
        holders = holders_of_device(device, NULL, &(Watch){.started = g_get_monotonic_time()});
    }
    return holders;
}

/* A search that looks at every file in a folder. */
typedef struct FolderSearch {
    Search *search;
    const Location *top;
    Watch *watch;
    int64_t time_limit;
    bool has_leases;
    GHashTable *names_seen; /* from the inodes that have several names to a count */
} FolderSearch;

/* Where a reference has no device, its mount may still show that it is on another filesystem. */
static bool may_be_on(const FolderSearch *folder, const Reference *reference, uint64_t device)
{
    if (reference->device != 0)
        return reference->device == device;
    FOR_EACH(const MountEntry, mount, folder->search->scan->mounts) {
        if (mount->number == reference->mount)
            return mount->device == folder->top->filesystem;
    }
    return true;
}

/*
 * Whether all of the file's hard links have now been seen. A file with a link outside the folder
 * survives the folder's removal, so it does not matter who has it open.
 */
static bool is_last_name(const FolderSearch *folder, const struct statx *file)
{
    if (file->stx_nlink <= 1 || S_ISDIR(file->stx_mode))
        return true;

    char *key =
        g_strdup_printf("%u %" G_GUINT64_FORMAT, file->stx_dev_minor, (guint64)file->stx_ino);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(folder->names_seen, key)) + 1;
    g_hash_table_insert(folder->names_seen, key, GUINT_TO_POINTER(count));
    return count >= file->stx_nlink;
}

static void add_overlays(const FolderSearch *folder, const char *name, const struct statx *file)
{
    int64_t created = file_creation_time(file);

    for (const OverlayFile *shown =
             g_hash_table_lookup(folder->search->scan->by_creation, &created);
         shown != NULL; shown = shown->next) {
        bool same = shown->name != NULL ? strcmp(shown->name, name) == 0 : S_ISDIR(file->stx_mode);

        /* In a container, the folder itself may lie on an overlay. */
        if (same && shown->overlay != folder->top->filesystem)
            add_holder(folder->search, shown->holder);
    }
}

static int ask_kernel(const FolderSearch *folder, int parent, const char *name,
                      const struct statx *file)
{
    int code = 0;

    if (S_ISREG(file->stx_mode) && folder->has_leases)
        code = busy_regular_file(parent, name, file);
    else if (S_ISSOCK(file->stx_mode))
        code = busy_socket(parent, name);
    if (code == EBUSY) {
        g_autofree char *path = fd_entry_path(parent, name);

        g_ptr_array_add(folder->search->holders,
                        g_strdup_printf(S_ISSOCK(file->stx_mode) ? "the socket that is bound to %s"
                                                                 : "something that has %s open",
                                        path));
    }
    return code;
}

/* Ends the walk at the first file that is held. */
static int examine_file(void *data, int parent, const char *name, const struct statx *file)
{
    const FolderSearch *folder = data;
    const Search *search = folder->search;
    uint64_t inode = file->stx_ino;

    /* Extend the deadline: a retry starts over, so a search that timed out would never finish. */
    folder->watch->deadline = g_get_monotonic_time() + folder->time_limit;
    if (!is_last_name(folder, file))
        return 0;
    for (const Reference *reference = g_hash_table_lookup(search->scan->by_inode, &inode);
         reference != NULL; reference = reference->next) {
        if (may_be_on(folder, reference, mount_id_of(file).device))
            add_holder(search, reference->holder);
    }
    add_overlays(folder, name, file);
    return search->holders->len > 0 ? EBUSY : ask_kernel(folder, parent, name, file);
}

static void add_mounts_and_paths(const FolderSearch *folder)
{
    const Search *search = folder->search;
    const Location *top = folder->top;

    FOR_EACH(const MountEntry, mount, search->scan->mounts) {
        /* The folder may be a mount itself, as when it is a whole disk. */
        if (mount->device == top->filesystem && path_within(mount->root, top->root) &&
            strcmp(mount->target, top->path) != 0 && !is_drivers_own(top, mount))
            add_mount(search, mount);
    }
    FOR_EACH(const Reference, reference, search->scan->references) {
        if (reference->path != NULL && path_within(reference->path, top->path) &&
            may_be_on(folder, reference, mount_id_of(&top->status).device))
            add_holder(search, reference->holder);
    }
}

static void search_folder(Search *search, int fd, const Location *top, Watch *watch)
{
    g_autoptr(GHashTable) names_seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FolderSearch folder = {.search = search,
                           .top = top,
                           .watch = watch,
                           .time_limit = watch->deadline - watch->started,
                           .names_seen = names_seen};
    int code = busy_can_tell(fd, &folder.has_leases);

    add_mounts_and_paths(&folder);
    if (search->holders->len > 0)
        return;
    watch->deadline = g_get_monotonic_time() + folder.time_limit;
    if (code == 0 && S_ISDIR(top->status.stx_mode)) {
        (void)tree_search(fd, examine_file, &folder, watch,
                          &search->error); /* the search has the error */
        return;
    }
    if (code == 0) {
        /* A recycle erases the image's contents, so hard links elsewhere do not save it. */
        struct statx image = top->status;

        image.stx_nlink = 1;
        code = examine_file(&folder, AT_FDCWD, top->path, &image);
    }
    if (code != 0)
        error_set_errno(&search->error, code, "cannot examine %s", top->path);
}

char *holders_of_folder(const char *path, Watch *watch)
{
    g_auto(Search) search = search_new();
    g_auto(Location) top = {0};
    g_auto(Fd) fd = open(path, O_PATH | O_CLOEXEC);

    /* Storage that is missing, or neither folder nor file, has no holders; the driver judges it. */
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
        error_set_errno(&search.error, errno, "cannot open %s", path);
    if (fd >= 0 && locate(fd, path, &top, &search.error) &&
        (S_ISDIR(top.status.stx_mode) || S_ISREG(top.status.stx_mode))) {
        search.scan = scan_for_step(SCAN_OVERLAYS, watch);
        search_folder(&search, fd, &top, watch);
    }
    return describe_holders(&search);
}

/* A mount that our namespace has at the same path is a propagated copy, and goes with ours. */
static bool is_propagated_copy(GHashTable *own, const MountEntry *entry)
{
    FOR_EACH_VALUE(const MountEntry, ours, own) {
        if (ours->device == entry->device && strcmp(ours->target, entry->target) == 0)
            return true;
    }
    return false;
}

char *holders_of_copies(uint64_t number, const Watch *watch)
{
    g_auto(Search) search = search_new();
    g_autoptr(GHashTable) own = mount_table_get(&search.error);
    const MountEntry *mount = mount_table_find(own, number);

    if (mount == NULL)
        return describe_holders(&search);
    search.scan = scan_for_step(SCAN_MOUNTS, watch);
    FOR_EACH(const MountEntry, entry, search.scan->mounts) {
        if (entry->device == mount->device && path_within(entry->root, mount->root) &&
            !is_propagated_copy(own, entry))
            add_mount(&search, entry);
    }
    return describe_holders(&search);
}
