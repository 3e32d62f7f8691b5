/* SPDX-License-Identifier: MIT */
#include "daemon/monitor.h"

#include "base/each.h"
#include "daemon/engine.h"
#include "mount/fd.h"
#include "mount/table.h"
#include "plan/condition.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>
#include <string.h>

/* After a look at the table comes a rest twenty times as long, so a storm of mounts costs little.
 */
enum { REST_FACTOR = 20, SHORTEST_REST_MS = 50, LONGEST_REST_MS = 700, HEALTH_SECONDS = 30 };
enum { MUCH_WORK = 500 };

/*
 * A folder that is renamed or removed changes the table with no notice. So it is also read with
 * each health check, and if that is as cheap as this, whenever a client asks.
 */
enum { CHEAP_LOOK_US = 2000 };

struct Monitor {
    Task task; /* reads the table */
    Daemon *daemon;
    int fd;
    guint source;
    Timer look, health;
    uint64_t changes, reading, seen; /* counts of the kernel's notices */
    bool busy, hurried;
    bool cheap;   /* the last look was */
    int64_t took; /* the worker's, while it is busy */
    int64_t rest_until;
    GHashTable *table, *previous;
};

static void read_table(Task *task)
{
    Monitor *monitor = (Monitor *)task;
    int64_t began = g_get_monotonic_time();

    monitor->table = mount_table_since(began, NULL); /* without one, each mount is looked at */
    monitor->took = g_get_monotonic_time() - began;
}

/* A mount that was made since the last look is compared with what it was made of. */
static bool looks_as_made(const MountEntry *entry, const Mount *mount)
{
    const Volume *volume = mount->volume;
    bool read_only =
        mount->have->read_only || volume->staged.read_only || spec_is_read_only(volume->active);

    return volume->staged.existing && mount->have->sub_path == NULL &&
           entry->device == mount->id.device && entry->read_only == read_only &&
           strcmp(entry->root, "/") != 0 && g_str_has_suffix(volume->staged.path, entry->root);
}

/* Only a hint: a verify step finds out what is so. `mount` is NULL for a staged mount. */
static bool looks_intact(const Monitor *monitor, MountId id, const char *target, const Mount *mount)
{
    const MountEntry *entry = mount_table_find(monitor->table, id.number);
    const MountEntry *before = mount_table_find(monitor->previous, id.number);

    if (entry == NULL || entry->covered || strcmp(entry->target, target) != 0)
        return false;
    if (before == NULL || strcmp(before->target, target) != 0)
        return mount != NULL && looks_as_made(entry, mount);
    return entry->device == before->device && entry->read_only == before->read_only &&
           strcmp(entry->root, before->root) == 0;
}

static void compare_volume(const Monitor *monitor, Volume *volume)
{
    World *world = monitor->daemon->world;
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

/* A disk that comes or goes above a host path changes what that path is. */
static void check_sources_beneath(World *world, GHashTable *table, GHashTable *other)
{
    FOR_EACH_VALUE(const MountEntry, entry, other != NULL ? table : NULL) {
        const PathNode *top = mount_table_find(other, entry->number) == NULL
                                  ? g_hash_table_lookup(world->paths, entry->target)
                                  : NULL;

        for (const PathNode *node = top != NULL && top->held_sources > 0 ? top : NULL; node != NULL;
             node = path_walk(top, node)) {
            FOR_EACH_LINK(const PathUse, use, &node->sources)
                monitor_ask_health(world, use->volume);
        }
    }
}

static void schedule_look(Monitor *monitor)
{
    if (!monitor->busy && monitor->changes > monitor->seen && !monitor->daemon->stopping)
        timer_set(monitor->daemon->timers, &monitor->look,
                  monitor->hurried ? 0 : monitor->rest_until);
}

static void compare_table(Task *task)
{
    Monitor *monitor = (Monitor *)task;
    int64_t rest = CLAMP(monitor->took * REST_FACTOR, SHORTEST_REST_MS * G_TIME_SPAN_MILLISECOND,
                         LONGEST_REST_MS * G_TIME_SPAN_MILLISECOND);

    FOR_EACH_VALUE(Volume, volume, monitor->daemon->world->volumes)
        compare_volume(monitor, volume);
    check_sources_beneath(monitor->daemon->world, monitor->table, monitor->previous);
    check_sources_beneath(monitor->daemon->world, monitor->previous, monitor->table);
    g_clear_pointer(&monitor->previous, g_hash_table_unref);
    monitor->previous = g_steal_pointer(&monitor->table);
    monitor->seen = monitor->reading;
    monitor->busy = false;
    monitor->cheap = monitor->took < CHEAP_LOOK_US;
    monitor->rest_until = g_get_monotonic_time() + rest;
    schedule_look(monitor);
    engine_wake(monitor->daemon);
}

static void look(Timer *timer)
{
    Monitor *monitor = CONTAINER_OF(timer, Monitor, look);

    monitor->busy = true;
    monitor->hurried = false;
    monitor->reading = monitor->changes;
    monitor->task = (Task){.work = read_table, .finish = compare_table};
    pool_submit(monitor->daemon->pool, &monitor->task, true);
}

static gboolean hear_change(int fd, GIOCondition condition, gpointer data)
{
    Monitor *monitor = data;
    /* Amid much work of Berth's own, the changes are most likely those. */
    int64_t rest_ms = g_hash_table_size(monitor->daemon->world->unsettled) > MUCH_WORK
                          ? LONGEST_REST_MS
                          : SHORTEST_REST_MS;

    (void)fd;
    (void)condition;
    /* The kernel keeps the notice for us, so there is no need to hear each one of a storm. */
    monitor->source = 0;
    monitor->changes++;
    monitor->rest_until =
        MAX(monitor->rest_until, g_get_monotonic_time() + rest_ms * G_TIME_SPAN_MILLISECOND);
    schedule_look(monitor);
    return G_SOURCE_REMOVE;
}

static void listen_for_changes(Monitor *monitor)
{
    if (monitor->source == 0)
        monitor->source = g_unix_fd_add(monitor->fd, G_IO_PRI, hear_change, monitor);
}

static void look_and_listen(Timer *timer)
{
    look(timer);
    listen_for_changes(CONTAINER_OF(timer, Monitor, look));
}

uint64_t monitor_hurry(Monitor *monitor)
{
    if (poll(&(struct pollfd){.fd = monitor->fd, .events = POLLPRI}, 1, 0) != 0 || monitor->cheap)
        monitor->changes++;
    monitor->hurried = monitor->changes > monitor->reading;
    schedule_look(monitor);
    return monitor->changes;
}

bool monitor_has_seen(const Monitor *monitor, uint64_t mark)
{
    return monitor->seen >= mark;
}

void monitor_ask_health(World *world, Volume *volume)
{
    if (volume_is_staged(volume) && volume->measure == MEASURE_NONE) {
        volume->measure = MEASURE_QUICK;
        volume_changed(world, volume);
    }
}

static void check_health(Timer *timer)
{
    Monitor *monitor = CONTAINER_OF(timer, Monitor, health);
    Daemon *daemon = monitor->daemon;

    monitor->changes++;
    schedule_look(monitor);
    FOR_EACH_VALUE(Volume, volume, daemon->world->volumes)
        monitor_ask_health(daemon->world, volume);
    timer_set(daemon->timers, timer, g_get_monotonic_time() + HEALTH_SECONDS * G_TIME_SPAN_SECOND);
    engine_wake(daemon);
}

Monitor *monitor_new(Daemon *daemon, GError **error)
{
    int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        error_set_errno(error, errno, "cannot watch /proc/self/mountinfo");
        return NULL;
    }

    Monitor *monitor = g_new(Monitor, 1);
    *monitor = (Monitor){.daemon = daemon,
                         .fd = fd,
                         .look.fire = look_and_listen,
                         .health.fire = check_health,
                         .changes = 1};
    look_and_listen(&monitor->look);
    timer_set(daemon->timers, &monitor->health,
              g_get_monotonic_time() + HEALTH_SECONDS * G_TIME_SPAN_SECOND);

    return monitor;
}

void monitor_free(Monitor *monitor)
{
    if (monitor == NULL)
        return;

    g_clear_handle_id(&monitor->source, g_source_remove);
    timer_cancel(&monitor->look);
    timer_cancel(&monitor->health);
    g_clear_pointer(&monitor->previous, g_hash_table_unref);
    fd_clear(&monitor->fd);
    g_free(monitor);
}
