/* SPDX-License-Identifier: MIT */
/* Feeds the entries of mount/reader.h to libarchive's pax writer, and that to the compressor. */
#include "archive/export.h"

#include "archive/member.h"
#include "archive/output.h"
#include "archive/prefetch.h"
#include "archive/report.h"
#include "mount/reader.h"
#include "mount/sparse.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <time.h>

#define DEVICE_MEMBER "disk.img"

/* A device's zeroes become holes in units of this, which keeps the list of holes short. */
enum {
    DEVICE_HOLE_BYTES = 64 << 10,
    BLOCK_BYTES = 64 << 10,
    UNCACHE_BYTES = 16 * SPARSE_BUFFER_BYTES
};

/* An older libarchive gives a huge sparse member the wrong size, so its holes are stored as zeroes.
 */
enum { FIRST_WITH_HUGE_SPARSE = 3006000 };

typedef struct Export {
    struct archive *writer;
    struct archive_entry *member;
    Compressor *compressor;
    Prefetch *prefetch; /* NULL for a device */
    GError *error;      /* the compressor's */
    GArray *ranges;     /* the data of the present file, as Range */
    char *buffer;
} Export;

static void export_clear(Export *export)
{
    /* After a failure, this keeps libarchive from writing an end to the archive. */
    if (export->writer != NULL)
        archive_write_fail(export->writer);
    archive_write_free(export->writer);
    archive_entry_free(export->member);
    g_clear_pointer(&export->prefetch, prefetch_stop);
    g_clear_pointer(&export->compressor, compressor_free);
    g_clear_error(&export->error);
    g_array_unref(export->ranges);
    g_free(export->buffer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, export_clear)

static la_ssize_t on_output(struct archive *writer G_GNUC_UNUSED, void *data, const void *bytes,
                            size_t length)
{
    Export *export = data;

    return export->error == NULL &&
                   compressor_write(export->compressor, bytes, length, &export->error)
               ? (la_ssize_t)length
               : -1;
}

static bool fail(const Export *export, const char *path, GError **error)
{
    g_autofree char *quoted = entry_quote(path);
    const char *cause = archive_error_string(export->writer);

    if (export->error != NULL)
        return error_set(error, error_reason(export->error), "%s", export->error->message);
    return error_set(error, REASON_OTHER, "cannot archive %s: %s", quoted,
                     cause != NULL ? cause : "libarchive failed");
}

static void add_range(GArray *ranges, Range range)
{
    Range *last = ranges->len > 0 ? &g_array_index(ranges, Range, ranges->len - 1) : NULL;

    if (last != NULL && last->end == range.start)
        last->end = range.end;
    else if (range.start < range.end)
        g_array_append_val(ranges, range);
}

/* Adds the parts of a range that are not all zero. Returns an errno. */
static int add_nonzero(const Export *export, int fd, Range range)
{
    for (off_t at = range.start; at < range.end; at += DEVICE_HOLE_BYTES) {
        off_t end = MIN(at + DEVICE_HOLE_BYTES, range.end);
        int code = sparse_read(fd, export->buffer, (size_t)(end - at), at);

        if (code != 0)
            return code;
        if (!sparse_is_zero(export->buffer, (size_t)(end - at)))
            add_range(export->ranges, (Range){at, end});
        report_progress(0);
    }
    return 0;
}

/* The header lists a file's data, so a device, which shows no holes, is read twice. */
static int find_data(const Export *export, int fd, const struct stat *status, bool skip_zeroes)
{
    int code = 0;

    g_array_set_size(export->ranges, 0);
    if (status->st_size >= HUGE_MEMBER_BYTES && archive_version_number() < FIRST_WITH_HUGE_SPARSE) {
        add_range(export->ranges, (Range){0, status->st_size});
        return 0;
    }
    for (Range data = {0}; code == 0 && data.end < status->st_size;) {
        code = sparse_next(fd, status, &data);
        if (code == 0 && skip_zeroes)
            code = add_nonzero(export, fd, data);
        else if (code == 0)
            add_range(export->ranges, data);
    }
    return code;
}

static bool write_header(const Export *export, const Entry *entry, GError **error)
{
    if (!member_from_entry(entry, export->member, error))
        return false;

    const Range *ranges = (const Range *)(void *)export->ranges->data;
    int64_t size = archive_entry_size(export->member);
    bool is_dense = export->ranges->len == 1 && ranges[0].start == 0 && ranges[0].end == size;
    for (guint i = 0; !is_dense && i < export->ranges->len; i++)
        archive_entry_sparse_add_entry(export->member, ranges[i].start,
                                       ranges[i].end - ranges[i].start);
    if (export->ranges->len == 0 && size > 0)
        archive_entry_sparse_add_entry(export->member, size, 0);

    /* A name that is not UTF-8 gets a warning, and is stored as it is. */
    return archive_write_header(export->writer, export->member) >= ARCHIVE_WARN ||
           fail(export, entry->path, error);
}

/*
 * Lets the kernel reuse the pages that have been archived, up to `end`. Otherwise a backup would
 * push the workloads' own data out of the page cache. This is only a hint, so it may fail.
 */
static void uncache(int fd, Range range, off_t end)
{
    if (end == range.end || (end - range.start) % UNCACHE_BYTES == 0)
        (void)posix_fadvise(fd, 0, end, POSIX_FADV_DONTNEED);
}

/* libarchive must be handed a hole's bytes too, but does not look at them. `fd` is then -1. */
static bool write_range(const Export *export, const char *path, int fd, Range range, GError **error)
{
    for (off_t at = range.start; at < range.end; at += SPARSE_BUFFER_BYTES) {
        size_t length = (size_t)MIN(range.end - at, SPARSE_BUFFER_BYTES);
        int code = fd >= 0 ? sparse_read(fd, export->buffer, length, at) : 0;

        if (code != 0)
            return entry_fail(path, "read", code, error);
        if (archive_write_data(export->writer, export->buffer, length) != (la_ssize_t)length)
            return fail(export, path, error);
        report_progress(fd >= 0 ? length : 0);
        if (fd >= 0)
            uncache(fd, range, at + (off_t)length);
        if (export->prefetch != NULL && fd >= 0)
            prefetch_advance(export->prefetch, length);
    }
    return true;
}

static bool write_member(const Export *export, const Entry *entry, int contents, GError **error)
{
    off_t written = 0;
    off_t holes = contents >= 0 ? entry->status.st_size : 0;

    if (!write_header(export, entry, error))
        return false;
    for (guint i = 0; i < export->ranges->len; i++) {
        Range data = g_array_index(export->ranges, Range, i);

        if (!write_range(export, entry->path, -1, (Range){written, data.start}, error) ||
            !write_range(export, entry->path, contents, data, error))
            return false;
        written = data.end;
        holes -= data.end - data.start;
    }
    if (export->prefetch != NULL && holes > 0)
        prefetch_advance(export->prefetch, (uint64_t)holes);
    /* libarchive writes the list of holes only once it is handed a byte. */
    if (written == 0 && archive_entry_size(export->member) > 0 &&
        !write_range(export, entry->path, -1, (Range){0, 1}, error))
        return false;
    report_progress(0);
    return archive_write_finish_entry(export->writer) == ARCHIVE_OK ||
           fail(export, entry->path, error);
}

static bool export_entry(void *data, const Entry *entry, int contents, GError **error)
{
    const Export *export = data;

    if (S_ISSOCK(entry->status.st_mode))
        return true;

    int code =
        find_data(export, contents, contents >= 0 ? &entry->status : &(struct stat){0}, false);
    return code == 0 ? write_member(export, entry, contents, error)
                     : entry_fail(entry->path, "read", code, error);
}

static bool export_volume(Export *export, int volume, GError **error)
{
    const struct timespec now = {.tv_sec = time(NULL)};
    struct stat status = {0};
    int code = sparse_stat(volume, &status);

    if (S_ISDIR(status.st_mode)) {
        export->prefetch = prefetch_start(volume);
        return tree_read(volume, export_entry, export, error);
    }
    if (code == 0)
        code = find_data(export, volume, &status, true);
    if (code != 0)
        return error_set_errno(error, code, "cannot read the device");

    const Entry image = {.path = DEVICE_MEMBER,
                         .status = {.st_mode = S_IFREG | S_IRUSR | S_IWUSR,
                                    .st_size = status.st_size,
                                    .st_atim = now,
                                    .st_mtim = now}};
    return write_member(export, &image, volume, error);
}

/* Extended attributes are written only in the form that GNU tar knows. */
static bool open_writer(Export *export)
{
    return archive_write_set_format_pax(export->writer) == ARCHIVE_OK &&
           archive_write_set_format_option(export->writer, "pax", "xattrheader", "SCHILY") ==
               ARCHIVE_OK &&
           archive_write_set_bytes_per_block(export->writer, BLOCK_BYTES) == ARCHIVE_OK &&
           archive_write_set_bytes_in_last_block(export->writer, 1) == ARCHIVE_OK &&
           archive_write_open(export->writer, export, NULL, on_output, NULL) == ARCHIVE_OK;
}

bool export_run(int volume, int stream, unsigned processors, GError **error)
{
    g_auto(Export) export = {
        .writer = archive_write_new(),
        .member = archive_entry_new(),
        .compressor = compressor_new(stream, processors, error),
        .ranges = g_array_new(false, false, sizeof(Range)),
        .buffer = g_malloc0(SPARSE_BUFFER_BYTES),
    };

    if (export.compressor == NULL)
        return false;
    if (export.writer == NULL || export.member == NULL)
        return error_set_errno(error, ENOMEM, "cannot make an archive");
    if (!open_writer(&export))
        return fail(&export, "", error);
    if (!export_volume(&export, volume, error))
        return false;
    if (archive_write_close(export.writer) != ARCHIVE_OK || export.error != NULL)
        return fail(&export, "", error);
    return compressor_finish(export.compressor, error);
}
