/* SPDX-License-Identifier: MIT */
/* The drivers as clients see them, and the `restart` command. */
#include "api/private.h"

#include "base/each.h"
#include "engine/volumes.h"
#include "plugin/isolation.h"

typedef struct Restart {
    Task task;
    Server *server;
    Request *request;
    GError *error;
} Restart;

static void restart_work(Task *task)
{
    Restart *restart = (Restart *)task;

    (void)registry_restart(restart->server->setup->registry,
                           get_text(restart->request->fields, "name"),
                           &restart->error); /* restart_finish checks the error */
}

static void restart_finish(Task *task)
{
    g_autofree Restart *restart = (Restart *)task;
    g_autoptr(GError) error = restart->error;
    Server *server = restart->server;
    const char *name = get_text(restart->request->fields, "name");

    if (error != NULL) {
        restart->request->reason = error_reason(error);
        request_fail(restart->request,
                     error_reason(error) == REASON_NOT_FOUND ? "not-found" : "failed",
                     "cannot restart driver \"%s\": %s", name, error->message);
        return;
    }
    engine_log(server->engine, "driver", name, "started", false, "restarted from its file");
    engine_retry_all(server->engine, name);
    request_succeed(restart->request);
}

void command_restart(Server *server, Request *request)
{
    Restart *restart = g_new(Restart, 1);

    *restart = (Restart){{.work = restart_work, .finish = restart_finish}, server, request, NULL};
    pool_submit(server->setup->pool, &restart->task, true);
}

/* What an admin should know of a driver that is not in trouble now, for g_free; or NULL. */
static char *note_on(const IsolationState *state, const char *error)
{
    if (state->debugger != 0)
        return g_strdup_printf("process %d is debugging it, so it is not killed for being late",
                               state->debugger);
    if (state->forced)
        return g_strdup("it crashed berthd, so it runs isolated; after `berthctl driver restart`, "
                        "the next start trusts it again");
    if (state->fault != NULL && g_strcmp0(state->fault, error) != 0)
        return g_strconcat("earlier, ", state->fault, NULL);
    return NULL;
}

static json_t *view_driver(const char *name, const char *version, const char *file,
                           const IsolationState *state, const char *error)
{
    g_autofree char *note = note_on(state, error);
    json_t *view = json_object();

    put_text(view, "name", name);
    put_text(view, "version", version);
    put_text(view, "file", file);
    put_text(view, "state", error == NULL ? "ready" : "failed");
    put_flag(view, "isolated", state->on);
    put_json(view, "pid", state->pid != 0 ? json_integer(state->pid) : NULL);
    put_text(view, "error", error);
    put_number(view, "restarts", state->restarts);
    put_text(view, "note", note);
    return view;
}

json_t *drivers_view(const Server *server)
{
    g_autoptr(GPtrArray) drivers = registry_drivers(server->setup->registry);
    g_autoptr(json_t) failures = registry_failures(server->setup->registry);
    json_t *views = json_array();

    FOR_EACH(const Driver, driver, drivers) {
        g_auto(IsolationState) state = isolation_state(driver->isolation);

        push_json(views, view_driver(driver->table.name, driver->table.version, driver->file,
                                     &state, state.error));
    }
    FOR_EACH_JSON(failure, failures)
        push_json(views, view_driver(get_text(failure, "name"), NULL, get_text(failure, "file"),
                                     &(IsolationState){0}, get_text(failure, "error")));
    return views;
}
