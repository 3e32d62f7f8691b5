/* SPDX-License-Identifier: MIT */
#include "daemon/drivers.h"

#include "base/each.h"
#include "daemon/engine.h"
#include "daemon/monitor.h"
#include "daemon/refresh.h"
#include "plan/condition.h"
#include "plugin/host.h"
#include "plugin/isolation.h"

/* Posted by another thread: a volume to reconcile, or with a `message`, an event of a driver. */
typedef struct Notification {
    Task task;
    char *name, *message;
    bool good;
} Notification;

typedef struct Restart {
    Task task;
    Daemon *daemon;
    Request *request;
    GError *error;
} Restart;

/* A global, because the notification callbacks have no context argument. */
static Daemon *listening;

static void retry_volumes_of(World *world, const char *driver)
{
    FOR_EACH_VALUE(Volume, volume, world->unsettled) {
        if (volume_current(volume) != NULL &&
            g_strcmp0(volume_current(volume)->served_by, driver) == 0)
            volume_retry(world, volume);
    }
}

static void handle_notification(Task *task)
{
    Notification *notification = (Notification *)task;
    Volume *volume = notification->message == NULL
                         ? world_find_volume(listening->world, notification->name)
                         : NULL;

    if (notification->message != NULL)
        event_log_add(listening->events, "driver", notification->name,
                      notification->good ? "started" : "failed", !notification->good, "%s",
                      notification->message);
    if (volume != NULL) {
        volume_retry(listening->world, volume);
        monitor_request_health(listening->world, volume);
    }
    engine_wake(listening);
    g_free(notification->name);
    g_free(notification->message);
    g_free(notification);
}

static void post_notification(const char *name, bool good, const char *message)
{
    Notification *notification = g_new(Notification, 1);

    *notification =
        (Notification){{.finish = handle_notification}, g_strdup(name), g_strdup(message), good};
    pool_post(listening->pool, &notification->task);
}

static void on_reconcile_request(const char *volume)
{
    post_notification(volume, true, NULL);
}

void drivers_listen(Daemon *daemon)
{
    listening = daemon;
    host_on_reconcile(on_reconcile_request);
    isolation_on_news(post_notification);
}

void drivers_stop_listening(void)
{
    host_on_reconcile(NULL);
    isolation_on_news(NULL);
}

void drivers_configure(Daemon *daemon)
{
    g_autoptr(GPtrArray) drivers = registry_drivers(daemon->registry);

    FOR_EACH(const Driver, driver, drivers) {
        const Spec *config = catalog_find(daemon->world->catalog, KIND_DRIVER, driver->table.name);

        isolation_set(driver->isolation, config != NULL && config->isolate);
    }
    refresh_objects(daemon);
}

static void restart_work(Task *task)
{
    Restart *restart = (Restart *)task;

    (void)registry_restart(restart->daemon->registry, get_text(restart->request->fields, "name"),
                           &restart->error); /* restart_finish checks the error */
}

static void restart_finish(Task *task)
{
    g_autofree Restart *restart = (Restart *)task;
    g_autoptr(GError) error = restart->error;
    Daemon *daemon = restart->daemon;
    const char *name = get_text(restart->request->fields, "name");

    engine_wake(daemon);
    if (error != NULL) {
        request_fail(restart->request,
                     error_reason(error) == REASON_NOT_FOUND ? "not-found" : "failed",
                     "cannot restart driver \"%s\": %s", name, error->message);
        return;
    }
    event_log_add(daemon->events, "driver", name, "started", false, "restarted from its file");
    retry_volumes_of(daemon->world, name);
    request_succeed(restart->request);
}

void drivers_restart(Daemon *daemon, Request *request)
{
    Restart *restart = g_new(Restart, 1);

    *restart = (Restart){{.work = restart_work, .finish = restart_finish}, daemon, request, NULL};
    pool_submit(daemon->pool, &restart->task, true);
}

static json_t *view_driver(const char *name, const char *version, const char *file,
                           const IsolationState *state, const char *error)
{
    json_t *view = json_object();

    put_text(view, "name", name);
    put_text(view, "version", version);
    put_text(view, "file", file);
    put_text(view, "state", error == NULL ? "ready" : "failed");
    put_flag(view, "isolated", state->on);
    put_json(view, "pid", state->pid != 0 ? json_integer(state->pid) : NULL);
    put_text(view, "error", error);
    put_number(view, "restarts", state->restarts);
    put_text(view, "note",
             state->forced ? "it crashed berthd, so it runs isolated; after `berthctl driver "
                             "restart`, the next start trusts it again"
                           : NULL);
    return view;
}

json_t *drivers_view(const Daemon *daemon)
{
    g_autoptr(GPtrArray) drivers = registry_drivers(daemon->registry);
    g_autoptr(json_t) failures = registry_failures(daemon->registry);
    json_t *views = json_array();

    FOR_EACH(const Driver, driver, drivers) {
        IsolationState state = isolation_state(driver->isolation);

        push_json(views, view_driver(driver->table.name, driver->table.version, driver->file,
                                     &state, state.error));
        g_free(state.error);
    }
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);

        push_json(views, view_driver(get_text(failure, "name"), NULL, get_text(failure, "file"),
                                     &(IsolationState){0}, get_text(failure, "error")));
    }
    return views;
}
