/* SPDX-License-Identifier: MIT */
/*
 * Reads a tree with a stack of folders. Near the root each stays open while its subfolders are
 * read, so memory does not grow with the number of files. Deeper down, a folder's remaining names
 * are put aside and it is closed, so that no depth can use up the descriptors.
 */
#include "mount/reader.h"

#include "mount/fd.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define CONFINED (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV)

enum { OPEN_LEVELS = 8, READ_FLAGS = O_RDONLY | O_NOATIME | O_NONBLOCK | O_NOCTTY };

/* A folder that is being read. */
typedef struct Level {
    DIR *listing; /* NULL once its remaining names are in `names` */
    GQueue names;
    Fd fd; /* -1 while it is put aside */
    dev_t device;
    ino_t inode;
    size_t path_length;
} Level;

/* A file with several names, of which some have yet to be seen. */
typedef struct LinkedFile {
    dev_t device;
    ino_t inode;
    nlink_t unseen;
    char *path;
} LinkedFile;

typedef struct Reader {
    EntryVisit visit;
    void *data;
    GQueue levels; /* the head is the deepest */
    GString *path;
    GHashTable *linked; /* a set of LinkedFile */
} Reader;

static guint linked_hash(gconstpointer data)
{
    return (guint)((const LinkedFile *)data)->inode;
}

static gboolean linked_equal(gconstpointer left, gconstpointer right)
{
    const LinkedFile *one = left, *other = right;

    return one->inode == other->inode && one->device == other->device;
}

static void linked_free(gpointer data)
{
    g_free(((LinkedFile *)data)->path);
    g_free(data);
}

static void level_free(gpointer data)
{
    Level *level = data;

    if (level->listing != NULL)
        closedir(level->listing);
    else
        fd_clear(&level->fd);
    g_queue_clear_full(&level->names, g_free);
    g_free(level);
}

static void reader_clear(Reader *reader)
{
    g_queue_clear_full(&reader->levels, level_free);
    g_string_free(reader->path, true);
    g_hash_table_unref(reader->linked);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static bool fail(const Reader *reader, int code, GError **error)
{
    return entry_fail(reader->path->str, "read", code, error);
}

/* If the file has been seen under another name, returns that name for the caller to free. */
static char *earlier_name(Reader *reader, const struct stat *status)
{
    LinkedFile wanted = {status->st_dev, status->st_ino, status->st_nlink - 1, NULL};

    if (status->st_nlink <= 1 || S_ISDIR(status->st_mode))
        return NULL;

    LinkedFile *known = g_hash_table_lookup(reader->linked, &wanted);
    if (known == NULL) {
        wanted.path = g_strdup(reader->path->str);
        g_hash_table_add(reader->linked, g_memdup(&wanted, sizeof wanted));
        return NULL;
    }
    char *path = g_strdup(known->path);
    if (--known->unseen == 0)
        g_hash_table_remove(reader->linked, known);
    return path;
}

/* The next entry but "." and "..". At the end it is NULL, and errno is 0 unless the read failed. */
static const struct dirent *next_in(DIR *listing)
{
    const struct dirent *found = NULL;

    do {
        errno = 0;
        found = readdir(listing);
    } while (found != NULL &&
             (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0));
    return found;
}

/* Returns an errno. */
static int put_aside(Level *level)
{
    const struct dirent *found = NULL;

    if (level->listing == NULL) {
        fd_clear(&level->fd);
        return 0;
    }
    while ((found = next_in(level->listing)) != NULL)
        g_queue_push_tail(&level->names, g_strdup(found->d_name));

    int code = errno;
    closedir(g_steal_pointer(&level->listing));
    level->fd = -1;
    return code;
}

/* Takes over `*fd`. Returns an errno. */
static int descend(Reader *reader, Fd *fd, const struct stat *status)
{
    int code = reader->levels.length > OPEN_LEVELS ? put_aside(reader->levels.head->data) : 0;

    if (code != 0)
        return code;

    DIR *listing = fdopendir(*fd);
    if (listing == NULL)
        return errno;

    Level *level = g_new(Level, 1);
    *level = (Level){.listing = listing,
                     .fd = fd_steal(fd),
                     .device = status->st_dev,
                     .inode = status->st_ino,
                     .path_length = reader->path->len};
    g_queue_push_head(&reader->levels, level);
    return 0;
}

/* A parent that was put aside is reopened. ESTALE means that the folder was moved out of it. */
static int ascend(Reader *reader)
{
    Level *child = g_queue_pop_head(&reader->levels);
    Level *parent = g_queue_peek_head(&reader->levels);
    struct stat found;
    int code = 0;

    if (parent != NULL && parent->fd < 0) {
        parent->fd = fd_open(child->fd, "..", O_PATH | O_DIRECTORY, RESOLVE_NO_XDEV);
        if (parent->fd < 0 || fstat(parent->fd, &found) < 0)
            code = errno;
        else if (found.st_dev != parent->device || found.st_ino != parent->inode)
            code = ESTALE;
    }
    level_free(child);
    return code;
}

/* Visits the entry that is open as `*fd`. If it is a folder, that is read next. */
static bool visit_open(Reader *reader, Fd *fd, GError **error)
{
    g_autoptr(GPtrArray) xattrs = xattrs_new();
    Entry entry = {.path = reader->path->str, .xattrs = xattrs};
    char target[PATH_MAX];

    if (fstat(*fd, &entry.status) < 0)
        return fail(reader, errno, error);

    g_autofree char *hard_link = earlier_name(reader, &entry.status);
    entry.hard_link = hard_link;
    if (hard_link != NULL)
        return reader->visit(reader->data, &entry, -1, error);

    if (S_ISLNK(entry.status.st_mode)) {
        ssize_t length = readlinkat(*fd, "", target, sizeof target - 1);

        if (length < 0)
            return fail(reader, errno, error);
        target[length] = '\0';
        entry.symlink = target;
    }
    int code = entry_read_xattrs(&entry, *fd);
    if (code != 0)
        return fail(reader, code, error);
    if (!reader->visit(reader->data, &entry, S_ISREG(entry.status.st_mode) ? *fd : -1, error))
        return false;
    code = S_ISDIR(entry.status.st_mode) ? descend(reader, fd, &entry.status) : 0;
    return code == 0 || fail(reader, code, error);
}

/* What a mount covers cannot be seen, so an empty entry with the mount's attributes stands in. */
static bool visit_mount_point(const Reader *reader, int parent, const char *name, GError **error)
{
    struct statx found;
    int code = fd_stat(parent, name, &found);

    if (code != 0)
        return fail(reader, code, error);

    const struct timespec time = {.tv_sec = (time_t)found.stx_mtime.tv_sec};
    mode_t type = S_ISDIR(found.stx_mode) ? S_IFDIR : S_IFREG;
    const Entry entry = {.path = reader->path->str,
                         .status = {.st_mode = type | (found.stx_mode & ALLPERMS),
                                    .st_uid = found.stx_uid,
                                    .st_gid = found.stx_gid,
                                    .st_atim = time,
                                    .st_mtim = time}};
    return reader->visit(reader->data, &entry, -1, error);
}

/* Only files and folders are really opened, since opening a device or FIFO has side effects. */
static int open_entry(int parent, const char *name, unsigned char type)
{
    if (type == DT_UNKNOWN) {
        struct statx found;

        errno = fd_stat(parent, name, &found);
        if (errno != 0)
            return -1;
        type = (unsigned char)IFTODT(found.stx_mode);
    }
    return fd_open(parent, name,
                   O_NOFOLLOW | (type == DT_REG || type == DT_DIR ? READ_FLAGS : O_PATH), CONFINED);
}

static bool visit_name(Reader *reader, const Level *level, const char *name, unsigned char type,
                       GError **error)
{
    if (level->path_length > 0)
        g_string_append_c(reader->path, '/');
    g_string_append(reader->path, name);

    g_auto(Fd) fd = open_entry(level->fd, name, type);
    if (fd >= 0)
        return visit_open(reader, &fd, error);
    if (errno == EXDEV)
        return visit_mount_point(reader, level->fd, name, error);
    return errno == ENOENT || fail(reader, errno, error);
}

/* Visits the next entry of the deepest folder, or leaves that folder if it has no more. */
static bool advance(Reader *reader, GError **error)
{
    Level *level = g_queue_peek_head(&reader->levels);
    g_autofree char *name = g_queue_pop_head(&level->names);
    int code = 0;

    g_string_truncate(reader->path, level->path_length);
    if (name != NULL)
        return visit_name(reader, level, name, DT_UNKNOWN, error);
    if (level->listing != NULL) {
        const struct dirent *found = next_in(level->listing);

        if (found != NULL)
            return visit_name(reader, level, found->d_name, found->d_type, error);
        code = errno;
    }
    if (code == 0)
        code = ascend(reader);
    return code == 0 || fail(reader, code, error);
}

bool tree_read(int root, EntryVisit visit, void *data, GError **error)
{
    g_auto(Reader) reader = {
        .visit = visit,
        .data = data,
        .path = g_string_new(NULL),
        .linked = g_hash_table_new_full(linked_hash, linked_equal, linked_free, NULL),
    };
    g_auto(Fd) top = fd_open(root, ".", READ_FLAGS | O_DIRECTORY, 0);

    if (top < 0)
        return fail(&reader, errno, error);

    bool fine = visit_open(&reader, &top, error);
    while (fine && reader.levels.length > 0)
        fine = advance(&reader, error);
    return fine;
}
