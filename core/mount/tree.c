/* SPDX-License-Identifier: MIT */
/* One walk over a tree, and its uses: to remove, to set the group, to search and to measure. */
#include "mount/tree.h"

#include "base/text.h"
#include "mount/seal.h"

#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#define CONFINED (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV)
#define CAPABILITIES_ATTRIBUTE "security.capability"

enum { FILE_BITS = S_IRGRP | S_IWGRP, FOLDER_BITS = S_IRWXG | S_ISGID };

typedef struct Walk Walk;

/* Called for each entry, after all that is beneath it. Returns an errno. */
typedef int (*Visit)(Walk *walk, int parent, const char *name, const struct statx *entry);

struct Walk {
    Visit visit;
    const char *verb;
    Watch *watch;
    char *skipped_mount; /* the path of the first mount that the walk skipped */
    bool removes;        /* a removal, which moves too deep folders to `top` */
    int top;             /* the descriptor of the walk's root */
    unsigned hoisted;    /* how many were moved there in this pass */
    GArray *postponed;   /* for a search: descriptors of the folders that were too deep */
    TreeExamine examine;
    void *data;
    uint32_t group;
    Usage usage;
    GHashTable *linked; /* the inodes with several names that have been counted */
};

static void walk_clear(Walk *walk)
{
    g_free(walk->skipped_mount);
    g_clear_pointer(&walk->postponed, g_array_unref);
    g_clear_pointer(&walk->linked, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)

/* Says which attribute forbids changes to the entry, even root's. NULL if none does. */
static char *explain_attribute(int parent, const char *name)
{
    g_autofree char *path = fd_entry_path(parent, name);
    g_autofree char *quoted = g_shell_quote(path);
    struct statx entry;

    if (fd_stat(parent, name, &entry) != 0)
        return NULL;
    if ((entry.stx_attributes & STATX_ATTR_IMMUTABLE) != 0)
        return g_strdup_printf("%s is immutable; to allow this, run `chattr -i %s`", path, quoted);
    if ((entry.stx_attributes & STATX_ATTR_APPEND) != 0)
        return g_strdup_printf("%s is append-only; to allow this, run `chattr -a %s`", path,
                               quoted);
    return NULL;
}

static bool report_error(const Walk *walk, int code, int parent, const char *name, GError **error)
{
    g_autofree char *path = fd_entry_path(parent, name);
    g_autofree char *cause = code == EPERM ? explain_attribute(parent, name) : NULL;

    if (code == EPERM && cause == NULL && walk->removes)
        cause = explain_attribute(parent, ".");
    if (cause != NULL)
        return error_set(error, REASON_DENIED, "cannot %s %s: %s", walk->verb, path, cause);
    return error_set_errno(error, code, "cannot %s %s", walk->verb, path);
}

static bool walk_entry(Walk *walk, int parent, const char *name, unsigned depth, GError **error);

static bool hoist(Walk *walk, int parent, const char *name, GError **error)
{
    g_autofree char *unique = g_uuid_string_random();

    walk->hoisted++;
    return renameat(parent, name, walk->top, unique) == 0 ||
           report_error(walk, errno, parent, name, error);
}

static bool postpone(const Walk *walk, int parent, const char *name, GError **error)
{
    int fd = fd_open(parent, name, O_PATH | O_DIRECTORY, CONFINED);

    if (fd < 0)
        return errno == ENOENT || report_error(walk, errno, parent, name, error);
    g_array_append_val(walk->postponed, fd);
    return true;
}

static bool walk_folder(Walk *walk, int parent, const char *name, unsigned depth, GError **error)
{
    if (depth > TREE_DEPTH_LIMIT && walk->removes)
        return hoist(walk, parent, name, error);
    if (depth > TREE_DEPTH_LIMIT && walk->postponed != NULL)
        return postpone(walk, parent, name, error);
    if (depth > TREE_DEPTH_LIMIT)
        return error_set(error, REASON_OTHER, "cannot %s folders nested more than %d deep",
                         walk->verb, TREE_DEPTH_LIMIT);

    g_auto(Fd) fd = fd_open(parent, name, O_DIRECTORY, CONFINED);
    g_autoptr(DIR) listing = fd >= 0 ? fdopendir(fd) : NULL;
    if (listing == NULL)
        return errno == ENOENT || report_error(walk, errno, parent, name, error);
    fd = -1;
    if (depth == 0)
        walk->top = dirfd(listing);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (entry == NULL && errno == 0 && depth == 0 && walk->hoisted > 0) {
            walk->hoisted = 0;
            rewinddir(listing);
            continue;
        }
        if (entry == NULL)
            return errno == 0 || report_error(walk, errno, parent, name, error);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            !walk_entry(walk, dirfd(listing), entry->d_name, depth + 1, error))
            return false;
    }
}

/*
 * Any workload on btrfs can leave a read-only subvolume in its volume, which even root can empty
 * only once it is writable. Returns an errno.
 */
static int make_subvolume_writable(int parent, const char *name, const struct statx *entry)
{
    if (!S_ISDIR(entry->stx_mode) || entry->stx_ino != BTRFS_FIRST_FREE_OBJECTID)
        return 0;

    g_auto(Fd) fd = fd_open(parent, name, O_DIRECTORY, CONFINED);
    struct statfs disk;
    uint64_t flags = 0;

    if (fd < 0 || fstatfs(fd, &disk) < 0)
        return errno;
    if ((uint32_t)disk.f_type != BTRFS_SUPER_MAGIC)
        return 0;
    if (ioctl(fd, BTRFS_IOC_SUBVOL_GETFLAGS, &flags) < 0)
        return errno;
    if ((flags & BTRFS_SUBVOL_RDONLY) == 0)
        return 0;
    flags &= ~BTRFS_SUBVOL_RDONLY;
    return ioctl(fd, BTRFS_IOC_SUBVOL_SETFLAGS, &flags) < 0 ? errno : 0;
}

static bool walk_entry(Walk *walk, int parent, const char *name, unsigned depth, GError **error)
{
    struct statx entry;
    int code = fd_stat(parent, name, &entry);

    if (watch_is_over(walk->watch))
        return error_set(error, REASON_OTHER, "there was no time to %s every file", walk->verb);
    walk->watch->done++;
    if (code == 0 && is_mount_root(&entry)) {
        if (walk->skipped_mount == NULL)
            walk->skipped_mount = fd_entry_path(parent, name);
        return true;
    }
    if (code == 0 && walk->removes)
        code = make_subvolume_writable(parent, name, &entry);
    if (code == 0 && walk->removes && seal_is_on(&entry))
        code = seal_lift(parent, name);
    if (code == 0 && S_ISDIR(entry.stx_mode) && !walk_folder(walk, parent, name, depth, error))
        return false;
    if (code == 0)
        code = walk->visit(walk, parent, name, &entry);
    return code == 0 || code == ENOENT || report_error(walk, code, parent, name, error);
}

static int remove_entry(Walk *walk, int parent, const char *name, const struct statx *entry)
{
    if (unlinkat(parent, name, S_ISDIR(entry->stx_mode) ? AT_REMOVEDIR : 0) == 0)
        return 0;
    return errno == ENOTEMPTY && walk->skipped_mount != NULL ? 0 : errno;
}

static bool finish_removal(const Walk *walk, int folder, GError **error)
{
    if (walk->skipped_mount != NULL)
        return error_set(error, REASON_IN_USE,
                         "%s is a mount point, and nothing is removed through a mount; unmount it",
                         walk->skipped_mount);

    /* Syncing the top folder makes the whole removal durable. Some filesystems need syncfs. */
    g_auto(Fd) fd = fd_open(folder, ".", O_DIRECTORY, 0);
    return (fd >= 0 && (fsync(fd) == 0 || (errno == EINVAL && syncfs(fd) == 0))) ||
           report_error(walk, errno, folder, ".", error);
}

/* Whether the path belongs to the operating system, or is a shared top folder such as /home. */
static bool is_system_folder(const char *path)
{
    static const char *const trees[] = {"/bin",  "/boot", "/dev", "/etc", "/lib", "/lib64",
                                        "/proc", "/sbin", "/sys", "/usr", NULL};
    static const char *const tops[] = {"/",        "/home",         "/media",       "/mnt",
                                       "/opt",     "/root",         "/run",         "/srv",
                                       "/tmp",     "/var",          "/var/lib",     "/var/log",
                                       "/var/tmp", "/var/run",      "/var/cache",   "/var/spool",
                                       "/dev/shm", "/var/lib/dpkg", "/var/lib/rpm", NULL};

    for (const char *const *tree = trees; *tree != NULL; tree++) {
        if (path_within(path, *tree) && !g_str_has_prefix(path, "/dev/shm/"))
            return true;
    }
    return name_index(tops, path) >= 0;
}

/* Whether the folder has no entry, apart from an empty folder named `except`. Returns an errno. */
static int has_no_entry(int parent, const char *name, const char *except, bool *empty)
{
    g_auto(Fd) fd = fd_open(parent, name, O_DIRECTORY, CONFINED);
    g_autoptr(DIR) listing = fd >= 0 ? fdopendir(fd) : NULL;
    int code = 0;

    *empty = listing != NULL;
    if (listing == NULL)
        return errno == ENOTDIR || errno == ELOOP || errno == EXDEV ? 0 : errno;
    fd = -1;
    while (code == 0 && *empty) {
        errno = 0;
        const struct dirent *entry = readdir(listing);

        if (entry == NULL)
            return errno;
        if (g_strcmp0(entry->d_name, except) == 0)
            code = has_no_entry(dirfd(listing), except, NULL, empty);
        else
            *empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    }
    return code;
}

bool tree_is_empty(int folder, bool *empty, GError **error)
{
    int code = has_no_entry(folder, ".", "lost+found", empty);

    return code == 0 || report_error(&(Walk){.verb = "list"}, code, folder, ".", error);
}

bool tree_may_empty(int folder, GError **error)
{
    g_autofree char *path = fd_entry_path(folder, ".");

    return !is_system_folder(path) ||
           error_set(error, REASON_DENIED, "%s is a system folder, and is never emptied", path);
}

bool tree_empty(int folder, Watch *watch, GError **error)
{
    g_auto(Walk) walk = {.visit = remove_entry, .verb = "remove", .watch = watch, .removes = true};

    return tree_may_empty(folder, error) && walk_folder(&walk, folder, ".", 0, error) &&
           finish_removal(&walk, folder, error);
}

bool tree_remove(int parent, const char *name, Watch *watch, GError **error)
{
    g_auto(Walk) walk = {.visit = remove_entry, .verb = "remove", .watch = watch, .removes = true};

    if (name[0] == '\0' || strchr(name, '/') != NULL || strcmp(name, ".") == 0 ||
        strcmp(name, "..") == 0)
        return error_set(error, REASON_INVALID, "\"%s\" is not the name of an entry", name);
    return walk_entry(&walk, parent, name, 0, error) && finish_removal(&walk, parent, error);
}

static unsigned bits_for(const struct statx *entry)
{
    if (S_ISLNK(entry->stx_mode))
        return 0;
    return S_ISDIR(entry->stx_mode) ? FOLDER_BITS : FILE_BITS;
}

/* Skips device nodes, which would give the group the device, and sealed mount points. */
static bool needs_group(const struct statx *entry, uint32_t group)
{
    return !S_ISBLK(entry->stx_mode) && !S_ISCHR(entry->stx_mode) && !seal_is_on(entry) &&
           (entry->stx_gid != group || (entry->stx_mode & bits_for(entry)) != bits_for(entry));
}

/* The kernel strips a file's capabilities at each chown, so they are put back. Returns an errno. */
static int change_group(int fd, const char *path, const struct statx *entry, uint32_t group)
{
    struct vfs_ns_cap_data capabilities;
    ssize_t size = 0;

    if (S_ISREG(entry->stx_mode))
        size = getxattr(path, CAPABILITIES_ATTRIBUTE, &capabilities, sizeof capabilities);
    if (size < 0 && errno != ENODATA && errno != EOPNOTSUPP)
        return errno;
    /* Set them once before the chown too, so that a refusal comes while they are intact. */
    if (size > 0 && setxattr(path, CAPABILITIES_ATTRIBUTE, &capabilities, (size_t)size, 0) < 0)
        return errno;
    if (fchownat(fd, "", (uid_t)-1, group, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return errno;
    if (size > 0 && setxattr(path, CAPABILITIES_ATTRIBUTE, &capabilities, (size_t)size, 0) < 0)
        return errno;
    return 0;
}

/* Returns an errno. `fd` pins the file, so a workload cannot swap it for a link meanwhile. */
static int give_to_group(int fd, uint32_t group)
{
    g_autofree char *path = fd_path(fd, NULL);
    struct statx entry;
    int code = fd_stat(fd, "", &entry);

    if (code != 0 || !needs_group(&entry, group))
        return code;
    if (entry.stx_gid != group)
        code = change_group(fd, path, &entry, group);
    if (code != 0)
        return code;

    /* chown cleared setuid, so restore it. Drop setgid: the owner never chose the new group. */
    mode_t kept = entry.stx_mode & ALLPERMS & (entry.stx_gid != group ? ~(mode_t)S_ISGID : ~0U);
    return S_ISLNK(entry.stx_mode) || chmod(path, kept | bits_for(&entry)) == 0 ? 0 : errno;
}

static int regroup_entry(Walk *walk, int parent, const char *name, const struct statx *entry)
{
    if (!needs_group(entry, walk->group))
        return 0;

    g_auto(Fd) fd = fd_open(parent, name, O_PATH | O_NOFOLLOW, CONFINED);
    return fd < 0 ? errno : give_to_group(fd, walk->group);
}

bool tree_regroup(int root, uint32_t group, bool always, Watch *watch, GError **error)
{
    g_auto(Walk) walk = {
        .visit = regroup_entry, .verb = "set the group of", .watch = watch, .group = group};
    struct statx top;
    int code = fd_stat(root, "", &top);

    if (code == 0 && !always && !needs_group(&top, group))
        return true;
    if (code == 0 && S_ISDIR(top.stx_mode) && !walk_folder(&walk, root, ".", 0, error))
        return false;
    if (code == 0)
        code = give_to_group(root, group);
    return code == 0 || report_error(&walk, code, root, ".", error);
}

static int examine_entry(Walk *walk, int parent, const char *name, const struct statx *entry)
{
    return walk->examine(walk->data, parent, name, entry);
}

bool tree_search(int root, TreeExamine examine, void *data, Watch *watch, GError **error)
{
    g_auto(Walk) walk = {
        .visit = examine_entry,
        .verb = "examine",
        .watch = watch,
        .postponed = g_array_new(false, false, sizeof(int)),
        .examine = examine,
        .data = data,
    };
    struct statx top;

    g_array_set_clear_func(walk.postponed, (GDestroyNotify)fd_clear);
    if (!walk_folder(&walk, root, ".", 0, error))
        return false;
    while (walk.postponed->len > 0) {
        if (!walk_folder(&walk, g_array_index(walk.postponed, int, 0), ".", 0, error))
            return false;
        g_array_remove_index_fast(walk.postponed, 0);
    }

    int code = fd_stat(root, "", &top);
    if (code == 0)
        code = examine(data, root, ".", &top);
    return code == 0 || report_error(&walk, code, root, ".", error);
}

static int count_entry(Walk *walk, int parent G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
                       const struct statx *entry)
{
    if (entry->stx_nlink > 1 && !S_ISDIR(entry->stx_mode) &&
        !g_hash_table_add(walk->linked, g_memdup(&entry->stx_ino, sizeof entry->stx_ino)))
        return 0;
    walk->usage.used += entry->stx_blocks * 512;
    walk->usage.inodes_used++;
    return 0;
}

bool tree_count(int root, Usage *usage, Watch *watch, GError **error)
{
    g_auto(Walk) walk = {
        .visit = count_entry,
        .verb = "measure",
        .watch = watch,
        .linked = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    struct statx top;
    int code = fd_stat(root, "", &top);

    if (code != 0)
        return report_error(&walk, code, root, ".", error);
    if (S_ISDIR(top.stx_mode) && !walk_folder(&walk, root, ".", 0, error))
        return false;
    usage->used = walk.usage.used + top.stx_blocks * 512;
    usage->inodes_used = walk.usage.inodes_used + 1;
    return true;
}
