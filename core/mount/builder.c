/* SPDX-License-Identifier: MIT */
/*
 * A folder gets its attributes as soon as it is made. The builder works in one folder at a time,
 * and puts its times back when it leaves, so it needs no list of folders to finish at the end.
 */
#include "mount/builder.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/fd.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CONFINED (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV)

enum { IMPLIED_FOLDER_MODE = 0755 };

struct Builder {
    int root;
    Entry top; /* the root's attributes; its xattrs are NULL until an entry has given them */

    /* The folder that the last entry was made in. */
    Fd folder;
    char *path;
    struct stat found; /* as it was before that */
    bool has_default_acl;
};

Builder *builder_new(int root)
{
    Builder *builder = g_new(Builder, 1);

    *builder = (Builder){.root = root, .folder = -1};
    return builder;
}

void builder_free(Builder *builder)
{
    fd_clear(&builder->folder);
    g_clear_pointer(&builder->top.xattrs, g_ptr_array_unref);
    g_free(builder->path);
    g_free(builder);
}

/* How much of `path` the kernel takes in one call, in whole components. */
static size_t longest_part(const char *path)
{
    size_t length = strnlen(path, PATH_MAX);
    const char *slash = length == PATH_MAX ? memrchr(path, '/', PATH_MAX) : NULL;

    return slash != NULL ? (size_t)(slash - path) : length;
}

/* Opens a folder beneath `base`, by a path of any length. Returns -1 and errno on failure. */
static int open_beneath(int base, const char *path, bool create)
{
    g_auto(Fd) folder = fd_open(base, ".", O_DIRECTORY, 0);

    while (folder >= 0 && *path != '\0') {
        g_autofree char *part = g_strndup(path, longest_part(path));
        int next = fd_open(folder, part, O_DIRECTORY, CONFINED);

        if (next < 0 && errno == ENOENT && create) {
            part[strcspn(part, "/")] = '\0';
            if (mkdirat(folder, part, IMPLIED_FOLDER_MODE) == 0 || errno == EEXIST)
                next = fd_open(folder, part, O_DIRECTORY, CONFINED);
        }
        fd_clear(&folder);
        folder = next;
        path += strlen(part);
        path += *path == '/';
    }
    return fd_steal(&folder);
}

/* Where root is squashed, as on NFS, it cannot write in a folder that its owner may not write in.
 */
static bool needs_unlocking(const struct stat *folder)
{
    return (folder->st_mode & S_IRWXU) != S_IRWXU;
}

static bool leave_folder(Builder *builder, GError **error)
{
    const struct timespec times[] = {builder->found.st_atim, builder->found.st_mtim};

    if (builder->path == NULL)
        return true;
    if (needs_unlocking(&builder->found) &&
        fchmod(builder->folder, builder->found.st_mode & ALLPERMS) < 0)
        return entry_fail(builder->path, "set the mode of", errno, error);
    /* The root may not be ours to change, and gets its times at the end anyway. */
    return builder->path[0] == '\0' || futimens(builder->folder, times) == 0 ||
           entry_fail(builder->path, "set the times of", errno, error);
}

/* The error for a path that could not be followed. */
static bool fail_to_reach(const char *path, const char *verb, int code, GError **error)
{
    g_autofree char *quoted = entry_quote(path);

    if (code != ELOOP && code != EXDEV)
        return entry_fail(path, verb, code, error);
    return error_set(error, REASON_DENIED, "%s may lead outside the volume, through a %s", quoted,
                     code == ELOOP ? "symbolic link" : "mount");
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

static char *parent_path(const char *path)
{
    const char *slash = strrchr(path, '/');

    return g_strndup(path, slash != NULL ? (size_t)(slash - path) : 0);
}

static bool enter_parent(Builder *builder, const char *entry_path, GError **error)
{
    g_autofree char *path = parent_path(entry_path);

    if (g_strcmp0(path, builder->path) == 0)
        return true;

    size_t known = builder->path != NULL ? strlen(builder->path) : 0;
    bool is_beneath = known > 0 && strncmp(path, builder->path, known) == 0 && path[known] == '/';
    g_auto(Fd) folder = is_beneath ? open_beneath(builder->folder, path + known + 1, true)
                                   : open_beneath(builder->root, path, true);
    if (folder < 0)
        return fail_to_reach(entry_path, "make", errno, error);
    if (!leave_folder(builder, error))
        return false;

    fd_clear(&builder->folder);
    g_free(builder->path);
    builder->folder = fd_steal(&folder);
    builder->path = g_steal_pointer(&path);
    builder->has_default_acl = fgetxattr(builder->folder, XATTR_DEFAULT_ACL, NULL, 0) > 0;
    if (fstat(builder->folder, &builder->found) < 0 ||
        (needs_unlocking(&builder->found) &&
         fchmod(builder->folder, (builder->found.st_mode & ALLPERMS) | S_IRWXU) < 0))
        return entry_fail(builder->path, "write in", errno, error);
    return true;
}

/* Makes the entry, closed to other users, and opens it as entry_apply() needs. -1 and errno. */
static int create(int folder, const char *name, const Entry *entry)
{
    mode_t type = entry->status.st_mode & S_IFMT;

    if (type == S_IFREG)
        return openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (type == S_IFDIR)
        return mkdirat(folder, name, S_IRWXU) == 0 ? fd_open(folder, name, O_DIRECTORY, CONFINED)
                                                   : -1;

    int made = type == S_IFLNK ? symlinkat(entry->symlink, folder, name)
                               : mknodat(folder, name, type, entry->status.st_rdev);
    return made == 0 ? fd_open(folder, name, O_PATH | O_NOFOLLOW, CONFINED) : -1;
}

static bool remove_earlier(int folder, const char *name)
{
    return unlinkat(folder, name, 0) == 0 ||
           (errno == EISDIR && unlinkat(folder, name, AT_REMOVEDIR) == 0);
}

/* A folder that is there already is kept, with what is in it. */
static int replace(int folder, const char *name, const Entry *entry)
{
    int fd = S_ISDIR(entry->status.st_mode) ? fd_open(folder, name, O_DIRECTORY, CONFINED) : -1;

    return fd >= 0 || !remove_earlier(folder, name) ? fd : create(folder, name, entry);
}

static bool add_hard_link(const Builder *builder, const Entry *entry, GError **error)
{
    g_autofree char *path = parent_path(entry->hard_link);
    g_auto(Fd) from = open_beneath(builder->root, path, false);
    const char *old = last_name(entry->hard_link);
    const char *name = last_name(entry->path);

    if (from < 0)
        return fail_to_reach(entry->hard_link, "link to", errno, error);
    /* tar writes a link to itself when it is given one name twice. */
    if (strcmp(entry->hard_link, entry->path) == 0 ||
        linkat(from, old, builder->folder, name, 0) == 0)
        return true;
    if (errno == EEXIST && remove_earlier(builder->folder, name) &&
        linkat(from, old, builder->folder, name, 0) == 0)
        return true;
    return fail_to_reach(entry->hard_link, "link to", errno, error);
}

static bool remember_root(Builder *builder, const Entry *entry, GError **error)
{
    if (!S_ISDIR(entry->status.st_mode) || entry->hard_link != NULL)
        return error_set(error, REASON_INVALID, "the volume's root, \".\", must be a folder");

    g_clear_pointer(&builder->top.xattrs, g_ptr_array_unref);
    builder->top = (Entry){.path = "", .status = entry->status, .xattrs = xattrs_new()};
    FOR_EACH(const Xattr, xattr, entry->xattrs)
        xattrs_add(builder->top.xattrs, xattr->name, xattr->value, xattr->size);
    return true;
}

bool builder_add(Builder *builder, const Entry *entry, EntryFill fill, void *data, GError **error)
{
    const char *name = last_name(entry->path);

    if (entry->path[0] == '\0')
        return remember_root(builder, entry, error);
    if (!enter_parent(builder, entry->path, error))
        return false;
    if (entry->hard_link != NULL)
        return add_hard_link(builder, entry, error);

    g_auto(Fd) fd = create(builder->folder, name, entry);
    bool existed = fd < 0 && errno == EEXIST;
    if (existed)
        fd = replace(builder->folder, name, entry);
    if (fd < 0)
        return fail_to_reach(entry->path, "make", errno, error);
    if ((S_ISREG(entry->status.st_mode) && !fill(data, entry, fd, error)) ||
        !entry_apply(entry, fd, existed || builder->has_default_acl, error))
        return false;
    /* NFS reports a failed write only now. */
    return close(fd_steal(&fd)) == 0 || entry_fail(entry->path, "write", errno, error);
}

bool builder_finish(Builder *builder, GError **error)
{
    if (!leave_folder(builder, error))
        return false;
    if (builder->top.xattrs == NULL)
        return true;

    g_auto(Fd) root = open_beneath(builder->root, "", false);
    return root >= 0 ? entry_apply(&builder->top, root, true, error)
                     : entry_fail("", "open", errno, error);
}
