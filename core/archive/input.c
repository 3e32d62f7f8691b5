/* SPDX-License-Identifier: MIT */
/* libarchive's filters decompress, except for gzip: it ignores that checksum, and zlib does not. */
#include "archive/input.h"

#include "archive/report.h"

#include <archive.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define GZIP_MAGIC "\x1f\x8b\x08"

enum { BUFFER_BYTES = 256 << 10, GZIP_WINDOW_BITS = MAX_WBITS + 16 };

struct Input {
    int stream;
    bool has_ended;
    GError *error; /* of the stream or of zlib, which libarchive cannot carry */
    struct archive *filters;
    z_stream zlib; /* its next_in and avail_in are the unused bytes of `raw`, gzip or not */
    bool is_gzip, in_gzip_member;
    unsigned char raw[BUFFER_BYTES], inflated[BUFFER_BYTES];
};

bool input_is_short(GError **error)
{
    return error_set(error, REASON_INVALID, "the archive is cut short (truncated)");
}

bool input_is_damaged(const char *cause, GError **error)
{
    return error_set(error, REASON_INVALID, "the archive is damaged: %s",
                     cause != NULL ? cause : "it cannot be decoded");
}

/* Reads until there are `least` unused bytes, or the stream ends. It may be non-blocking. */
static bool fill(Input *input, unsigned least)
{
    struct pollfd readable = {.fd = input->stream, .events = POLLIN};
    z_stream *unused = &input->zlib;

    if (unused->avail_in == 0)
        unused->next_in = input->raw;
    while (unused->avail_in < least && !input->has_ended) {
        ssize_t count = TEMP_FAILURE_RETRY(
            read(input->stream, input->raw + unused->avail_in, BUFFER_BYTES - unused->avail_in));

        if (count < 0 && (errno != EAGAIN || TEMP_FAILURE_RETRY(poll(&readable, 1, -1)) < 0))
            return error_set_errno(&input->error, errno, "cannot read the archive");
        input->has_ended = count == 0;
        unused->avail_in += (unsigned)MAX(count, 0);
        report_progress((uint64_t)MAX(count, 0));
    }
    return true;
}

/* Fills `inflated` with at least one byte, unless the stream ends. It may have several members. */
static bool inflate_some(Input *input)
{
    z_stream *zlib = &input->zlib;

    zlib->next_out = input->inflated;
    zlib->avail_out = BUFFER_BYTES;
    while (zlib->avail_out == BUFFER_BYTES) {
        if (!fill(input, 1))
            return false;
        if (zlib->avail_in == 0 && !input->in_gzip_member)
            return true;
        /* Some programs pad their output with zeroes, to the size of a tape's block. */
        if (!input->in_gzip_member && zlib->next_in[0] == 0) {
            zlib->next_in++;
            zlib->avail_in--;
            continue;
        }
        int status = inflate(zlib, Z_NO_FLUSH);
        input->in_gzip_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            status = inflateReset(zlib);
        if (status != Z_OK)
            return status == Z_BUF_ERROR ? input_is_short(&input->error)
                                         : input_is_damaged(zlib->msg, &input->error);
    }
    return true;
}

static la_ssize_t on_input(struct archive *filters G_GNUC_UNUSED, void *data, const void **bytes)
{
    Input *input = data;

    if (input->error != NULL || !(input->is_gzip ? inflate_some(input) : fill(input, 1)))
        return -1;
    if (input->is_gzip) {
        *bytes = input->inflated;
        return (la_ssize_t)(BUFFER_BYTES - input->zlib.avail_out);
    }
    la_ssize_t length = (la_ssize_t)input->zlib.avail_in;
    *bytes = input->zlib.next_in;
    input->zlib.avail_in = 0;
    return length;
}

static bool fail(const Input *input, GError **error)
{
    const char *cause = archive_error_string(input->filters);

    if (input->error != NULL)
        return error_set(error, error_reason(input->error), "%s", input->error->message);
    /* xz's filter says "No progress is possible" of an input that has run out. */
    if (cause != NULL &&
        (strcasestr(cause, "truncated") != NULL || strstr(cause, "No progress") != NULL))
        return input_is_short(error);
    return input_is_damaged(cause, error);
}

static bool open_filters(Input *input)
{
    int (*const supports[])(struct archive *) = {
        archive_read_support_filter_zstd, archive_read_support_filter_xz,
        archive_read_support_filter_bzip2, archive_read_support_filter_lz4,
        archive_read_support_format_raw};
    struct archive_entry *only = NULL;

    /* A warning says that libarchive lacks the library, and an archive that needs it will fail. */
    for (size_t i = 0; i < G_N_ELEMENTS(supports); i++) {
        if (supports[i](input->filters) < ARCHIVE_WARN)
            return false;
    }
    return archive_read_open(input->filters, input, NULL, on_input, NULL) == ARCHIVE_OK &&
           archive_read_next_header(input->filters, &only) == ARCHIVE_OK;
}

static bool start(Input *input, GError **error)
{
    if (input->filters == NULL || inflateInit2(&input->zlib, GZIP_WINDOW_BITS) != Z_OK)
        return error_set_errno(error, ENOMEM, "cannot read the archive");
    if (!fill(input, sizeof GZIP_MAGIC - 1))
        return fail(input, error);
    if (input->zlib.avail_in == 0)
        return error_set(error, REASON_INVALID, "the archive is cut short: it is empty");
    input->is_gzip = memcmp(input->raw, GZIP_MAGIC, sizeof GZIP_MAGIC - 1) == 0;
    return open_filters(input) || fail(input, error);
}

Input *input_open(int stream, GError **error)
{
    g_autoptr(Input) input = g_new0(Input, 1);

    input->stream = stream;
    input->filters = archive_read_new();
    return start(input, error) ? g_steal_pointer(&input) : NULL;
}

void input_free(Input *input)
{
    archive_read_free(input->filters);
    inflateEnd(&input->zlib);
    g_clear_error(&input->error);
    g_free(input);
}

ssize_t input_read(Input *input, const void **bytes, GError **error)
{
    size_t length = 0;
    int status = archive_read_data_block(input->filters, bytes, &length, &(la_int64_t){0});

    report_progress(0);
    if (input->error == NULL && (status == ARCHIVE_OK || status == ARCHIVE_EOF))
        return status == ARCHIVE_OK ? (ssize_t)length : 0;
    fail(input, error);
    return -1;
}
