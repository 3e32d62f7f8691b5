/* SPDX-License-Identifier: MIT */
/* The child is this very program, started anew, so it inherits no lock, socket or thread. */
#include "plugin/process.h"

#include "mount/program.h"
#include "plugin/child.h"
#include "plugin/exchange.h"

enum { LOAD_SECONDS = 5 };

static json_t *ask_child(const char *file, const json_t *request, const Watch *watch,
                         GError **error)
{
    g_autofree char *input = json_to_text(request);
    const Program child = {
        .arguments = (const char *const[]){CHILD_NAME, file, NULL},
        .file = "/proc/self/exe",
        .whole_environment = true,
        .input = input,
    };
    g_auto(Output) output = {0};

    if (!program_run(&child, watch, &output, error))
        return NULL;

    json_t *reply = json_loads(output.output, 0, NULL);
    if (reply == NULL)
        error_set(error, REASON_OTHER, "the driver exited with %d and no answer", output.status);
    return reply;
}

Driver *process_describe_driver(const char *file, GError **error)
{
    const Watch watch = {.deadline = g_get_monotonic_time() + LOAD_SECONDS * G_TIME_SPAN_SECOND};
    g_autoptr(json_t) request = json_object();
    g_autoptr(json_t) reply = ask_child(file, request, &watch, error);

    if (json_object_get(reply, "params") != NULL)
        return driver_from_description(file, reply, error);
    if (reply == NULL)
        g_prefix_error(error, "it failed while loading: ");
    else
        error_set(error, REASON_INVALID, "%s", get_text(reply, "error"));
    return NULL;
}

char *process_try_driver(const char *file, GError **error)
{
    g_autoptr(Driver) driver = process_describe_driver(file, error);

    return driver != NULL ? g_strdup(driver->table.name) : NULL;
}

bool process_run_call(Call *call)
{
    g_autoptr(json_t) request = exchange_request(call);
    g_autoptr(json_t) reply = ask_child(call->driver->file, request, call->watch, &call->error);

    call->outcome = OUTCOME_UNCERTAIN;
    if (reply != NULL)
        exchange_take_reply(call, reply);
    exchange_take_reconciles(reply);
    return call->outcome == OUTCOME_DONE;
}
