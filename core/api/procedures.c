/* SPDX-License-Identifier: MIT */
/* The commands that run a procedure: snapshot, stop, start, restore, export, import and move. */
#include "api/waiters.h"

#include "base/fd.h"
#include "engine/volumes.h"

typedef struct ProcedureCommand {
    const char *name;
    ProcedureKind kind;
    bool has_archive; /* a descriptor comes with the request */
    bool remounts;    /* the reply also waits out any failure to mount the volumes */
    const char *list; /* the result's field for all the names that the procedure made; or NULL */
    const char *fields[2]; /* the fields for the first of them, and the second */
} ProcedureCommand;

static const ProcedureCommand commands[] = {
    {"snapshot", PROCEDURE_SNAPSHOT, .list = "snapshots"},
    {"stop", PROCEDURE_STOP, .remounts = false},
    {"start", PROCEDURE_START, .remounts = true},
    {"restore", PROCEDURE_RESTORE, .fields = {"kept"}},
    {"export", PROCEDURE_EXPORT, .has_archive = true},
    {"import", PROCEDURE_IMPORT, .has_archive = true},
    {"move", PROCEDURE_MOVE, .fields = {"volume", "released"}},
    {"fsck", PROCEDURE_FSCK, .fields = {"snapshot"}},
    {"rekey", PROCEDURE_REKEY, .list = "snapshots"},
};

/* It lives until its procedure has ended, also after the reply, as a step may use `archive`. */
typedef struct ProcedureWaiter {
    Waiter base;
    const ProcedureCommand *command;
    Engine *engine;
    Procedure *procedure;
    char **names;
    Fd archive;
} ProcedureWaiter;

static json_t *describe_result(const ProcedureCommand *command, const ProcedureStatus *status)
{
    const GPtrArray *made = status->made;
    json_t *result = json_copy(status->report);

    if (command->list != NULL)
        put_json(result, command->list, json_array());
    for (guint i = 0; made != NULL && i < made->len; i++) {
        if (command->list != NULL)
            push_json(json_object_get(result, command->list), text_to_json(made->pdata[i]));
        else if (i < G_N_ELEMENTS(command->fields) && command->fields[i] != NULL)
            put_text(result, command->fields[i], made->pdata[i]);
    }
    return result;
}

static GPtrArray *remount_goals(const ProcedureWaiter *waiter)
{
    const World *world = waiter->base.server->world;
    GPtrArray *goals = goals_new();

    for (char **name = waiter->names; waiter->command->remounts && *name != NULL; name++) {
        const Spec *binding = catalog_binding_of(world->catalog, *name);
        const char *volume = binding != NULL ? binding->name : *name;

        goals_add(goals, GOAL_VOLUME, volume);
        goals_add_users(goals, world_find_volume(world, volume));
    }
    return goals;
}

static void conclude(const ProcedureWaiter *waiter, const ProcedureStatus *status)
{
    Server *server = waiter->base.server;
    Request *request = waiter->base.request;

    if (status->warning != NULL)
        request_warn(request, text_to_json(status->warning));
    if (status->state == PROCEDURE_FAILED) {
        if (get_text(status->report, "output") != NULL)
            request_set(request, "result", describe_result(waiter->command, status));
        request->reason = error_reason(status->error);
        request_fail(request, error_reason(status->error) == REASON_IN_USE ? "refused" : "failed",
                     "%s", status->error->message);
    } else if (server->status->journal_error != NULL) {
        request_fail(request, "failed",
                     "the %s is done, but a crash would undo it until it is journalled: %s",
                     waiter->command->name, server->status->journal_error);
    } else {
        request_set(request, "result", describe_result(waiter->command, status));
        wait_for_goals(server, request, remount_goals(waiter), request_wait_ms(request), false);
    }
}

/* What stayed queued could replace the volume's data long after the admin gave up. */
static void give_up(ProcedureWaiter *waiter)
{
    Request *request = waiter->base.request;
    bool cancelled = engine_cancel_procedure(waiter->engine, waiter->procedure);

    request_set(request, "scope", NULL);
    request_fail(request, "timeout",
                 cancelled ? "timed out, so the %s is called off"
                           : "timed out, but the %s has begun, and goes on",
                 waiter->command->name);
    waiter->base.request = NULL;
}

static bool advance(Waiter *base)
{
    ProcedureWaiter *waiter = CONTAINER_OF(base, ProcedureWaiter, base);
    const ProcedureStatus *status = procedure_status(waiter->procedure);

    if (status->state != PROCEDURE_RUNNING && base->request != NULL)
        conclude(waiter, status);
    else if (base->request != NULL && (base->expired || !request_is_awaited(base->request)))
        give_up(waiter);
    return status->state != PROCEDURE_RUNNING;
}

static void procedure_waiter_free(Waiter *base)
{
    g_autofree ProcedureWaiter *waiter = CONTAINER_OF(base, ProcedureWaiter, base);

    /* At shutdown a worker may still use the descriptor, so the exit is left to close it. */
    if (procedure_status(waiter->procedure)->state != PROCEDURE_RUNNING)
        fd_clear(&waiter->archive);
    else
        (void)engine_cancel_procedure(waiter->engine,
                                      waiter->procedure); /* nobody is left to tell */
    engine_release_procedure(waiter->engine, waiter->procedure);
    g_strfreev(waiter->names);
}

static const ProcedureCommand *command_of(const Request *request)
{
    const ProcedureCommand *command = commands;

    while (strcmp(command->name, get_text(request->fields, "command")) != 0)
        command++;
    return command;
}

static char **operands_of(const Request *request)
{
    if (request_has(request, "names"))
        return json_to_strv(json_object_get(request->fields, "names"));
    return g_strdupv((char *[]){(char *)get_text(request->fields, "name"), NULL});
}

void command_procedure(Server *server, Request *request)
{
    const ProcedureCommand *command = command_of(request);
    g_auto(GStrv) names = operands_of(request);
    g_auto(Fd) archive =
        request->envelope != NULL ? envelope_take_descriptor(request->envelope) : -1;
    g_autoptr(GError) error = NULL;
    const ProcedureRequest order = {
        .kind = command->kind,
        .names = (const char *const *)names,
        .name = command->kind == PROCEDURE_SNAPSHOT ? get_text(request->fields, "name") : NULL,
        .owner = request->snapshot_owner,
        .live = request_has(request, "live"),
        .max_freeze_ms = get_number(request->fields, "max_freeze_ms"),
        .class_name = get_text(request->fields, "class"),
        .repair = request_has(request, "repair"),
        .no_snapshot = request_has(request, "no_snapshot"),
        .old_key_file = get_text(request->fields, "old_key_file"),
        .may_decrypt = request_has(request, "decrypt"),
        .fd = archive,
        .now = g_get_real_time(),
    };

    if (names[0] == NULL || (command->has_archive && archive < 0)) {
        request_fail(request, "invalid", "%s needs %s", command->name,
                     names[0] == NULL ? "a name"
                                      : "the archive's descriptor, passed with the request");
        return;
    }
    if (waiters_refuse(server, request))
        return;
    Procedure *procedure = engine_start_procedure(server->engine, &order, &error);
    if (procedure == NULL) {
        request_refuse(request, error);
        return;
    }

    ProcedureWaiter *waiter = g_new(ProcedureWaiter, 1);
    *waiter = (ProcedureWaiter){
        .base = {.advance = advance, .free = procedure_waiter_free},
        .command = command,
        .engine = server->engine,
        .procedure = procedure,
        .names = g_steal_pointer(&names),
        .archive = fd_steal(&archive),
    };
    waiters_add(server, &waiter->base, request,
                request_has(request, "wait_ms") ? request_wait_ms(request) : LONGEST_WAIT_MS);
}
