/* SPDX-License-Identifier: MIT */
/* Compresses on a few threads, in a fixed amount of memory, and writes the result to the stream. */
#include "archive/output.h"

#include "archive/report.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>

enum { MAX_WORKERS = 4, JOB_BYTES = 4 << 20, BUFFER_BYTES = 256 << 10 };

struct Compressor {
    ZSTD_CCtx *context;
    int stream;
    char buffer[BUFFER_BYTES];
};

Compressor *compressor_new(int stream, unsigned processors, GError **error)
{
    g_autoptr(Compressor) compressor = g_new(Compressor, 1);
    ZSTD_CCtx *context = ZSTD_createCCtx();

    compressor->context = context;
    compressor->stream = stream;
    if (context == NULL || ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1))) {
        error_set_errno(error, ENOMEM, "cannot compress the archive");
        return NULL;
    }
    /* A libzstd that was built without threads refuses these, and works on this one. */
    (void)ZSTD_CCtx_setParameter(context, ZSTD_c_nbWorkers, (int)MIN(processors, MAX_WORKERS));
    (void)ZSTD_CCtx_setParameter(context, ZSTD_c_jobSize, JOB_BYTES);
    return g_steal_pointer(&compressor);
}

void compressor_free(Compressor *compressor)
{
    ZSTD_freeCCtx(compressor->context);
    g_free(compressor);
}

/* The stream is the client's, and may have been made non-blocking. */
static bool write_all(int stream, const char *bytes, size_t length, GError **error)
{
    struct pollfd writable = {.fd = stream, .events = POLLOUT};

    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(stream, bytes + done, length - done));

        if (count >= 0)
            done += (size_t)count;
        else if (errno != EAGAIN || TEMP_FAILURE_RETRY(poll(&writable, 1, -1)) < 0)
            return error_set_errno(error, errno, "cannot write the archive");
        report_progress(0);
    }
    return true;
}

static bool compress(Compressor *compressor, ZSTD_inBuffer input, ZSTD_EndDirective directive,
                     GError **error)
{
    size_t unwritten = 0;

    do {
        ZSTD_outBuffer output = {compressor->buffer, sizeof compressor->buffer, 0};

        unwritten = ZSTD_compressStream2(compressor->context, &output, &input, directive);
        if (ZSTD_isError(unwritten))
            return error_set(error, REASON_OTHER, "cannot compress the archive: %s",
                             ZSTD_getErrorName(unwritten));
        if (!write_all(compressor->stream, compressor->buffer, output.pos, error))
            return false;
    } while (input.pos < input.size || (directive == ZSTD_e_end && unwritten > 0));
    return true;
}

bool compressor_write(Compressor *compressor, const void *bytes, size_t length, GError **error)
{
    return compress(compressor, (ZSTD_inBuffer){bytes, length, 0}, ZSTD_e_continue, error);
}

bool compressor_finish(Compressor *compressor, GError **error)
{
    return compress(compressor, (ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end, error);
}
