/* SPDX-License-Identifier: MIT */
/* The child is this very program, started anew, so it inherits no lock, socket or thread. */
#include "plugin/process.h"

#include "mount/fd.h"
#include "mount/program.h"
#include "plugin/child.h"
#include "plugin/exchange.h"
#include "plugin/wire/description.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RELAY_MS = 100 };

/* Passes on the progress of a long call, whose child keeps its watch in the file `shared`. */
typedef struct Relay {
    Call *call;
    int shared;
    GAsyncQueue *stop;
} Relay;

static json_t *ask_child(const char *file, const json_t *request, const Watch *watch, int shared,
                         GError **error)
{
    g_autofree char *input = json_to_text(request);
    const Program child = {
        .arguments = (const char *const[]){CHILD_NAME, file, NULL},
        .file = "/proc/self/exe",
        .whole_environment = true,
        .input = input,
        .keep_fd = shared,
    };
    g_auto(Output) output = {0};

    if (!program_run(&child, watch, &output, error))
        return NULL;

    json_t *reply = json_loads(output.output, 0, NULL);
    if (reply == NULL)
        error_set(error, REASON_OTHER, "the driver exited with %d and no answer", output.status);
    return reply;
}

Driver *process_describe_driver(const char *file, int64_t limit_ms, GError **error)
{
    if (driver_is_program(file))
        return driver_start(file, limit_ms, error);

    const Watch watch = {.deadline = g_get_monotonic_time() + limit_ms * G_TIME_SPAN_MILLISECOND};
    g_autoptr(json_t) request = json_object();
    g_autoptr(json_t) reply = ask_child(file, request, &watch, -1, error);

    if (json_object_get(reply, "protocol") != NULL)
        return description_read(file, reply, error);
    if (reply == NULL)
        g_prefix_error(error, "it failed while loading: ");
    else
        error_set(error, REASON_INVALID, "%s", get_text(reply, "error"));
    return NULL;
}

char *process_try_driver(const char *file, GError **error)
{
    g_autoptr(Driver) driver = process_describe_driver(file, LOAD_SLOW_MS, error);

    return driver != NULL ? g_strdup(driver->table.name) : NULL;
}

static gpointer relay_progress(gpointer data)
{
    const Relay *relay = data;
    Watch theirs;

    while (g_async_queue_timeout_pop(relay->stop, RELAY_MS * G_TIME_SPAN_MILLISECOND) == NULL) {
        if (pread(relay->shared, &theirs, sizeof theirs, 0) == sizeof theirs && theirs.done > 0)
            call_note_progress(relay->call, theirs.done, theirs.total);
    }
    return NULL;
}

/* As ask_child, for a call whose deadline moves on with its progress. */
static json_t *ask_patiently(Call *call, json_t *request)
{
    g_auto(Fd) shared = memfd_create("watch", MFD_CLOEXEC);
    g_autoptr(GAsyncQueue) stop = g_async_queue_new();
    Relay relay = {call, shared, stop};

    if (shared < 0 || ftruncate(shared, sizeof(Watch)) < 0) {
        error_set_errno(&call->error, errno, "cannot follow the driver's progress");
        return NULL;
    }

    GThread *thread = g_thread_try_new("relay", relay_progress, &relay, &call->error);
    if (thread == NULL)
        return NULL;
    put_flag(request, "shares_watch", true);

    json_t *reply = ask_child(call->driver->file, request, call->watch, shared, &call->error);
    g_async_queue_push(stop, stop);
    g_thread_join(thread);
    return reply;
}

bool process_run_call(Call *call)
{
    g_autoptr(json_t) request = exchange_request(call);
    g_autoptr(json_t) reply = call->watch->patience > 0 ? ask_patiently(call, request)
                                                        : ask_child(call->driver->file, request,
                                                                    call->watch, -1, &call->error);

    call->outcome = OUTCOME_UNCERTAIN;
    if (reply != NULL)
        exchange_take_reply(call, reply);
    exchange_take_reconciles(reply);
    return call->outcome == OUTCOME_DONE;
}
