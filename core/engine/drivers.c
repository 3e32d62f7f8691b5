/* SPDX-License-Identifier: MIT */
#include "engine/drivers.h"

#include "base/each.h"
#include "base/timer.h"
#include "engine/private.h"
#include "plugin/host.h"
#include "plugin/isolation.h"

#include <string.h>

/* Posted by another thread: a volume to reconcile, or with a `message`, an event of a driver. */
typedef struct Notification {
    Task task;
    char *name, *message; /* in the same block, after this struct */
    bool good;
} Notification;

/* The next try of the drivers that were too slow to load. */
typedef struct SlowRetry {
    Task task;
    Timer timer;
    Registry *registry; /* NULL once the daemon stops */
    bool under_way;
    int64_t pause; /* microseconds */
    const Driver *loaded;
} SlowRetry;

enum { LONGEST_RETRY_PAUSE_MINUTES = 10 };

/* A global, because the notification callbacks have no context argument. */
static Engine *listening;
static SlowRetry slow_retry;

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
    g_free(notification);
}

static void post_notification(const char *name, bool good, const char *message)
{
    size_t name_size = strlen(name) + 1;
    Notification *notification =
        g_malloc(sizeof *notification + name_size + (message != NULL ? strlen(message) + 1 : 0));
    char *texts = (char *)(notification + 1);

    *notification = (Notification){{.finish = handle_notification}, texts, NULL, good};
    g_stpcpy(notification->name, name);
    if (message != NULL) {
        notification->message = texts + name_size;
        g_stpcpy(notification->message, message);
    }
    pool_post(listening->setup->pool, &notification->task);
}

static void on_reconcile_request(const char *volume)
{
    post_notification(volume, true, NULL);
}

static void isolate_as_configured(const Engine *engine)
{
    g_autoptr(GPtrArray) drivers = registry_drivers(engine->setup->registry);

    FOR_EACH(const Driver, driver, drivers) {
        const Spec *config = catalog_find(engine->world->catalog, KIND_DRIVER, driver->table.name);

        isolation_set(driver->isolation, config != NULL && as_driver(config)->isolate);
    }
}

static void schedule_retry(int64_t pause)
{
    slow_retry.pause = pause;
    if (slow_retry.registry != NULL && !slow_retry.under_way &&
        registry_has_slow_files(slow_retry.registry))
        timer_set(&slow_retry.timer, clock_now() + pause);
}

static void start_retry(Timer *timer G_GNUC_UNUSED)
{
    slow_retry.under_way = true;
    pool_submit(listening->setup->pool, &slow_retry.task, false);
}

static void retry_slow_drivers(Task *task G_GNUC_UNUSED)
{
    slow_retry.loaded = registry_retry_slow_files(listening->setup->registry);
}

/* This is no reload: the admin may be half-way through an edit of the files. */
static void finish_retry(Task *task G_GNUC_UNUSED)
{
    slow_retry.under_way = false;
    if (slow_retry.loaded == NULL) {
        schedule_retry(CLAMP(2 * slow_retry.pause, G_TIME_SPAN_MINUTE,
                             LONGEST_RETRY_PAUSE_MINUTES * G_TIME_SPAN_MINUTE));
        return;
    }

    const char *name = slow_retry.loaded->table.name;
    engine_log(listening, "driver", name, "started", false, "it was slow, but has loaded now");
    isolate_as_configured(listening);
    refresh_for_late_driver(listening, name);
    schedule_retry(0);
}

void drivers_listen(Engine *engine)
{
    listening = engine;
    slow_retry = (SlowRetry){.task = {.work = retry_slow_drivers, .finish = finish_retry},
                             .timer = {.fire = start_retry},
                             .registry = engine->setup->registry};
    host_on_reconcile(on_reconcile_request);
    isolation_on_news(post_notification);
}

void drivers_stop_listening(void)
{
    timer_cancel(&slow_retry.timer);
    slow_retry.registry = NULL;
    host_on_reconcile(NULL);
    isolation_on_news(NULL);
}

void drivers_configure(Engine *engine)
{
    isolate_as_configured(engine);
    refresh_objects(engine);
    schedule_retry(0);
}
