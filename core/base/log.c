/* SPDX-License-Identifier: MIT */
#include "base/log.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The queue has room for the lines of a start with tens of thousands of mounts. */
enum { QUEUE_LIMIT = 8 << 20, FLUSH_TIMEOUT_MS = 1000, LINE_TIMEOUT_MS = 100 };

typedef struct LogQueue {
    GMutex lock;
    GCond drained;
    GThread *writer;
    GAsyncQueue *texts;
    size_t unwritten; /* bytes, with those that the writer has in hand */
    size_t dropped;   /* lines that have not been reported yet */
} LogQueue;

static LogQueue queue;
static bool is_direct = true;

/* A log that cannot be written has nowhere to say so, so the rest of the text is given up. */
static void write_all(const char *text, size_t length)
{
    while (length > 0) {
        ssize_t written = write(STDERR_FILENO, text, length);

        if (written > 0) {
            text += written;
            length -= (size_t)written;
        } else if (written < 0 && errno == EAGAIN) {
            /*
             * Another process made the descriptor non-blocking. The next write reports any error.
             */
            (void)poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (written == 0 || errno != EINTR) {
            return;
        }
    }
}

/* Takes over `text`. The lock must be held. */
static void enqueue(char *text)
{
    queue.unwritten += strlen(text);
    g_async_queue_push(queue.texts, text);
}

/*
 * The length of the whole lines that fit one atomic pipe write, so that output from a driver's
 * process cannot land in the middle of a line.
 */
static size_t next_portion(const char *text)
{
    size_t length = strnlen(text, PIPE_BUF);
    const char *last_end = memrchr(text, '\n', length);

    return last_end != NULL ? (size_t)(last_end - text) + 1 : length;
}

static void note_written(size_t length)
{
    g_mutex_lock(&queue.lock);
    queue.unwritten -= length;
    if (queue.unwritten == 0 && queue.dropped > 0) {
        enqueue(g_strdup_printf("warning: %zu lines of the log were dropped, as it was not being "
                                "read; `berthctl events` has the latest\n",
                                queue.dropped));
        queue.dropped = 0;
    }
    g_cond_broadcast(&queue.drained);
    g_mutex_unlock(&queue.lock);
}

static gpointer write_queue(gpointer data G_GNUC_UNUSED)
{
    for (;;) {
        g_autofree char *text = g_async_queue_pop(queue.texts);

        for (const char *rest = text; *rest != '\0';) {
            size_t length = next_portion(rest);

            write_all(rest, length);
            note_written(length);
            rest += length;
        }
    }
    return NULL;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text != '\0'; text++)
        count += *text == '\n' ? 1 : 0;
    return count;
}

void log_write(const char *lines)
{
    if (is_direct || lines[0] == '\0') {
        write_all(lines, strlen(lines));
        return;
    }

    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue.lock);
    /* Once lines are dropped, all are until the queue is empty, so that the log has one gap. */
    if (queue.dropped > 0 || queue.unwritten > QUEUE_LIMIT)
        queue.dropped += count_lines(lines);
    else
        enqueue(g_strdup(lines));
    /* If the thread cannot be started now, the next call tries again. */
    if (queue.writer == NULL)
        queue.writer = g_thread_try_new("log", write_queue, NULL, NULL);
}

void log_flush(void)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue.lock);

    while (queue.unwritten > 0) {
        int64_t deadline = g_get_monotonic_time() + FLUSH_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;

        if (!g_cond_wait_until(&queue.drained, &queue.lock, deadline))
            return;
    }
}

/*
 * A driver's process may exit right after printing, so wait briefly for the line to be written. Do
 * not wait behind a backlog, so that a stopped reader causes this delay only once.
 */
static void print_line(const char *line)
{
    int64_t deadline = g_get_monotonic_time() + LINE_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;

    log_write(line);

    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&queue.lock);
    bool in_time = queue.unwritten <= strlen(line);
    while (in_time && queue.unwritten > 0)
        in_time = g_cond_wait_until(&queue.drained, &queue.lock, deadline);
}

/* The process aborts after a fatal message, so that one must not be left in the queue. */
static void write_glib_message(const char *domain, GLogLevelFlags level, const char *message,
                               gpointer data G_GNUC_UNUSED)
{
    if ((level & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_DEBUG)) != 0)
        return;

    g_autofree char *line =
        g_strconcat("warning: ", domain != NULL ? domain : "berthd", ": ", message, "\n", NULL);
    log_write(line);
    if ((level & G_LOG_FLAG_FATAL) != 0)
        log_flush();
}

void log_start(void)
{
    struct stat target;

    queue.texts = g_async_queue_new();
    is_direct = fstat(STDERR_FILENO, &target) < 0 || S_ISREG(target.st_mode);
    (void)g_set_printerr_handler(print_line); /* each gives the handler that it replaces */
    (void)g_log_set_default_handler(write_glib_message, NULL);
}
