/* SPDX-License-Identifier: MIT */
/* Runs berth-archive, and follows the lines that it reports. */
#include "mount/archiver.h"

#include "base/text.h"
#include "mount/copy.h"
#include "mount/fd.h"
#include "mount/program.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANCEL_CHECK_MS = 100, LINE_LIMIT = 8192 };

/* What the program has reported so far. */
typedef struct Report {
    GString *line; /* not yet complete */
    GError *error;
    char *remark; /* the first line of any other kind, such as the loader's complaint */
} Report;

static void report_clear(Report *report)
{
    g_string_free(report->line, true);
    g_clear_error(&report->error);
    g_free(report->remark);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

static void take_line(Report *report, const char *line, Watch *watch)
{
    char *rest = NULL;

    if (g_str_has_prefix(line, ARCHIVER_PROGRESS)) {
        watch_advance(watch, g_ascii_strtoull(line + strlen(ARCHIVER_PROGRESS), NULL, 10));
    } else if (g_str_has_prefix(line, ARCHIVER_ERROR) && report->error == NULL) {
        guint64 reason = g_ascii_strtoull(line + strlen(ARCHIVER_ERROR), &rest, 10);
        g_autofree char *message = g_strchug(text_printable(rest));

        error_set(&report->error, reason < REASON_COUNT ? (Reason)reason : REASON_OTHER, "%s",
                  message);
    } else if (report->remark == NULL) {
        report->remark = text_printable(line);
    }
}

/* Reads until the program has closed the pipe. Returns false if the watch was over first. */
static bool follow(int pipe, Report *report, Watch *watch)
{
    struct pollfd readable = {.fd = pipe, .events = POLLIN};
    char block[BUFSIZ];

    while (!watch_is_over(watch)) {
        if (poll(&readable, 1, CANCEL_CHECK_MS) <= 0)
            continue;

        ssize_t length = TEMP_FAILURE_RETRY(read(pipe, block, sizeof block));
        if (length <= 0)
            return true;
        for (ssize_t i = 0; i < length; i++) {
            if (block[i] == '\n') {
                take_line(report, report->line->str, watch);
                g_string_truncate(report->line, 0);
            } else if (report->line->len < LINE_LIMIT) {
                g_string_append_c(report->line, block[i]);
            }
        }
    }
    return false;
}

static bool judge(Report *report, int status, GError **error)
{
    if (report->error != NULL) {
        g_propagate_error(error, g_steal_pointer(&report->error));
        return false;
    }
    if (WIFSIGNALED(status))
        return error_set(error, REASON_OTHER, ARCHIVER_PROGRAM " has died: %s",
                         g_strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == 0 ||
           error_set(error, REASON_OTHER, ARCHIVER_PROGRAM " exited with %d: %s",
                     WEXITSTATUS(status),
                     report->remark != NULL ? report->remark : "it gave no cause");
}

static bool run(const char *verb, int volume, int stream, Watch *watch, GError **error)
{
    g_autofree char *file = program_helper(ARCHIVER_PROGRAM);
    const char *const arguments[] = {ARCHIVER_PROGRAM, verb, NULL};
    const int inherited[] = {volume, stream};
    const Program program = {.arguments = arguments,
                             .file = file,
                             .inherited = inherited,
                             .inherited_count = G_N_ELEMENTS(inherited)};
    int ends[2];
    pid_t pid = 0;
    int status = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set_errno(error, errno, "cannot run " ARCHIVER_PROGRAM);

    g_auto(Fd) reading = ends[0];
    g_auto(Fd) handle = program_start(&program, ends[1], &pid, error);
    fd_clear(&ends[1]);
    if (handle < 0)
        return false;

    g_auto(Report) report = {.line = g_string_new(NULL)};
    bool ended = follow(reading, &report, watch);
    if (!ended && kill(pid, SIGKILL) < 0)
        return error_set_errno(error, errno, "cannot stop " ARCHIVER_PROGRAM);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_set_errno(error, errno, "cannot wait for " ARCHIVER_PROGRAM);
    if (!ended)
        return error_set(error, REASON_OTHER, "the %s %s", verb,
                         watch->cancelled ? "was cancelled" : "did not finish in time");
    return judge(&report, status, error);
}

bool archiver_export(int volume, int stream, Watch *watch, GError **error)
{
    return run("export", volume, stream, watch, error);
}

bool archiver_import(int volume, int stream, Watch *watch, GError **error)
{
    struct stat file;

    /* An import counts the archive's bytes, so a file's size is its total. */
    if (fstat(stream, &file) == 0 && S_ISREG(file.st_mode))
        watch->total = (uint64_t)file.st_size;
    return run("import", volume, stream, watch, error) && copy_sync(volume, error);
}
