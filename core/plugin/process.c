/* SPDX-License-Identifier: MIT */
/*
 * The child is this very program, started anew, so it inherits no lock, socket or thread, and the
 * two ends of this private exchange are always of one version: a request on its standard input,
 * and a reply on its standard output.
 */
#include "plugin/process.h"

#include "model/schema.h"
#include "mount/program.h"
#include "plugin/child.h"
#include "plugin/host.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define CHILD_NAME "berth-driver"

enum { LOAD_SECONDS = 5 };

static json_t *exchange(const char *file, const json_t *request, const Watch *watch, GError **error)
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

char *process_try_driver(const char *file, GError **error)
{
    const Watch watch = {.deadline = g_get_monotonic_time() + LOAD_SECONDS * G_TIME_SPAN_SECOND};
    g_autoptr(json_t) request = json_object();
    g_autoptr(json_t) reply = exchange(file, request, &watch, error);

    if (reply == NULL)
        g_prefix_error(error, "it failed while loading: ");
    else if (get_text(reply, "name") == NULL)
        error_set(error, REASON_INVALID, "%s", get_text(reply, "error"));
    return g_strdup(get_text(reply, "name"));
}

static json_t *request_to_json(const Call *call)
{
    json_t *request = json_object();

    put_number(request, "operation", call->operation);
    put_json(request, "spec", spec_to_json(call->spec));
    if (call->config != NULL)
        put_json(request, "config", spec_to_json(call->config));
    put_number(request, "size", call->size);
    put_json(request, "facts", json_incref(call->facts));
    put_json(request, "memory", json_incref(call->memory));
    put_text(request, "node", call->node);
    put_text(request, "target", call->target);
    put_text(request, "state_dir", call->state_dir);
    put_flag(request, "whole", call->whole);
    put_flag(request, "walk", call->walk);
    put_number(request, "deadline", (uint64_t)call->watch->deadline);
    return request;
}

static void put_results(json_t *reply, const Call *call)
{
    const Usage *usage = &call->usage;

    put_number(reply, "outcome", call->outcome);
    put_number(reply, "reason", error_reason(call->error));
    put_text(reply, "error", call->error != NULL ? call->error->message : NULL);
    put_json(reply, "results", json_incref(call->results));
    if (call->remembered != NULL)
        put_json(reply, "remembered", json_incref(call->remembered));
    put_number(reply, "attributes", call->attributes);
    put_number(reply, "health", call->health);
    put_text(reply, "health_message", call->health_message);
    put_flag(reply, "measured", usage->known);
    put_number(reply, "capacity", usage->capacity);
    put_number(reply, "used", usage->used);
    put_number(reply, "available", usage->available);
    put_number(reply, "inodes", usage->inodes);
    put_number(reply, "inodes_used", usage->inodes_used);
}

static void take_results(Call *call, const json_t *reply)
{
    g_auto(GStrv) reconcile = json_to_strv(json_object_get(reply, "reconcile"));

    call->outcome = (Outcome)get_number(reply, "outcome");
    if (call->outcome != OUTCOME_DONE)
        error_set(&call->error, (Reason)get_number(reply, "reason"), "%s",
                  get_text(reply, "error"));
    call->results = json_incref(json_object_get(reply, "results"));
    call->remembered = json_incref(json_object_get(reply, "remembered"));
    call->attributes = (uint32_t)get_number(reply, "attributes");
    call->health = (Health)get_number(reply, "health");
    call->health_message = g_strdup(get_text(reply, "health_message"));
    call->usage = (Usage){get_flag(reply, "measured"), get_number(reply, "capacity"),
                          get_number(reply, "used"),   get_number(reply, "available"),
                          get_number(reply, "inodes"), get_number(reply, "inodes_used")};
    for (char **volume = reconcile; *volume != NULL; volume++)
        host_table.reconcile(*volume);
}

bool process_run_call(Call *call)
{
    g_autoptr(json_t) request = request_to_json(call);
    g_autoptr(json_t) reply = exchange(call->driver->file, request, call->watch, &call->error);

    call->outcome = OUTCOME_UNCERTAIN;
    if (reply != NULL)
        take_results(call, reply);
    return call->outcome == OUTCOME_DONE;
}

static json_t *reconcile_wishes;

static void note_wish(const char *volume)
{
    static GMutex lock;

    g_mutex_lock(&lock);
    push_json(reconcile_wishes, text_to_json(volume));
    g_mutex_unlock(&lock);
}

static bool serve_call(Driver *driver, const json_t *request, json_t *reply, GError **error)
{
    g_autoptr(Spec) spec = spec_from_json(KIND_VOLUME, json_object_get(request, "spec"), error);
    g_autoptr(Spec) config = spec_from_json(KIND_DRIVER, json_object_get(request, "config"), NULL);
    Watch watch = {.started = g_get_monotonic_time(),
                   .deadline = (int64_t)get_number(request, "deadline")};
    g_auto(Call) call = {
        .operation = (Operation)get_number(request, "operation"),
        .driver = driver,
        .spec = spec,
        .config = config,
        .size = get_number(request, "size"),
        .facts = json_object_get(request, "facts"),
        .memory = json_object_get(request, "memory"),
        .node = get_text(request, "node"),
        .target = get_text(request, "target"),
        .state_dir = get_text(request, "state_dir"),
        .whole = get_flag(request, "whole"),
        .walk = get_flag(request, "walk"),
        .watch = &watch,
    };

    if (spec == NULL)
        return false;
    reconcile_wishes = json_array();
    host_on_reconcile(note_wish);
    (void)call_run_here(&call); /* the outcome is among the results */
    put_results(reply, &call);
    put_json(reply, "reconcile", reconcile_wishes);
    return true;
}

void driver_child_main(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[0], CHILD_NAME) != 0)
        return;

    /* Whatever the driver prints goes to the log, not into the reply. */
    int answer = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    json_t *request = json_loadf(stdin, 0, NULL);
    if (answer < 0 || request == NULL || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ||
        prctl(PR_SET_NAME, CHILD_NAME) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        _exit(EXIT_FAILURE);

    json_t *reply = json_object();
    GError *error = NULL;
    Driver *driver = driver_load(argv[1], &error);
    if (driver == NULL ||
        (json_object_size(request) > 0 && !serve_call(driver, request, reply, &error))) {
        put_number(reply, "outcome", OUTCOME_TRY_AGAIN);
        put_text(reply, "error", error->message);
    } else {
        put_text(reply, "name", driver->table.name);
    }
    _exit(json_dumpfd(reply, answer, JSON_COMPACT) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
