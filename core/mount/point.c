/* SPDX-License-Identifier: MIT */
/* Makes, inspects, unmounts and removes mount points. */
#include "mount/point.h"

#include "mount/hidden.h"
#include "mount/holders.h"
#include "mount/seal.h"
#include "mount/smb.h"
#include "mount/table.h"

#include <libgen.h>
#include <string.h>
#include <sys/mount.h>

enum { BUSY_TRIES = 6, FOLDER_MODE = 0755, FILE_MODE = 0644 };

static const char *last_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

static int open_parent(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);

    return fd_open(AT_FDCWD, parent, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

/* Returns an errno. */
static int stat_point(const char *path, struct statx *found)
{
    g_auto(Fd) fd = fd_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);

    return fd < 0 ? errno : fd_identify(fd, "", found);
}

static bool refuse_link(const char *path, GError **error)
{
    g_autofree char *copy = g_strdup(path);
    g_autofree char *leads_to = NULL;
    char *link = copy;

    while (strcmp(link, "/") != 0 && (leads_to = g_file_read_link(link, NULL)) == NULL)
        link = dirname(link);
    return error_set(error, REASON_INVALID,
                     "%s is a symbolic link to %s, and nothing is mounted through a link; write "
                     "the real path",
                     link, leads_to != NULL ? leads_to : "elsewhere");
}

static bool count_missing(const char *path, unsigned *missing, GError **error)
{
    g_autofree char *prefix = g_strdup(path);
    struct statx found;

    for (unsigned count = 0;; count++) {
        int code = prefix[0] == '\0' ? 0 : stat_point(prefix, &found);

        if (code == ELOOP)
            return refuse_link(prefix, error);
        if (code != 0 && code != ENOENT)
            return error_set_errno(error, code, "cannot reach %s", path);
        if (code == 0) {
            *missing = count;
            return true;
        }
        *strrchr(prefix, '/') = '\0';
    }
}

void point_close(Point *point)
{
    fd_clear(&point->parent);
}

/*
 * Opens the parent of `path`, making up to `depth` of its last components. `fresh` tells whether
 * the parent is new. Sets errno on failure.
 */
static int make_parent(const char *path, unsigned depth, bool *fresh)
{
    if (depth == 0 || last_name(path) == path + 1)
        return open_parent(path);

    g_autofree char *parent = g_path_get_dirname(path);
    g_auto(Fd) above = make_parent(parent, depth - 1, fresh);
    *fresh = above >= 0 && mkdirat(above, last_name(parent), FOLDER_MODE) == 0;
    if (above < 0)
        return -1;

    /* Some filesystems refuse the mkdir of a folder that is there, so the open decides. */
    int refusal = *fresh || errno == EEXIST ? 0 : errno;
    int fd = fd_open(above, last_name(parent), O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (fd < 0 && errno == ENOENT && refusal != 0)
        errno = refusal;
    return fd;
}

/* Sets the error, naming the nearest existing folder if that is read-only or immutable. */
static bool report_create_failure(const char *path, int code, GError **error)
{
    g_autofree char *copy = g_strdup(path);
    char *folder = dirname(copy);
    struct statx found = {0};

    while (stat_point(folder, &found) == ENOENT)
        folder = dirname(folder);
    if (code == EROFS)
        return error_set(error, reason_from_errno(code),
                         "cannot make the mount point %s: %s: %s is mounted read-only; make the "
                         "path in its source, or choose another",
                         path, g_strerror(code), folder);
    if (code == EPERM && (found.stx_attributes & STATX_ATTR_IMMUTABLE) != 0)
        return error_set(
            error, reason_from_errno(code),
            "cannot make the mount point %s: %s is %s; `chattr -i` lifts that", path, folder,
            seal_is_on(&found) ? "a sealed mount point without its mount" : "immutable");
    return error_set_errno(error, code, "cannot make the mount point %s", path);
}

bool point_prepare(Point *point, unsigned allowed, unsigned *missing, GError **error)
{
    struct statx found = {0};
    bool fresh = false;

    point->name = last_name(point->path);
    point->parent = make_parent(point->path, MAX(allowed, 1) - 1, &fresh);
    if (fresh && point->parent >= 0)
        return true;

    int code = point->parent < 0 ? errno : fd_identify(point->parent, point->name, &found);
    point->exists = code == 0 && !S_ISLNK(found.stx_mode);
    point->folder = S_ISDIR(found.stx_mode);
    point->mounted = point->exists && is_mount_root(&found);
    if (point->exists || (code == ENOENT && point->parent >= 0 && allowed > 0))
        return true;

    unsigned count = 0;
    if (!count_missing(point->path, &count, error))
        return false;
    if (count <= allowed)
        return report_create_failure(point->path, code != 0 ? code : EAGAIN, error);
    *missing = count;
    return false;
}

bool point_ensure(const Point *point, bool folder, GError **error)
{
    if (point->exists)
        return point->folder == folder ||
               error_set(error, REASON_INVALID,
                         point->folder ? "%s is a folder, but what is to be mounted there is not"
                                       : "%s is not a folder, but what is to be mounted there is",
                         point->path);

    int made = folder ? mkdirat(point->parent, point->name, seal_mode(FOLDER_MODE))
                      : mknodat(point->parent, point->name, S_IFREG | seal_mode(FILE_MODE), 0);
    return made == 0 || report_create_failure(point->path, errno, error);
}

/* Opens a folder or regular file for reading. Opening a device or FIFO has side effects. */
static int open_plain(int parent, const char *name)
{
    const uint64_t in_place = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;
    int folder = fd_open(parent, name, O_RDONLY | O_DIRECTORY, in_place);
    struct statx found;

    if (folder >= 0 || errno != ENOTDIR)
        return folder;
    if (fd_stat(parent, name, &found) != 0 || !S_ISREG(found.stx_mode))
        return -1;
    return fd_open(parent, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, in_place);
}

PointContents point_secure(const Point *point, bool made)
{
    g_auto(Fd) fd = open_plain(point->parent, point->name);

    if (fd < 0 || (made && seal_apply(fd) != 0))
        return POINT_UNKNOWN;
    return hidden_files_find(fd); /* even a new point can take a write before it is sealed */
}

PointContents point_secure_beneath(const char *path, bool made)
{
    g_auto(Fd) parent = open_parent(path);
    struct statx found;

    if (parent < 0 || fd_identify(parent, last_name(path), &found) != 0)
        return POINT_UNKNOWN;

    /* A copy of the parent's mount has none of the mounts on it, and so shows what they cover. */
    bool covered = is_mount_root(&found);
    g_auto(Fd) copy =
        covered ? open_tree(parent, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH) : -1;
    const Point point = {.path = path, .name = last_name(path), .parent = covered ? copy : parent};
    return point.parent >= 0 ? point_secure(&point, made) : POINT_UNKNOWN;
}

bool point_make(const char *path, GError **error)
{
    g_auto(Fd) parent = open_parent(path);

    return (parent >= 0 &&
            (mkdirat(parent, last_name(path), FOLDER_MODE) == 0 || errno == EEXIST)) ||
           error_set_errno(error, errno, "cannot make the mount point %s", path);
}

/* Removes an empty folder or file. Returns an errno. */
static int remove_empty(int parent, const char *name)
{
    struct statx found;

    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return 0;
    if (errno != ENOTDIR || fd_stat(parent, name, &found) != 0)
        return errno;
    if (!S_ISREG(found.stx_mode) || found.stx_size != 0)
        return ENOTEMPTY;
    return unlinkat(parent, name, 0) == 0 ? 0 : errno;
}

/* A point that must stay, because it has files, loses the rest of its seal too. */
static bool remove_point(int parent, const char *name)
{
    g_auto(Fd) fd = open_plain(parent, name);

    if (fd >= 0)
        (void)seal_loosen(fd); /* if that fails, so does the removal */
    fd_clear(&fd);

    int code = remove_empty(parent, name);
    if (code != 0 && code != ENOENT)
        (void)seal_lift(parent, name); /* a point that keeps the seal's mode does no harm */
    return code == 0 || code == ENOENT;
}

/* Removes the point, which is in `parent`, and then the folders above it that Berth `made`. */
static void remove_made(int parent, const char *path, unsigned made)
{
    if (made == 0 || (parent >= 0 ? !remove_point(parent, last_name(path)) : errno != ENOENT))
        return;

    g_autofree char *folder = g_strdup(path);
    for (*strrchr(folder, '/') = '\0'; --made > 0 && folder[0] != '\0';
         *strrchr(folder, '/') = '\0') {
        g_auto(Fd) above = open_parent(folder);

        if ((above < 0 || unlinkat(above, last_name(folder), AT_REMOVEDIR) < 0) && errno != ENOENT)
            return;
    }
}

void point_remove(const char *path, unsigned made)
{
    g_auto(Fd) parent = made > 0 ? open_parent(path) : -1;

    remove_made(parent, path, made);
}

/* Mixes in the folder's birth time, since an inode number is reused by the next new folder. */
static uint64_t identify_folder(int folder)
{
    struct statx found;

    if (fd_stat(folder, "", &found) != 0)
        return 0;
    return found.stx_ino ^ ((uint64_t)found.stx_btime.tv_sec << 30U) ^ found.stx_btime.tv_nsec;
}

/* Returns an errno. `top` is all zero where nothing is mounted. */
static int find_top(int parent, const char *path, MountId *top)
{
    struct statx found;
    int code = fd_identify(parent, last_name(path), &found);

    *top = (MountId){0};
    if (code == 0 && is_mount_root(&found)) {
        *top = mount_id_of(&found);
        top->folder = identify_folder(parent);
    }
    return code;
}

bool point_identify(const Point *point, MountId *top, GError **error)
{
    int code = find_top(point->parent, point->path, top);

    if (code != 0)
        return error_set_errno(error, code, "cannot reach %s", point->path);
    return top->number != 0 ||
           error_set(error, REASON_OTHER, "%s was unmounted at once", point->path);
}

bool point_is_absent(const char *path)
{
    return fd_identify(AT_FDCWD, path, &(struct statx){0}) == ENOENT;
}

bool point_inspect(const char *path, bool *mounted, MountId *top, GError **error)
{
    g_auto(Fd) parent = open_parent(path);
    MountId found = {0};
    int code = parent < 0 ? errno : find_top(parent, path, &found);

    if (code != 0 && code != ENOENT && code != ENOTDIR && code != ELOOP)
        return error_set_errno(error, code, "cannot reach %s", path);
    *mounted = found.number != 0;
    *top = found;
    return true;
}

char *point_find_moved(const char *path, MountId id)
{
    g_autoptr(GHashTable) table = id.number != 0 ? mount_table_get(NULL) : NULL;
    const MountEntry *entry = mount_table_find(table, id.number);
    bool mounted = false;
    MountId top = {0};

    if (entry == NULL || strcmp(entry->target, path) == 0 ||
        strcmp(last_name(entry->target), last_name(path)) != 0 ||
        !point_inspect(entry->target, &mounted, &top, NULL))
        return NULL;
    return mounted && top.number == id.number && mount_id_same_root(top, id) && id.folder != 0 &&
                   top.folder == id.folder
               ? g_strdup(entry->target)
               : NULL;
}

bool point_is_deleted(const char *path)
{
    g_auto(Fd) fd = fd_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
    struct statx found;
    g_autofree char *real =
        fd >= 0 && fd_stat(fd, "", &found) == 0 && found.stx_nlink == 0 ? fd_real_path(fd) : NULL;

    return real != NULL && g_str_has_suffix(real, " (deleted)");
}

Presence point_presence(const char *path, MountId *id, GError **error)
{
    g_autoptr(GError) unreachable = NULL;
    bool mounted = false;
    MountId top = {0};
    bool seen = point_inspect(path, &mounted, &top, &unreachable);

    if (mounted && mount_id_same_root(top, *id)) {
        *id = top;
        return PRESENCE_THERE;
    }
    /* Our mount is gone if it has no known id, or if another mount has that id now. */
    if (seen && (id->number == 0 || top.number == id->number))
        return PRESENCE_GONE;

    g_autoptr(GHashTable) table = mount_table_get(error);
    const MountEntry *entry = mount_table_find(table, id->number);
    if (table == NULL)
        return PRESENCE_UNKNOWN;
    if (entry != NULL && strcmp(entry->target, path) == 0)
        /* A stale or dead mount cannot be looked at, but the table still has it. */
        return seen || entry->covered ? PRESENCE_COVERED : PRESENCE_THERE;
    if (seen)
        return PRESENCE_GONE;
    g_propagate_error(error, g_steal_pointer(&unreachable));
    return PRESENCE_UNKNOWN;
}

/* Returns an errno. */
static int unmount_with_retries(const char *point, int flags)
{
    /* A child between fork and exec holds other threads' descriptors for a moment. */
    for (unsigned tries = 0; umount2(point, UMOUNT_NOFOLLOW | flags) < 0; tries++) {
        if (errno != EBUSY || tries == BUSY_TRIES)
            return errno;
        g_usleep(1000UL << tries);
    }
    return 0;
}

bool point_unmount(const char *path, bool dead, GError **error)
{
    g_auto(Fd) parent = open_parent(path);
    g_autofree char *point = fd_path(parent, last_name(path));
    int code = parent < 0 ? errno : unmount_with_retries(point, 0);
    bool mounted = false;
    MountId top = {0};

    if (code != 0 && code != EINVAL && dead)
        code = unmount_with_retries(point, MNT_FORCE);
    if (code != 0 && code != EINVAL && dead)
        code = unmount_with_retries(point, MNT_DETACH);
    if (code == 0)
        return true;
    if (code != EBUSY || !point_inspect(path, &mounted, &top, NULL))
        return error_set_errno(error, code, "cannot unmount %s", path);

    g_autofree char *holders = holders_of_mount(top.number);
    return error_set(error, REASON_IN_USE, "cannot unmount %s: it is busy, held by %s", path,
                     holders != NULL ? holders : "the kernel or another mount namespace");
}

bool point_take_down(const char *path, MountId id, unsigned made)
{
    g_auto(Fd) parent = open_parent(path);
    g_autofree char *point = fd_path(parent, last_name(path));
    struct statx top;

    if (parent < 0 || fd_identify(parent, last_name(path), &top) != 0 || !is_mount_root(&top) ||
        !mount_id_same_root(mount_id_of(&top), id) || umount2(point, UMOUNT_NOFOLLOW) < 0)
        return false;
    remove_made(parent, path, made);
    return true;
}
