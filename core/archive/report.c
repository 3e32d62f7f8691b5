/* SPDX-License-Identifier: MIT */
/* Writes the lines that mount/archiver.c reads. */
#include "archive/report.h"

#include "base/text.h"
#include "mount/archiver.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { INTERVAL_US = 100000 };

static uint64_t unreported;

static void flush_progress(void)
{
    if (dprintf(STDOUT_FILENO, ARCHIVER_PROGRESS "%" G_GUINT64_FORMAT "\n", unreported) < 0)
        _exit(EXIT_FAILURE);
    unreported = 0;
}

void report_progress(uint64_t bytes)
{
    static int64_t due;
    int64_t now = g_get_monotonic_time();

    unreported += bytes;
    if (now >= due) {
        flush_progress();
        due = now + INTERVAL_US;
    }
}

void report_end(const GError *error)
{
    g_autofree char *message = error != NULL ? text_printable(error->message) : NULL;

    flush_progress();
    if (message != NULL &&
        dprintf(STDOUT_FILENO, ARCHIVER_ERROR "%d %s\n", (int)error_reason(error), message) < 0)
        _exit(EXIT_FAILURE);
}
