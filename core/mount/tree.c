/* SPDX-License-Identifier: MIT */
#include "mount/tree.h"

#include "model/text.h"
#include "mount/fd.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CONFINED (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV)

enum { FILE_BITS = S_IRGRP | S_IWGRP, FOLDER_BITS = S_IRWXG | S_ISGID };

typedef struct Walk Walk;

/* Called for each entry, after all that is beneath it. Returns an errno. */
typedef int (*Visit)(Walk *walk, int parent, const char *name, const struct statx *entry);

struct Walk {
    Visit visit;
    const char *verb;
    Watch *watch;
    char *mount_met; /* the first mount that was stepped round */
    bool hoists;     /* a folder that is too deep is moved up, for another pass */
    int top;         /* where to */
    unsigned hoisted;
    uint32_t group;
    Usage usage;
    GHashTable *linked; /* the inodes with several names that have been counted */
};

static void walk_clear(Walk *walk)
{
    g_free(walk->mount_met);
    g_clear_pointer(&walk->linked, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static char *path_of(int parent, const char *name)
{
    g_autofree char *folder = fd_real_path(parent);

    return g_canonicalize_filename(name, folder != NULL && folder[0] == '/' ? folder : "/");
}

static bool complain(const Walk *walk, int code, int parent, const char *name, GError **error)
{
    g_autofree char *path = path_of(parent, name);

    return error_set_errno(error, code, "cannot %s %s", walk->verb, path);
}

static bool walk_entry(Walk *walk, int parent, const char *name, unsigned depth, GError **error);

static bool hoist(Walk *walk, int parent, const char *name, GError **error)
{
    g_autofree char *unique = g_uuid_string_random();

    walk->hoisted++;
    return renameat(parent, name, walk->top, unique) == 0 ||
           complain(walk, errno, parent, name, error);
}

static bool walk_folder(Walk *walk, int parent, const char *name, unsigned depth, GError **error)
{
    if (depth > TREE_DEPTH_LIMIT && walk->hoists)
        return hoist(walk, parent, name, error);
    if (depth > TREE_DEPTH_LIMIT)
        return error_set(error, REASON_OTHER, "cannot %s folders nested more than %d deep",
                         walk->verb, TREE_DEPTH_LIMIT);

    g_auto(Fd) fd = fd_open(parent, name, O_DIRECTORY, CONFINED);
    g_autoptr(DIR) listing = fd >= 0 ? fdopendir(fd) : NULL;
    if (listing == NULL)
        return errno == ENOENT || complain(walk, errno, parent, name, error);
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
            return errno == 0 || complain(walk, errno, parent, name, error);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            !walk_entry(walk, dirfd(listing), entry->d_name, depth + 1, error))
            return false;
    }
}

static bool walk_entry(Walk *walk, int parent, const char *name, unsigned depth, GError **error)
{
    struct statx entry;
    int code = fd_stat(parent, name, &entry);

    if (watch_is_over(walk->watch))
        return error_set(error, REASON_OTHER, "there was no time to %s every file", walk->verb);
    walk->watch->done++;
    if (code == 0 && is_mount_root(&entry)) {
        if (walk->mount_met == NULL)
            walk->mount_met = path_of(parent, name);
        return true;
    }
    if (code == 0 && S_ISDIR(entry.stx_mode) && !walk_folder(walk, parent, name, depth, error))
        return false;
    if (code == 0)
        code = walk->visit(walk, parent, name, &entry);
    return code == 0 || code == ENOENT || complain(walk, code, parent, name, error);
}

static int remove_entry(Walk *walk, int parent, const char *name, const struct statx *entry)
{
    if (unlinkat(parent, name, S_ISDIR(entry->stx_mode) ? AT_REMOVEDIR : 0) == 0)
        return 0;
    return errno == ENOTEMPTY && walk->mount_met != NULL ? 0 : errno;
}

static bool finish_removal(const Walk *walk, int folder, GError **error)
{
    if (walk->mount_met != NULL)
        return error_set(error, REASON_IN_USE,
                         "%s is a mount point, and nothing is removed through a mount; unmount it",
                         walk->mount_met);

    g_auto(Fd) fd = fd_open(folder, ".", O_DIRECTORY, 0);
    return (fd >= 0 && syncfs(fd) == 0) || complain(walk, errno, folder, ".", error);
}

/* What the machine needs, and the folders that hold everyone's data. */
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

bool tree_empty(int folder, Watch *watch, GError **error)
{
    g_auto(Walk) walk = {.visit = remove_entry, .verb = "remove", .watch = watch, .hoists = true};
    g_autofree char *path = path_of(folder, ".");

    if (is_system_folder(path))
        return error_set(error, REASON_DENIED, "%s is a system folder, and is never emptied", path);
    return walk_folder(&walk, folder, ".", 0, error) && finish_removal(&walk, folder, error);
}

bool tree_remove(int parent, const char *name, Watch *watch, GError **error)
{
    g_auto(Walk) walk = {.visit = remove_entry, .verb = "remove", .watch = watch, .hoists = true};

    if (name[0] == '\0' || strchr(name, '/') != NULL || strcmp(name, ".") == 0 ||
        strcmp(name, "..") == 0)
        return error_set(error, REASON_INVALID, "\"%s\" is not the name of an entry", name);
    return walk_entry(&walk, parent, name, 0, error) && finish_removal(&walk, parent, error);
}

static unsigned bits_for(const struct statx *entry)
{
    return S_ISDIR(entry->stx_mode) ? FOLDER_BITS : S_ISLNK(entry->stx_mode) ? 0 : FILE_BITS;
}

/* A device node is no file of the volume's: giving it away would give away the device. */
static bool needs_group(const struct statx *entry, uint32_t group)
{
    return !S_ISBLK(entry->stx_mode) && !S_ISCHR(entry->stx_mode) &&
           (entry->stx_gid != group || (entry->stx_mode & bits_for(entry)) != bits_for(entry));
}

/* Returns an errno. `fd` pins the file, so a workload cannot swap it for a link meanwhile. */
static int give_to_group(int fd, uint32_t group)
{
    g_autofree char *path = fd_path(fd, NULL);
    struct statx entry;
    int code = fd_stat(fd, "", &entry);

    if (code != 0 || !needs_group(&entry, group))
        return code;
    if (fchownat(fd, "", (uid_t)-1, group, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return errno;

    /* A program does not stay setgid to a group that its owner never chose. */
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
    return code == 0 || complain(&walk, code, root, ".", error);
}

static int count_entry(Walk *walk, int parent, const char *name, const struct statx *entry)
{
    (void)parent;
    (void)name;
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
        return complain(&walk, code, root, ".", error);
    if (S_ISDIR(top.stx_mode) && !walk_folder(&walk, root, ".", 0, error))
        return false;
    usage->used = walk.usage.used + top.stx_blocks * 512;
    usage->inodes_used = walk.usage.inodes_used + 1;
    return true;
}
