/* SPDX-License-Identifier: MIT */
#include "mount/holders.h"

#include "model/each.h"
#include "model/text.h"
#include "mount/fd.h"
#include "mount/proc.h"
#include "mount/table.h"

#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MOST_NAMED = 5 };

/* What is looked for; the members that are not 0 count. */
typedef struct Quarry {
    uint64_t mount;
    uint64_t device;     /* a filesystem on it, or its node */
    uint64_t filesystem; /* the folder's st_dev */
    int folder;
    const char *path;
} Quarry;

/* A file's handle finds it under our own mount, however its holder reached it. */
static bool is_within_folder(const char *link, const Quarry *quarry)
{
    g_autofree struct file_handle *handle = g_malloc0(sizeof *handle + MAX_HANDLE_SZ);
    int mount = 0;

    handle->handle_bytes = MAX_HANDLE_SZ;
    g_auto(Fd) fd = name_to_handle_at(AT_FDCWD, link, handle, &mount, AT_SYMLINK_FOLLOW) == 0
                        ? open_by_handle_at(quarry->folder, handle, O_PATH | O_CLOEXEC)
                        : -1;
    g_autofree char *path = fd >= 0 ? fd_real_path(fd) : g_file_read_link(link, NULL);
    return path != NULL && path_within(path, quarry->path);
}

static bool leads_to(const char *link, const Quarry *quarry)
{
    struct statx found;

    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID, &found) < 0)
        return false;

    MountId id = mount_id_of(&found);
    if (quarry->mount != 0)
        return id.number == quarry->mount;
    if (quarry->device != 0)
        return id.device == quarry->device ||
               (S_ISBLK(found.stx_mode) &&
                makedev(found.stx_rdev_major, found.stx_rdev_minor) == quarry->device);
    return id.device == quarry->filesystem && is_within_folder(link, quarry);
}

static void add_processes(GPtrArray *holders, const Quarry *quarry)
{
    static const char *const others[] = {"cwd", "root", "exe"};
    g_autoptr(GPtrArray) processes = proc_list("/proc");
    g_autofree char *self = g_strdup_printf("/proc/%d", getpid());

    FOR_EACH(const char, process, processes) {
        g_autofree char *folder = g_build_filename(process, "fd", NULL);
        g_autoptr(GPtrArray) links = strcmp(process, self) != 0 ? proc_list(folder) : NULL;

        g_autofree char *mapped = g_build_filename(process, "map_files", NULL);

        if (links != NULL)
            g_ptr_array_extend_and_steal(links, proc_list(mapped));
        for (size_t i = 0; links != NULL && i < G_N_ELEMENTS(others); i++)
            g_ptr_array_add(links, g_build_filename(process, others[i], NULL));
        FOR_EACH(const char, link, links) {
            if (leads_to(link, quarry)) {
                g_ptr_array_add(holders, proc_name(process));
                break;
            }
        }
    }
}

static void add_mount(GPtrArray *holders, const MountEntry *entry, const Namespace *namespace)
{
    g_ptr_array_add(holders, g_strdup_printf("a mount at %s%s", entry->target, namespace->where));
}

static char *finish(GPtrArray *holders)
{
    return holders->len > 0 ? text_list(holders, MOST_NAMED) : NULL;
}

char *users_of_mount(uint64_t number)
{
    g_autoptr(GPtrArray) holders = g_ptr_array_new_with_free_func(g_free);

    add_processes(holders, &(Quarry){.mount = number});
    return finish(holders);
}

char *holders_of_mount(uint64_t number)
{
    g_autoptr(GPtrArray) holders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) table = mount_table_get(NULL);

    FOR_EACH_VALUE(const MountEntry, entry, table) {
        if (entry->parent == number)
            g_ptr_array_add(holders, g_strdup_printf("the mount at %s", entry->target));
    }
    add_processes(holders, &(Quarry){.mount = number});
    return finish(holders);
}

/* Where the file lies within its filesystem, as a mount of it would show. NULL if unknown. */
static char *footprint(int fd, const char *path, uint64_t *device)
{
    g_autoptr(GHashTable) table = mount_table_get(NULL);
    struct statx found;
    const MountEntry *entry = fd >= 0 && path != NULL && fd_stat(fd, "", &found) == 0
                                  ? mount_table_find(table, found.stx_mnt_id)
                                  : NULL;

    if (entry == NULL || !path_within(path, entry->target))
        return NULL;
    *device = entry->device;
    g_autofree char *joined = g_strconcat(entry->root, "/", path + strlen(entry->target), NULL);
    return path_normalise(joined);
}

char *holders_of_device(const char *device, const char *const *own_targets, const Watch *watch)
{
    g_autoptr(GPtrArray) holders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) namespaces = namespaces_get(watch);
    g_auto(Fd) fd = open(device, O_PATH | O_CLOEXEC);
    g_autofree char *path = fd >= 0 ? fd_real_path(fd) : NULL;
    uint64_t node_filesystem = 0;
    g_autofree char *node = footprint(fd, path, &node_filesystem);
    struct stat found;

    if (node == NULL || fstat(fd, &found) < 0)
        return g_strdup("something that cannot be told");
    FOR_EACH(const Namespace, namespace, namespaces) {
        FOR_EACH_VALUE(const MountEntry, entry, namespace->mounts) {
            bool holds = entry->device == found.st_rdev || g_strcmp0(entry->source, path) == 0 ||
                         (entry->device == node_filesystem && strcmp(entry->root, node) == 0);

            if (holds && (own_targets == NULL || !g_strv_contains(own_targets, entry->target)))
                add_mount(holders, entry, namespace);
        }
    }
    if (own_targets == NULL)
        add_processes(holders, &(Quarry){.device = found.st_rdev});
    return finish(holders);
}

static void add_loop_devices(GPtrArray *holders, const char *folder)
{
    g_autoptr(GDir) devices = g_dir_open("/sys/block", 0, NULL);

    for (const char *name = NULL; devices != NULL && (name = g_dir_read_name(devices)) != NULL;) {
        g_autofree char *file = g_build_filename("/sys/block", name, "loop/backing_file", NULL);
        g_autofree char *image = NULL;

        if (g_file_get_contents(file, &image, NULL, NULL) && path_within(g_strchomp(image), folder))
            g_ptr_array_add(holders, g_strdup_printf("/dev/%s, whose image is %s", name, image));
    }
}

char *holders_of_folder(const char *path, const Watch *watch)
{
    g_autoptr(GPtrArray) holders = g_ptr_array_new_with_free_func(g_free);
    g_auto(Fd) fd = open(path, O_DIRECTORY | O_CLOEXEC);

    if (fd < 0) /* not a folder, or not there: the driver says which */
        return NULL;

    g_autoptr(GPtrArray) namespaces = namespaces_get(watch);
    g_autofree char *real = fd_real_path(fd);
    uint64_t device = 0;
    g_autofree char *root = footprint(fd, real, &device);
    struct stat found;
    if (root == NULL || fstat(fd, &found) < 0)
        return g_strdup("something that cannot be told");
    FOR_EACH(const Namespace, namespace, namespaces) {
        FOR_EACH_VALUE(const MountEntry, entry, namespace->mounts) {
            /* The folder may be a mount itself, as when it is a whole disk. */
            if (entry->device == device && path_within(entry->root, root) &&
                strcmp(entry->target, real) != 0)
                add_mount(holders, entry, namespace);
        }
    }
    add_loop_devices(holders, real);
    add_processes(holders, &(Quarry){.filesystem = found.st_dev, .folder = fd, .path = real});
    return finish(holders);
}

/* A mount that ours has at the same path is only a propagated copy, and goes when ours does. */
static bool is_mirrored(GHashTable *own, const MountEntry *entry)
{
    FOR_EACH_VALUE(const MountEntry, ours, own) {
        if (ours->device == entry->device && strcmp(ours->target, entry->target) == 0)
            return true;
    }
    return false;
}

char *holders_of_copies(uint64_t number, const Watch *watch)
{
    g_autoptr(GPtrArray) holders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) namespaces = namespaces_get(watch);
    g_autoptr(GHashTable) own = mount_table_get(NULL);
    const MountEntry *mount = mount_table_find(own, number);

    FOR_EACH(const Namespace, namespace, mount != NULL ? namespaces : NULL) {
        FOR_EACH_VALUE(const MountEntry, entry, namespace->mounts) {
            if (entry->device == mount->device && path_within(entry->root, mount->root) &&
                !is_mirrored(own, entry))
                add_mount(holders, entry, namespace);
        }
    }
    return finish(holders);
}
