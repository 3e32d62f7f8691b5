/* SPDX-License-Identifier: MIT */
#include "engine/monitor.h"

#include "base/each.h"
#include "base/fd.h"
#include "engine/helper-watch.h"
#include "engine/private.h"
#include "mount/table.h"

#include <glib-unix.h>
#include <poll.h>
#include <string.h>

/* Each scan is followed by a pause twenty times as long, so that a storm of mounts costs little. */
enum { PAUSE_FACTOR = 20, SHORTEST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 700, HEALTH_SECONDS = 30 };
enum { MUCH_WORK = 500, LONG_QUEUE = 64 };

/*
 * Renaming or removing a folder changes the mount table without a notification. So the table is
 * also scanned with each health check and, if a scan takes less than this, whenever a client asks.
 */
enum { CHEAP_SCAN_US = 2000 };

struct Monitor {
    Task task; /* reads the table */
    Engine *engine;
    HelperWatch *helpers;
    int fd;
    guint source;
    Timer scan, health;
    uint64_t changes, reading, seen; /* changes: notified, being scanned, scanned */
    bool busy, hurried;
    bool cheap;   /* the last scan took less than CHEAP_SCAN_US */
    int64_t took; /* how long the worker took to read the table */
    int64_t asked_at, pause_until;
    GHashTable *table, *previous;
};

static void read_table(Task *task)
{
    Monitor *monitor = (Monitor *)task;
    int64_t began = g_get_monotonic_time();

    /* Without a table, every mount is verified. */
    monitor->table = mount_table_since(monitor->asked_at, NULL);
    monitor->took = g_get_monotonic_time() - began;
}

/* A mount that is newer than the last scan is compared with its source directory instead. */
static bool matches_source(const MountEntry *entry, const Mount *mount)
{
    const Volume *volume = mount->volume;

    return volume->staged.existing && mount->have->sub_path == NULL &&
           entry->device == mount->id.device && entry->read_only == mount_is_read_only(mount) &&
           strcmp(entry->root, "/") != 0 && g_str_has_suffix(volume->staged.path, entry->root);
}

/* Only a hint: a verify step decides. `mount` is NULL for the volume's staging mount. */
static bool looks_intact(const Monitor *monitor, MountId id, const char *target, const Mount *mount)
{
    const MountEntry *entry = mount_table_find(monitor->table, id.number);
    const MountEntry *before = mount_table_find(monitor->previous, id.number);

    if (entry == NULL || entry->covered || strcmp(entry->target, target) != 0)
        return false;
    if (before == NULL || strcmp(before->target, target) != 0)
        return mount != NULL && matches_source(entry, mount);
    return entry->device == before->device && entry->read_only == before->read_only &&
           strcmp(entry->root, before->root) == 0;
}

static void compare_volume(const Monitor *monitor, Volume *volume)
{
    World *world = monitor->engine->world;
    bool intact = !volume_is_staged(volume) || volume->staged.existing ||
                  looks_intact(monitor, volume->staged.root, volume->staged.path, NULL);

    FOR_EACH_LINK(Mount, mount, &volume->mounts) {
        const MountEntry *entry = mount_table_find(monitor->table, mount->id.number);
        const MountEntry *before = mount_table_find(monitor->previous, mount->id.number);

        if (mount->state == STATE_DONE)
            intact = intact && looks_intact(monitor, mount->id, mount->have->path, mount);
        else if (before != NULL && before->covered && (entry == NULL || !entry->covered))
            volume_retry(world, volume);
    }
    if (!intact)
        volume_suspect(world, volume);
}

/*
 * A mount that comes or goes above a host path changes what is at that path, so check its health.
 */
static void check_sources_beneath(World *world, GHashTable *table, GHashTable *other)
{
    FOR_EACH_VALUE(const MountEntry, entry, other != NULL ? table : NULL) {
        const PathNode *top = mount_table_find(other, entry->number) == NULL
                                  ? path_find(world->paths, entry->target)
                                  : NULL;

        for (const PathNode *node = top != NULL && top->held_sources > 0 ? top : NULL; node != NULL;
             node = path_walk(top, node)) {
            FOR_EACH_USE(use, node->sources)
                volume_request_measure(world, use->volume, MEASURE_QUICK);
        }
    }
}

static void schedule_scan(Monitor *monitor)
{
    if (!monitor->busy && monitor->changes > monitor->seen && !monitor->engine->status.stopping)
        timer_set(&monitor->scan, monitor->hurried ? 0 : monitor->pause_until);
}

static void compare_table(Task *task)
{
    Monitor *monitor = (Monitor *)task;
    int64_t pause_us =
        CLAMP(monitor->took * PAUSE_FACTOR, SHORTEST_PAUSE_MS * G_TIME_SPAN_MILLISECOND,
              LONGEST_PAUSE_MS * G_TIME_SPAN_MILLISECOND);

    FOR_EACH_VALUE(Volume, volume, monitor->engine->world->volumes)
        compare_volume(monitor, volume);
    check_sources_beneath(monitor->engine->world, monitor->table, monitor->previous);
    check_sources_beneath(monitor->engine->world, monitor->previous, monitor->table);
    g_clear_pointer(&monitor->previous, g_hash_table_unref);
    monitor->previous = g_steal_pointer(&monitor->table);
    monitor->seen = monitor->reading;
    monitor->busy = false;
    monitor->cheap = monitor->took < CHEAP_SCAN_US;
    monitor->pause_until = g_get_monotonic_time() + pause_us;
    schedule_scan(monitor);
    engine_wake(monitor->engine);
}

static gboolean on_table_change(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                                gpointer data)
{
    Monitor *monitor = data;
    /*
     * While many volumes are unsettled, the changes are probably Berth's own, so scan less often.
     */
    int64_t pause_ms = g_hash_table_size(monitor->engine->world->unsettled) > MUCH_WORK
                           ? LONGEST_PAUSE_MS
                           : SHORTEST_PAUSE_MS;

    /* Stop watching until the next scan. The kernel keeps the event pending, so none is lost. */
    monitor->source = 0;
    monitor->changes++;
    monitor->pause_until =
        MAX(monitor->pause_until, g_get_monotonic_time() + pause_ms * G_TIME_SPAN_MILLISECOND);
    schedule_scan(monitor);
    return G_SOURCE_REMOVE;
}

static void scan_and_listen(Timer *timer)
{
    Monitor *monitor = CONTAINER_OF(timer, Monitor, scan);

    monitor->busy = true;
    monitor->hurried = false;
    monitor->reading = monitor->changes;
    monitor->asked_at = g_get_monotonic_time();
    monitor->task = (Task){.work = read_table, .finish = compare_table};
    pool_submit(monitor->engine->setup->pool, &monitor->task, true);
    if (monitor->source == 0)
        monitor->source = g_unix_fd_add(monitor->fd, G_IO_PRI, on_table_change, monitor);
}

/*
 * While many steps wait for their turn, the table is changing by Berth's own hand. Reading it again
 * and again would make the time of a large change grow with its square.
 */
static void scan_unless_busy(Timer *timer)
{
    const Monitor *monitor = CONTAINER_OF(timer, Monitor, scan);
    const Engine *engine = monitor->engine;
    bool busy = engine->status.running > 0 &&
                engine->world->dirty.length + pool_backlog(engine->setup->pool) > LONG_QUEUE;

    if (busy && !monitor->hurried)
        timer_set(timer, g_get_monotonic_time() + SHORTEST_PAUSE_MS * G_TIME_SPAN_MILLISECOND);
    else
        scan_and_listen(timer);
}

uint64_t monitor_scan_now(Monitor *monitor)
{
    if (poll(&(struct pollfd){.fd = monitor->fd, .events = POLLPRI}, 1, 0) != 0 || monitor->cheap)
        monitor->changes++;
    monitor->hurried = monitor->changes > monitor->reading;
    schedule_scan(monitor);
    return monitor->changes;
}

bool monitor_has_seen(const Monitor *monitor, uint64_t mark)
{
    return monitor->seen >= mark;
}

static void check_health(Timer *timer)
{
    Monitor *monitor = CONTAINER_OF(timer, Monitor, health);
    Engine *engine = monitor->engine;

    monitor->changes++;
    schedule_scan(monitor);
    FOR_EACH_VALUE(Volume, volume, engine->world->volumes)
        volume_request_measure(engine->world, volume, MEASURE_QUICK);
    timer_set(timer, g_get_monotonic_time() + HEALTH_SECONDS * G_TIME_SPAN_SECOND);
    engine_wake(engine);
}

Monitor *monitor_new(Engine *engine, GError **error)
{
    int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        error_set_errno(error, errno, "cannot watch /proc/self/mountinfo");
        return NULL;
    }

    Monitor *monitor = g_new(Monitor, 1);
    *monitor = (Monitor){.engine = engine,
                         .helpers = helper_watch_new(engine),
                         .fd = fd,
                         .scan.fire = scan_unless_busy,
                         .health.fire = check_health,
                         .changes = 1};
    scan_and_listen(&monitor->scan);
    timer_set(&monitor->health, g_get_monotonic_time() + HEALTH_SECONDS * G_TIME_SPAN_SECOND);

    return monitor;
}

void monitor_free(Monitor *monitor)
{
    if (monitor == NULL)
        return;

    g_clear_handle_id(&monitor->source, g_source_remove);
    timer_cancel(&monitor->scan);
    timer_cancel(&monitor->health);
    g_clear_pointer(&monitor->previous, g_hash_table_unref);
    fd_clear(&monitor->fd);
    helper_watch_free(monitor->helpers);
    g_free(monitor);
}
