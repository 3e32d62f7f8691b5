/* SPDX-License-Identifier: MIT */
/* The agent's side: it reads the configuration, and makes calls, as the daemon would. */
#include "agent.h"
#include "base/each.h"
#include "config/files.h"
#include "habits.h"
#include "model/validate.h"
#include "plugin/call.h"
#include "plugin/isolation.h"
#include "plugin/params.h"
#include "plugin/resolve.h"
#include "plugin/results.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOBODY = 65534 };

typedef struct Task {
    Driver *driver;
    const json_t *request, *call;
    json_t *answer;
} Task;

static void read_manifest(Manifest *manifest, const json_t *request, Registry *registry,
                          Problems *problems)
{
    const char *file = get_text(request, "config_file");
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = config_read_file(file, true, &error);
    g_autoptr(Catalog) catalog = catalog_new();
    g_autoptr(Change) change = change_new(catalog);
    const char *const none[] = {NULL};

    if (bytes == NULL) {
        problems_add(problems, SEVERITY_ERROR, (Place){g_intern_string(file), 0}, "%s",
                     error->message);
        return;
    }
    config_add_text(manifest, file, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                    problems);
    resolve_manifest(manifest, registry, SEVERITY_WARNING, problems);
    change_merge(change, manifest, problems);
    validate_change(change,
                    &(Surroundings){.own_folders = none,
                                    .needed_folders = none,
                                    .dangling = SEVERITY_WARNING,
                                    .incomplete = manifest->incomplete},
                    problems);
}

/* The names of the settings and params that are secrets' files, with their defaults. */
static json_t *list_secrets(const Driver *driver)
{
    json_t *secrets = json_object();

    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++) {
        FOR_EACH(const struct berth_param, param, driver->params[set].declared) {
            if (param->type == BERTH_SECRET_FILE)
                put_text(secrets, param->name, param->fallback);
        }
    }
    return secrets;
}

static void describe(const Driver *driver, const json_t *request, json_t *reply)
{
    g_autoptr(Registry) registry = registry_new((const char *const[]){driver->file, NULL});
    g_autoptr(Manifest) manifest = manifest_new(OWNER_CONFIG);
    g_autoptr(Problems) problems = problems_new();
    json_t *volumes = json_array();
    json_t *classes = json_array();

    registry_scan(registry);
    read_manifest(manifest, request, registry, problems);
    FOR_EACH(const Draft, draft, manifest->drafts) {
        const Spec *spec = draft->spec;

        if (spec->kind == KIND_DRIVER && g_strcmp0(spec->name, driver->table.name) == 0)
            put_json(reply, "config", spec_to_json(spec));
        else if (spec->served_by != NULL && spec->origin != ORIGIN_BUILT_IN)
            push_json(spec->kind == KIND_CLASS ? classes : volumes, spec_to_json(spec));
    }
    put_json(reply, "volumes", volumes);
    put_json(reply, "classes", classes);
    put_json(reply, "failures", registry_failures(registry));
    put_json(reply, "errors", problems_to_json(problems, false));
    put_json(reply, "warnings", problems_to_json(problems, true));
    put_text(reply, "name", driver->table.name);
    put_number(reply, "flags", driver->table.flags);
    put_number(reply, "access", driver->table.access);
    put_number(reply, "threads", driver->table.threads);
    put_flag(reply, "validates",
             driver->table.can_support != NULL || driver->table.volume_id != NULL);
    put_flag(reply, "has_notify", driver->table.notify != NULL);
    put_flag(reply, "first_release", !BERTH_HAS(berth_driver, &driver->table, create_snapshot));
    put_json(reply, "secrets", list_secrets(driver));
}

/* The volume that provision's results describe. */
static bool put_provisioned(Call *call, json_t *answer)
{
    g_autoptr(Spec) volume = spec_copy(call->spec);
    g_autoptr(json_t) params = results_to_params(call->driver, call->results);

    volume->origin = ORIGIN_PROVISIONED;
    spec_set_params(volume, params);
    if (!resolve_storage(call->driver, volume, &call->error))
        return false;
    put_json(answer, "provisioned", spec_to_json(volume));
    return true;
}

static bool run_call(Call *call, const json_t *request)
{
    return get_flag(request, "here") ? call_run_here(call) && results_check(call) : call_run(call);
}

static void answer_call(Call *call, const json_t *request, json_t *answer)
{
    bool done = call->spec != NULL && run_call(call, request);

    if (!done ||
        (driver_operation(call->operation)->gives_params && !put_provisioned(call, answer)))
        put_text(answer, "error", call->error->message);
    put_number(answer, "outcome", call->outcome);
    put_number(answer, "reason", error_reason(call->error));
    put_json(answer, "results", json_incref(call->results));
    put_json(answer, "remembered", json_incref(call->remembered));
    put_number(answer, "attributes", call->attributes);
    put_number(answer, "estimate", call->estimate.flags);
    put_number(answer, "health", call->health);
    put_text(answer, "health_message", call->health_message);
    put_number(answer, "capacity", call->usage.capacity);
    put_number(answer, "used", call->usage.used);
    put_number(answer, "available", call->usage.available);
}

static gpointer run_task(gpointer data)
{
    const Task *task = data;
    const json_t *given = task->call;
    int64_t now = g_get_monotonic_time();
    int64_t limit = (int64_t)get_number(task->request, "limit_ms") * G_TIME_SPAN_MILLISECOND;
    Watch watch = {.started = now, .deadline = now + limit};
    g_autoptr(Spec) config = spec_from_json(KIND_DRIVER, json_object_get(given, "config"), NULL);
    GError *unread = NULL;
    g_autoptr(Spec) spec = spec_from_json(KIND_VOLUME, json_object_get(given, "spec"), &unread);
    json_t *taken_of = json_object_get(given, "source");
    g_autoptr(Spec) source = taken_of != NULL ? spec_from_json(KIND_VOLUME, taken_of, NULL) : NULL;
    const char *node = get_text(given, "node");
    g_auto(Call) call = {
        .operation = (DriverOperation)get_number(given, "operation"),
        .driver = task->driver,
        .spec = spec,
        .config = config,
        .facts = json_object_get(given, "facts"),
        .memory = json_object_get(given, "memory"),
        .node = node != NULL ? node : g_get_host_name(),
        .remote = node != NULL,
        .read_only = get_flag(given, "read_only"),
        .target = get_text(given, "target"),
        .state_dir = get_text(task->request, "state_dir"),
        .snapshot = {.id = get_text(given, "id"),
                     .source = source,
                     .facts = json_object_get(given, "snapshot_facts"),
                     .flags = (uint32_t)get_number(given, "flags"),
                     .temporary = get_flag(given, "temporary")},
        .alias = get_text(given, "alias"),
        .watch = &watch,
        .error = unread,
    };

    answer_call(&call, task->request, task->answer);
    return NULL;
}

/* The first call runs on the main thread, which is the one that trace.c follows. */
static void run_calls(Driver *driver, const json_t *request, json_t *reply)
{
    const json_t *calls = json_object_get(request, "calls");
    size_t count = json_array_size(calls);
    g_autofree Task *tasks = g_new0(Task, count);
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    json_t *answers = json_array();

    for (size_t i = 0; i < count; i++) {
        tasks[i] = (Task){driver, request, json_array_get(calls, i), json_object()};
        push_json(answers, tasks[i].answer);
        if (i > 0)
            g_ptr_array_add(threads, g_thread_new("call", run_task, &tasks[i]));
    }
    if (count > 0)
        run_task(&tasks[0]);
    FOR_EACH(GThread, thread, threads)
        g_thread_join(thread);
    put_json(reply, "answers", answers);
}

static void (*own_notify)(berth_call *call, const struct berth_event *event);

static void notify_of_unknown(berth_call *call, const struct berth_event *event)
{
    struct berth_event unknown = *event;

    unknown.type = UINT16_MAX;
    own_notify(call, &unknown);
}

/* After either of these, the agent is of no use for other calls. */
static void rig(Driver *driver, const json_t *request, json_t *reply)
{
    const char *jail = get_text(request, "jail");

    if (jail != NULL && (chroot(jail) < 0 || chdir("/") < 0 || setuid(NOBODY) < 0))
        put_text(reply, "error", g_strerror(errno));
    if (get_flag(request, "unknown_events") && driver->table.notify != NULL) {
        own_notify = driver->table.notify;
        driver->table.notify = notify_of_unknown;
    }
}

/* Drops the driver's ordinary log lines, which would bury the findings. */
static void print_if_warning(const char *line)
{
    if (!g_str_has_prefix(line, "driver \""))
        (void)fputs(line, stderr); /* there is nowhere else to complain */
}

void agent_serve(const char *file, int socket)
{
    GError *error = NULL;
    Driver *driver = driver_load(file, &error);
    json_t *reply = json_object();
    json_t *habits = habits_read();

    if (g_getenv("BERTH_DEBUG") == NULL)
        g_set_printerr_handler(print_if_warning);
    put_text(reply, "error", driver == NULL ? error->message : NULL);
    if (driver != NULL && driver->isolation != NULL)
        put_number(reply, "pid", (uint64_t)isolation_state(driver->isolation).pid);
    while (message_send(socket, reply) && driver != NULL) {
        g_autoptr(json_t) request = message_receive(socket);

        if (request == NULL)
            break;
        replace_json(&reply, json_object());
        if (json_object_get(request, "calls") != NULL)
            run_calls(driver, request, reply);
        else if (json_object_get(request, "config_file") != NULL)
            describe(driver, request, reply);
        else
            rig(driver, request, reply);
        /* A kill sweep would count these system calls. */
        if (!get_flag(request, "here"))
            put_text(reply, "changed", habits_find_change(habits));
    }
    _exit(EXIT_SUCCESS);
}
