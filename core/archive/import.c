/* SPDX-License-Identifier: MIT */
/* Feeds the members that libarchive's tar reader finds to mount/builder.h, or to a device. */
#include "archive/import.h"

#include "archive/input.h"
#include "archive/member.h"
#include "archive/report.h"
#include "base/units.h"
#include "mount/builder.h"
#include "mount/sparse.h"

#include <archive.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define TAR_MAGIC "ustar"

enum { TAR_BLOCK_BYTES = 512, TAR_MODE_OFFSET = 100, TAR_MODE_BYTES = 8, TAR_MAGIC_OFFSET = 257 };

typedef struct Import {
    int volume;
    Input *input;
    GError *error; /* the input's */
    struct archive *reader;
    int64_t received;    /* bytes of plain tar so far */
    int64_t nonzero_end; /* just after the last of them that is not zero */
    bool has_ended;
    const char *latest; /* the bytes that libarchive was last given */
    size_t latest_length;
    char earlier[TAR_BLOCK_BYTES]; /* those that came just before them */

    Builder *builder; /* NULL for a device */
    off_t device_size;
    bool has_image;
} Import;

static void import_clear(Import *import)
{
    archive_read_free(import->reader);
    g_clear_pointer(&import->input, input_free);
    g_clear_pointer(&import->builder, builder_free);
    g_clear_error(&import->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, import_clear)

/* Copies the block of the archive that ends `back` bytes before the end of the latest bytes. */
static void copy_block(const Import *import, size_t back, char block[TAR_BLOCK_BYTES])
{
    size_t end = import->latest_length - back;
    size_t recent = MIN(end, TAR_BLOCK_BYTES);

    memmove(block, import->earlier + recent, TAR_BLOCK_BYTES - recent);
    if (recent > 0)
        memcpy(block + TAR_BLOCK_BYTES - recent, import->latest + end - recent, recent);
}

static la_ssize_t on_input(struct archive *reader G_GNUC_UNUSED, void *data, const void **bytes)
{
    Import *import = data;

    if (import->has_ended || import->error != NULL)
        return import->has_ended ? 0 : -1;

    copy_block(import, 0, import->earlier);

    ssize_t length = input_read(import->input, bytes, &import->error);
    ssize_t used = length;
    while (used > 0 && ((const char *)*bytes)[used - 1] == 0)
        used--;
    if (used > 0)
        import->nonzero_end = import->received + used;
    import->latest = length > 0 ? *bytes : NULL;
    import->latest_length = (size_t)MAX(length, 0);
    import->received += MAX(length, 0);
    import->has_ended = length == 0;
    return length;
}

/* Sets the error for a failure of libarchive's reader. */
static bool fail(const Import *import, GError **error)
{
    if (import->error != NULL)
        return error_set(error, error_reason(import->error), "%s", import->error->message);
    if (import->has_ended)
        return input_is_short(error);
    return input_is_damaged(archive_error_string(import->reader), error);
}

/* Writes the present member's contents to a new file, or to the device. */
static bool write_contents(void *data, const Entry *entry, int fd, GError **error)
{
    Import *import = data;
    bool is_device = import->builder == NULL;
    off_t size = entry->status.st_size, end = 0;
    const void *bytes = NULL;
    size_t length = 0;
    la_int64_t offset = 0;
    int status = 0;

    while ((status = archive_read_data_block(import->reader, &bytes, &length, &offset)) ==
           ARCHIVE_OK) {
        if (length == 0)
            continue;
        if (offset < end || offset > size || (off_t)length > size - offset)
            return input_is_damaged("a sparse file's data is out of place", error);

        /* A huge file may have had holes that its archive could not describe. */
        int code = sparse_write(fd, bytes, length, offset, is_device || size >= HUGE_MEMBER_BYTES);
        if (code != 0)
            return entry_fail(entry->path, "write", code, error);
        end = offset + (off_t)length;
    }
    if (status != ARCHIVE_EOF)
        return fail(import, error);
    if (is_device)
        return true;
    return (end == size && size < HUGE_MEMBER_BYTES) || ftruncate(fd, size) == 0 ||
           entry_fail(entry->path, "write", errno, error);
}

static bool refuse_for_device(GError **error)
{
    return error_set(error, REASON_INVALID,
                     "a volume in block mode takes an archive of exactly one file, its image");
}

static bool add_to_device(Import *import, const Entry *entry, GError **error)
{
    if (S_ISDIR(entry->status.st_mode))
        return true;
    if (import->has_image || !S_ISREG(entry->status.st_mode) || entry->hard_link != NULL)
        return refuse_for_device(error);
    if (entry->status.st_size > import->device_size) {
        g_autofree char *needed = size_format((uint64_t)entry->status.st_size);
        g_autofree char *given = size_format((uint64_t)import->device_size);

        return error_set(error, REASON_NO_SPACE, "its image has %s, but the volume only %s", needed,
                         given);
    }
    import->has_image = true;
    return write_contents(import, entry, import->volume, error);
}

/*
 * libarchive 3.8 drops the setuid, setgid and sticky bits of a member that has an ACL. They are
 * taken from the member's header, which is the block that it has just read.
 */
static void restore_special_bits(const Import *import, struct archive_entry *header)
{
    int64_t unread = import->received - archive_filter_bytes(import->reader, 0);
    char block[TAR_BLOCK_BYTES];

    if (archive_entry_acl_types(header) == 0 || unread < 0 ||
        (uint64_t)unread > import->latest_length)
        return;
    copy_block(import, (size_t)unread, block);
    if (memcmp(block + TAR_MAGIC_OFFSET, TAR_MAGIC, strlen(TAR_MAGIC)) != 0)
        return;

    g_autofree char *octal = g_strndup(block + TAR_MODE_OFFSET, TAR_MODE_BYTES);
    mode_t special = (mode_t)g_ascii_strtoull(octal, NULL, 8) & (S_ISUID | S_ISGID | S_ISVTX);
    archive_entry_set_perm(header, archive_entry_perm(header) | special);
}

static bool add_member(Import *import, struct archive_entry *header, GError **error)
{
    g_auto(Member) member = {0};

    report_progress(0);
    restore_special_bits(import, header);
    if (!member_parse(header, &member, error))
        return false;
    if (import->builder == NULL)
        return add_to_device(import, &member.entry, error);
    return builder_add(import->builder, &member.entry, write_contents, import, error);
}

/* The one harmless warning is that a name was left as it is; see archive/member.c. */
static bool is_usable(const Import *import, int status)
{
    const char *warning = status == ARCHIVE_WARN ? archive_error_string(import->reader) : NULL;

    return status == ARCHIVE_OK || (warning != NULL && strstr(warning, "be converted") != NULL);
}

/*
 * libarchive takes a stream that stops between two members for whole, and stops reading at the
 * first block of zeroes. So check for that block, and read on to the compression's checksum.
 */
static bool check_end(Import *import, GError **error)
{
    int64_t end = archive_read_header_position(import->reader);
    const void *bytes = NULL;

    while (on_input(import->reader, import, &bytes) > 0)
        continue;
    if (import->error != NULL || import->received < end + TAR_BLOCK_BYTES)
        return fail(import, error);
    return import->nonzero_end <= end ||
           input_is_damaged("there is more data after its end", error);
}

static bool read_members(Import *import, GError **error)
{
    struct archive_entry *header = NULL;

    if (archive_read_support_format_tar(import->reader) != ARCHIVE_OK ||
        archive_read_open(import->reader, import, NULL, on_input, NULL) != ARCHIVE_OK) {
        if (import->error != NULL)
            return fail(import, error);
        return error_set(error, REASON_INVALID,
                         "it is not a tar archive, or is cut short or damaged at its start");
    }
    for (int status = 0;
         (status = archive_read_next_header(import->reader, &header)) != ARCHIVE_EOF;) {
        if (!is_usable(import, status))
            return fail(import, error);
        if (!add_member(import, header, error))
            return false;
    }
    if (!check_end(import, error))
        return false;
    if (import->builder == NULL)
        return import->has_image || refuse_for_device(error);
    return builder_finish(import->builder, error);
}

bool import_run(int volume, int stream, GError **error)
{
    g_auto(Import) import = {.volume = volume, .reader = archive_read_new()};
    struct stat status = {0};
    int code = import.reader != NULL ? sparse_stat(volume, &status) : ENOMEM;

    if (S_ISDIR(status.st_mode))
        import.builder = builder_new(volume);
    else if (code != 0)
        return error_set_errno(error, code, "cannot open the volume");
    import.device_size = status.st_size;
    import.input = input_open(stream, error);
    if (import.input != NULL && read_members(&import, error))
        return true;
    if (error_reason(*error) == REASON_NO_SPACE)
        g_prefix_error(error, "the archive does not fit: ");
    return false;
}
