/* SPDX-License-Identifier: MIT */
#include "engine/drivers.h"

#include "base/each.h"
#include "engine/private.h"
#include "plugin/host.h"
#include "plugin/isolation.h"

/* Posted by another thread: a volume to reconcile, or with a `message`, an event of a driver. */
typedef struct Notification {
    Task task;
    char *name, *message;
    bool good;
} Notification;

/* A global, because the notification callbacks have no context argument. */
static Engine *listening;

static void handle_notification(Task *task)
{
    Notification *notification = (Notification *)task;
    Volume *volume = notification->message == NULL
                         ? world_find_volume(listening->world, notification->name)
                         : NULL;

    if (notification->message != NULL)
        engine_log(listening, "driver", notification->name,
                   notification->good ? "started" : "failed", !notification->good, "%s",
                   notification->message);
    if (volume != NULL) {
        volume_retry(listening->world, volume);
        volume_request_measure(listening->world, volume, MEASURE_QUICK);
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
    pool_post(listening->setup->pool, &notification->task);
}

static void on_reconcile_request(const char *volume)
{
    post_notification(volume, true, NULL);
}

void drivers_listen(Engine *engine)
{
    listening = engine;
    host_on_reconcile(on_reconcile_request);
    isolation_on_news(post_notification);
}

void drivers_stop_listening(void)
{
    host_on_reconcile(NULL);
    isolation_on_news(NULL);
}

void drivers_configure(Engine *engine)
{
    g_autoptr(GPtrArray) drivers = registry_drivers(engine->setup->registry);

    FOR_EACH(const Driver, driver, drivers) {
        const Spec *config = catalog_find(engine->world->catalog, KIND_DRIVER, driver->table.name);

        isolation_set(driver->isolation, config != NULL && as_driver(config)->isolate);
    }
    refresh_objects(engine);
}
