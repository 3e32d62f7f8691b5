/* SPDX-License-Identifier: MIT */
/* Copies the contents of files, and joins mount/reader.h to mount/builder.h to copy a tree. */
#include "mount/copy.h"

#include "base/units.h"
#include "mount/builder.h"
#include "mount/fd.h"
#include "mount/reader.h"
#include "mount/sparse.h"

#include <errno.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The slow end of what was measured on local disks. */
enum { MICROSECONDS_PER_MIB = 3000, MICROSECONDS_PER_EXTENT = 20, MICROSECONDS_PER_ENTRY = 100 };

enum { SECTOR_BYTES = 512 };

typedef struct Copy {
    const CopyOptions *options;
    Watch *watch;
    char *buffer;
    bool skip_zeroes; /* blocks of zeroes become holes */
    bool clear_holes; /* the target may have old data where the source has holes */

    /* For a tree. */
    Builder *builder;
    struct stat target;
    int contents;
} Copy;

static void copy_clear(Copy *copy)
{
    g_free(copy->buffer);
    g_clear_pointer(&copy->builder, builder_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, copy_clear)

static Copy copy_new(const CopyOptions *options, Watch *watch)
{
    return (Copy){.options = options, .watch = watch, .buffer = g_malloc(SPARSE_BUFFER_BYTES)};
}

static bool may_go_on(const Watch *watch, int64_t deadline, GError **error)
{
    if (watch->cancelled)
        return error_set(error, REASON_OTHER, "the copy was cancelled");
    if (watch_is_over(watch) || (deadline != 0 && g_get_monotonic_time() >= deadline))
        return error_set(error, REASON_OTHER, "the copy did not finish in time");
    return true;
}

/* Counts bytes of data, and fails if the copy has to stop. */
static bool advance(Copy *copy, uint64_t bytes, GError **error)
{
    watch_advance(copy->watch, bytes);
    return may_go_on(copy->watch, copy->options->deadline, error);
}

/* The bytes of a file that are in no hole. Space that was reserved but never written is a hole. */
static uint64_t data_size(int fd, const struct stat *status)
{
    uint64_t size = 0;

    for (Range data = {0}; data.end < status->st_size; size += (uint64_t)(data.end - data.start)) {
        if (sparse_next(fd, status, &data) != 0)
            return (uint64_t)status->st_size;
    }
    return size;
}

static bool fail_to_copy(const char *path, const char *verb, int code, GError **error)
{
    return path != NULL ? entry_fail(path, verb, code, error)
                        : error_set_errno(error, code, "cannot %s the data", verb);
}

/* Copies one run of data, or clears one hole if `source` is -1. `path` is NULL outside a tree. */
static bool copy_range(Copy *copy, const char *path, int source, int target, Range range,
                       GError **error)
{
    for (off_t at = range.start; at < range.end; at += SPARSE_BUFFER_BYTES) {
        size_t length = (size_t)MIN(range.end - at, SPARSE_BUFFER_BYTES);
        int code = source >= 0 ? sparse_read(source, copy->buffer, length, at) : 0;

        if (code != 0)
            return fail_to_copy(path, "read", code, error);
        if (copy->clear_holes)
            code = sparse_clear(target, length, at);
        if (code == 0 && source >= 0)
            code = sparse_write(target, copy->buffer, length, at, copy->skip_zeroes);
        if (code != 0)
            return fail_to_copy(path, "write", code, error);
        if (!advance(copy, source >= 0 ? length : 0, error))
            return false;
    }
    return true;
}

static bool copy_bytes(Copy *copy, const char *path, int source, const struct stat *status,
                       int target, GError **error)
{
    for (Range data = {0}; data.end < status->st_size;) {
        off_t hole = data.end;
        int code = sparse_next(source, status, &data);

        if (code != 0)
            return fail_to_copy(path, "read", code, error);
        if (copy->clear_holes &&
            !copy_range(copy, path, -1, target, (Range){hole, data.start}, error))
            return false;
        if (!copy_range(copy, path, source, target, data, error))
            return false;
    }
    return true;
}

/* btrfs shares blocks only between files that agree on copy-on-write. Returns an errno. */
static int match_copy_on_write(int source, int target)
{
    int wanted = 0, flags = 0;

    if (ioctl(source, FS_IOC_GETFLAGS, &wanted) < 0 || ioctl(target, FS_IOC_GETFLAGS, &flags) < 0 ||
        ((wanted ^ flags) & FS_NOCOW_FL) == 0)
        return EINVAL;
    flags ^= FS_NOCOW_FL;
    return ioctl(target, FS_IOC_SETFLAGS, &flags) < 0 ? EINVAL : 0;
}

/* Reflinks the source from `offset` to its end. Returns an errno; EOPNOTSUPP if it cannot be done.
 */
static int reflink(int source, int target, off_t offset)
{
    struct file_clone_range range = {.src_fd = source, .src_offset = (uint64_t)offset};
    int code = ioctl(target, FICLONERANGE, &range) < 0 ? errno : 0;

    if (code == EINVAL && match_copy_on_write(source, target) == 0)
        code = ioctl(target, FICLONERANGE, &range) < 0 ? errno : 0;
    return code == EXDEV || code == EINVAL || code == ENOTTY || code == ENOSYS ? EOPNOTSUPP : code;
}

/* Fills an empty regular file. */
static bool fill_file(Copy *copy, const char *path, int source, const struct stat *status,
                      int target, GError **error)
{
    int code = copy->options->no_reflink ? EOPNOTSUPP : reflink(source, target, 0);

    /* The count of blocks will do here, where writers may be waiting. */
    if (code == 0)
        return advance(copy, (uint64_t)MIN(status->st_size, status->st_blocks * SECTOR_BYTES),
                       error);
    if (code != EOPNOTSUPP || (path == NULL && copy->options->reflink_only))
        return fail_to_copy(path, "reflink", code, error);
    return copy_bytes(copy, path, source, status, target, error) &&
           (ftruncate(target, status->st_size) == 0 || fail_to_copy(path, "write", errno, error));
}

static bool fill_device(Copy *copy, int source, const struct stat *status, int target, off_t room,
                        GError **error)
{
    g_autofree char *needed = size_format((uint64_t)status->st_size);
    g_autofree char *given = size_format((uint64_t)room);

    if (copy->options->reflink_only)
        return fail_to_copy(NULL, "reflink", EOPNOTSUPP, error);
    if (status->st_size > room)
        return error_set(error, REASON_NO_SPACE, "%s of data does not fit on a device of %s",
                         needed, given);
    copy->clear_holes = true;
    return copy_bytes(copy, NULL, source, status, target, error);
}

bool copy_sync(int target, GError **error)
{
    g_auto(Fd) folder = fd_open(target, ".", O_DIRECTORY, 0);

    /* One syncfs is far quicker than an fsync of each file of a tree. */
    if (folder >= 0 ? syncfs(folder) == 0 : errno == ENOTDIR && fsync(target) == 0)
        return true;
    return error_set_errno(error, errno, "cannot write the data to the disk");
}

bool copy_file(int source, int target, const CopyOptions *options, Watch *watch, GError **error)
{
    g_auto(Copy) copy = copy_new(options, watch);
    struct stat from, to;
    int code = sparse_stat(source, &from);

    if (code != 0)
        return fail_to_copy(NULL, "read", code, error);
    code = sparse_stat(target, &to);
    if (code == 0 && S_ISREG(to.st_mode) && to.st_size > 0)
        code = EEXIST;
    if (code != 0)
        return fail_to_copy(NULL, "write", code, error);
    if (!advance(&copy, 0, error))
        return false;

    copy.skip_zeroes = true;
    bool copied = S_ISREG(to.st_mode)
                      ? fill_file(&copy, NULL, source, &from, target, error)
                      : fill_device(&copy, source, &from, target, to.st_size, error);
    return copied && (options->skip_sync || copy_sync(target, error));
}

static bool fill_entry(void *data, const Entry *entry, int fd, GError **error)
{
    Copy *copy = data;

    return entry->status.st_size == 0 ||
           fill_file(copy, entry->path, copy->contents, &entry->status, fd, error);
}

static bool copy_entry(void *data, const Entry *entry, int contents, GError **error)
{
    Copy *copy = data;

    if (entry->status.st_dev == copy->target.st_dev && entry->status.st_ino == copy->target.st_ino)
        return error_set(error, REASON_INVALID, "a folder cannot be copied into itself");
    copy->contents = contents;
    return advance(copy, 0, error) && builder_add(copy->builder, entry, fill_entry, copy, error);
}

bool copy_tree(int source, int target, const CopyOptions *options, Watch *watch, GError **error)
{
    g_auto(Copy) copy = copy_new(options, watch);

    if (fstat(target, &copy.target) < 0)
        return error_set_errno(error, errno, "cannot examine the folder to copy into");
    copy.builder = builder_new(target);
    return tree_read(source, copy_entry, &copy, error) && builder_finish(copy.builder, error) &&
           (options->skip_sync || copy_sync(target, error));
}

/* An estimate that is being made. */
typedef struct Survey {
    CopyEstimate estimate;
    Watch *watch;
    int probe; /* a file with no name in the destination, until a reflink was tried; else -1 */
} Survey;

static void count_file(Survey *survey, int fd, const struct stat *status)
{
    struct fiemap map = {.fm_length = FIEMAP_MAX_OFFSET};

    survey->estimate.bytes += data_size(fd, status);
    if (!S_ISREG(status->st_mode))
        return;
    /* A reflink from the end of the file shares nothing, but is refused as any other would be. */
    if (survey->probe >= 0)
        survey->estimate.reflink = reflink(fd, survey->probe, status->st_size) == 0;
    survey->probe = -1;
    survey->estimate.extents += ioctl(fd, FS_IOC_FIEMAP, &map) == 0 ? map.fm_mapped_extents : 1;
}

static bool count_entry(void *data, const Entry *entry, int contents, GError **error)
{
    Survey *survey = data;

    survey->estimate.entries++;
    if (contents >= 0)
        count_file(survey, contents, &entry->status);
    watch_advance(survey->watch, 0);
    return may_go_on(survey->watch, 0, error);
}

bool copy_estimate(int source, int destination, CopyEstimate *estimate, Watch *watch,
                   GError **error)
{
    /* Where the probe cannot be made, a reflink is not counted on. */
    g_auto(Fd) probe =
        destination >= 0 ? openat(destination, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0) : -1;
    Survey survey = {.watch = watch, .probe = probe};
    struct stat status = {0};
    int code = sparse_stat(source, &status);

    if (code == 0) {
        survey.estimate.entries = 1;
        count_file(&survey, source, &status);
    } else if (!S_ISDIR(status.st_mode)) {
        return fail_to_copy(NULL, "measure", code, error);
    } else if (!tree_read(source, count_entry, &survey, error)) {
        return false;
    }
    *estimate = survey.estimate;
    return true;
}

int64_t copy_duration(const CopyEstimate *estimate)
{
    uint64_t data = estimate->reflink ? 0 : estimate->bytes / MIB * MICROSECONDS_PER_MIB;

    return (int64_t)(data + estimate->extents * MICROSECONDS_PER_EXTENT +
                     estimate->entries * MICROSECONDS_PER_ENTRY);
}
