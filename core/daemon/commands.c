/* SPDX-License-Identifier: MIT */
#include "daemon/commands.h"

#include "base/each.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "daemon/admit.h"
#include "daemon/drivers.h"
#include "daemon/engine.h"
#include "daemon/holders.h"
#include "daemon/operations.h"
#include "daemon/queries.h"
#include "daemon/recover.h"
#include "daemon/waiters.h"

#include <string.h>

static void wait_until_gone(const World *world, GPtrArray *goals, const char *name)
{
    const Workload *workload = world_find_workload(world, name);

    goals_add(goals, GOAL_GONE, name);
    if (workload == NULL)
        return;
    FOR_EACH_LINK(const Mount, mount, &workload->mounts)
        goals_add(goals, GOAL_TORN_DOWN, mount->volume->name);
}

static void command_wait(Daemon *daemon, Request *request)
{
    g_autoptr(GPtrArray) goals = goals_new();
    g_auto(GStrv) names = json_to_strv(json_object_get(request->fields, "workloads"));
    json_t *scope = json_object_get(request->fields, "scope");
    bool gone = get_flag(request->fields, "gone");

    if (gone && !request_has(request, "workloads")) {
        request_fail(request, "invalid", "wait needs \"workloads\" with \"gone\"");
        return;
    }
    for (char **name = names; *name != NULL; name++) {
        if (gone)
            wait_until_gone(daemon->world, goals, *name);
        else
            goals_add(goals, GOAL_READY, *name);
    }
    if (!goals_from_json(goals, scope)) {
        request_fail(request, "invalid", "the scope is not one that berthd gave");
        return;
    }
    if (names[0] == NULL && !json_is_object(scope))
        goals_add(goals, GOAL_ALL, "");
    waiters_add(daemon, request, g_steal_pointer(&goals), request_wait_ms(request), true);
}

static void command_drain(Daemon *daemon, Request *request)
{
    World *world = daemon->world;
    bool undo = get_flag(request->fields, "undo");
    GPtrArray *goals = goals_new();

    if (undo == world->draining) {
        world_set_meta(world, "drained", undo ? "" : get_text(world->meta, "boot"));
        world_follow_drain(world);
        event_log_add(daemon->events, "node", world_node_name(world), "drain", false, "%s",
                      undo ? "network volumes may be mounted again"
                           : "network volumes are taken down");
    }
    if (!undo)
        goals_add(goals, GOAL_DRAINED, "");
    waiters_add(daemon, request, goals, request_wait_ms(request), false);
}

typedef enum CommandFlag {
    COMMAND_QUERY = 1U << 0U,        /* it changes nothing, so dry_run makes no difference */
    COMMAND_NEEDS_CLIENT = 1U << 1U, /* it is not carried out for a client that has left */
    COMMAND_SEES_UMOUNTS = 1U << 2U, /* holders just ended by umount(8) are removed first */
} CommandFlag;

enum { MOST_FIELDS = 8 };

typedef struct Command {
    const char *name;
    void (*run)(Daemon *daemon, Request *request);
    unsigned flags;                      /* of CommandFlag */
    unsigned required;                   /* how many of the fields, from the first */
    const char *fields[MOST_FIELDS + 1]; /* all that it acts on, besides the common ones */
} Command;

/* List "dry_run" only for a command that honours it. */
/* clang-format off */
static const Command commands[] = {
    {"apply", admit_apply, COMMAND_SEES_UMOUNTS, 0,
        {"text", "file", "objects", "cluster", "dry_run"}},
    {"reload", admit_reload, COMMAND_SEES_UMOUNTS, 0, {"dry_run"}},
    {"delete", admit_delete, COMMAND_SEES_UMOUNTS, 0,
        {"kind", "names", "text", "file", "objects", "cluster", "dry_run"}},
    {"release", admit_release, 0, 1, {"volume", "dry_run"}},
    {"wait", command_wait, COMMAND_QUERY, 0, {"workloads", "gone", "scope"}},
    {"retry", operations_retry, 0, 0, {"volume"}},
    {"remount", operations_remount, COMMAND_SEES_UMOUNTS, 1, {"volume"}},
    {"format", operations_format, COMMAND_SEES_UMOUNTS | COMMAND_NEEDS_CLIENT, 1, {"volume"}},
    {"forget", operations_forget, COMMAND_SEES_UMOUNTS | COMMAND_NEEDS_CLIENT, 1, {"volume"}},
    {"drain", command_drain, 0, 0, {"undo"}},
    {"recover", recover_command, 0, 0, {NULL}},
    {"out-of-service", cluster_retire_node, 0, 1, {"name"}},
    {"restart", drivers_restart, 0, 1, {"name"}},
    {"status", query_status, COMMAND_QUERY, 0, {NULL}},
    {"get", query_get, COMMAND_QUERY, 1, {"kind", "name", "usage"}},
    {"describe", query_describe, COMMAND_QUERY, 2, {"kind", "name", "usage"}},
    {"path", query_path, COMMAND_QUERY, 2, {"workload", "mount"}},
    {"events", query_events, COMMAND_QUERY, 0, {"since", "stream"}},
    {"metrics", query_metrics, COMMAND_QUERY, 0, {NULL}},
    {"mount", holders_mount, 0, 2, {"name", "at", "sub_path", "read_only", "dry_run"}},
};
/* clang-format on */

static const char *const common_fields[] = {"version", "command", "wait_ms", NULL};

/* The fields of each pair are two ways to name the objects, so a request may have only one. */
static const char *const exclusive_fields[][2] = {
    {"text", "objects"}, {"kind", "text"},     {"kind", "objects"},
    {"names", "text"},   {"names", "objects"},
};

static const Command *find_command(const Request *request, GError **error)
{
    const char *given = get_text(request->fields, "command");
    const char *name = given != NULL ? given : "";
    const char *names[G_N_ELEMENTS(commands) + 1] = {NULL};

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
        names[i] = commands[i].name;
    }

    g_autofree char *hint = hint_from(name, names);
    error_set(error, REASON_INVALID, "there is no command \"%.40s\"%s", name, hint);
    return NULL;
}

static bool check_takes_field(const Command *command, const char *field, GError **error)
{
    if (name_index(common_fields, field) >= 0 || name_index(command->fields, field) >= 0)
        return true;
    if (strcmp(field, "dry_run") == 0)
        return (command->flags & COMMAND_QUERY) != 0 ||
               error_set(error, REASON_INVALID, "%s has no dry run; nothing was done",
                         command->name);

    g_autofree char *hint = hint_from(field, command->fields);
    return error_set(error, REASON_INVALID, "%s does not take the field \"%s\"%s", command->name,
                     field, hint);
}

/* An unexpected field is refused: ignoring it would do something other than the client asked. */
static bool check_fields(const Command *command, const Request *request, GError **error)
{
    const char *field = NULL;
    json_t *value = NULL;

    json_object_foreach(request->fields, field, value) {
        if (request_has(request, field) && !check_takes_field(command, field, error))
            return false;
    }
    for (unsigned i = 0; i < command->required; i++) {
        if (!request_has(request, command->fields[i]))
            return error_set(error, REASON_INVALID, "%s needs \"%s\"", command->name,
                             command->fields[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(exclusive_fields); i++) {
        const char *const *pair = exclusive_fields[i];

        if (request_has(request, pair[0]) && request_has(request, pair[1]))
            return error_set(error, REASON_INVALID, "%s takes \"%s\" or \"%s\", but not both",
                             command->name, pair[0], pair[1]);
    }
    return true;
}

static void run_checked(Daemon *daemon, Request *request)
{
    const Command *command = find_command(request, NULL);

    /* The client may have given up while its request sat in the socket of a stalled daemon. */
    if ((command->flags & COMMAND_NEEDS_CLIENT) != 0 && envelope_has_hung_up(request->envelope))
        request_free(request);
    else
        command->run(daemon, request);
}

static void dispatch(Daemon *daemon, Request *request)
{
    g_autoptr(GError) error = NULL;
    const Command *command = find_command(request, &error);

    if (command == NULL || !check_fields(command, request, &error)) {
        request_fail(request, "invalid", "%s", error->message);
        return;
    }
    if (recover_refuses(daemon, request))
        return;
    if ((command->flags & COMMAND_SEES_UMOUNTS) != 0)
        holders_catch_up(daemon, request, run_checked);
    else
        run_checked(daemon, request);
}

static void on_request(WireHandler *handler, Envelope *envelope, const char *body, size_t length)
{
    Request *request = request_decode(envelope, body, length);

    if (request != NULL)
        dispatch(CONTAINER_OF(handler, Daemon, handler), request);
}

/* The engine's next turn drops what the client was waiting for. */
static void on_hang_up(WireHandler *handler)
{
    Daemon *daemon = CONTAINER_OF(handler, Daemon, handler);

    if (daemon->waiters.length > 0 || daemon->attempts.length > 0)
        engine_wake(daemon);
}

void commands_serve(Daemon *daemon)
{
    daemon->handler = (WireHandler){on_request, on_hang_up};
    wire_serve(daemon->control, &daemon->handler);
}
