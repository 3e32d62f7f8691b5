/* SPDX-License-Identifier: MIT */
#include "engine/helper-watch.h"

#include "base/each.h"
#include "base/fd.h"
#include "engine/private.h"
#include "plugin/helper-files.h"

#include <glib-unix.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>

/* This keeps a helper that always ends at once from being replaced in a tight loop. */
enum { PAUSE_SECONDS = 2 };

struct HelperWatch {
    Engine *engine;
    Fd events;
    guint source;
    GHashTable *ended; /* the names of the volumes */
    Timer pause;
};

static void request_checks(const HelperWatch *watch)
{
    World *world = watch->engine->world;

    FOR_EACH_VALUE(const char, name, watch->ended) {
        Volume *volume = world_find_volume(world, name);

        if (volume != NULL)
            volume_request_measure(world, volume, MEASURE_QUICK);
    }
    engine_wake(watch->engine);
}

/* All are checked again, since one may not have been staged yet at the first time. */
static void end_pause(Timer *timer)
{
    HelperWatch *watch = CONTAINER_OF(timer, HelperWatch, pause);

    request_checks(watch);
    g_hash_table_remove_all(watch->ended);
}

static void check_soon(HelperWatch *watch)
{
    if (watch->pause.place != NULL || g_hash_table_size(watch->ended) == 0)
        return;
    request_checks(watch);
    timer_set(&watch->pause, clock_now() + (int64_t)PAUSE_SECONDS * G_USEC_PER_SEC);
}

static gboolean on_events(int fd, GIOCondition condition G_GNUC_UNUSED, gpointer data)
{
    HelperWatch *watch = data;
    struct inotify_event event;
    char buffer[sizeof event + NAME_MAX + 1];
    ssize_t length = read(fd, buffer, sizeof buffer);

    for (ssize_t at = 0; at < length; at += (ssize_t)(sizeof event + event.len)) {
        const char *name = buffer + at + sizeof event;

        memcpy(&event, buffer + at, sizeof event);
        if (event.len > 0 && g_str_has_prefix(name, HELPER_BELL_PREFIX))
            g_hash_table_add(watch->ended, g_strdup(name + strlen(HELPER_BELL_PREFIX)));
    }
    check_soon(watch);
    return G_SOURCE_CONTINUE;
}

/* A volume that is down, as after a reboot, has no teardown to come that would remove the files. */
static void review(HelperWatch *watch, const char *name)
{
    const Volume *volume = world_find_volume(watch->engine->world, name);
    g_autoptr(GPtrArray) helpers = helper_list(watch->engine->setup->state_dir, name, NULL);

    FOR_EACH(const Helper, helper, helpers) {
        if (!helper->running && (volume == NULL || !volume_is_up(volume)))
            (void)helper_forget(helper, NULL); /* its next start tries again */
        else if (!helper->running)
            g_hash_table_add(watch->ended, g_strdup(name));
    }
}

static void begin(Timer *timer)
{
    HelperWatch *watch = CONTAINER_OF(timer, HelperWatch, pause);
    const char *state_dir = watch->engine->setup->state_dir;
    g_autofree char *folder = g_build_filename(state_dir, HELPERS_FOLDER, NULL);

    watch->pause.fire = end_pause;
    watch->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch->events >= 0 && (mkdir(folder, 0700) == 0 || errno == EEXIST) &&
        inotify_add_watch(watch->events, folder, IN_CLOSE_WRITE) >= 0)
        watch->source = g_unix_fd_add(watch->events, G_IO_IN, on_events, watch);
    else
        g_printerr("cannot watch %s: %s; only a health check will find that a helper has ended\n",
                   folder, g_strerror(errno));

    g_autoptr(GPtrArray) names = helper_list_volumes(state_dir, NULL);
    FOR_EACH(const char, name, names)
        review(watch, name);
    check_soon(watch);
}

/* It begins on the main loop, by when the journal has been loaded. */
HelperWatch *helper_watch_new(Engine *engine)
{
    HelperWatch *watch = g_new(HelperWatch, 1);

    *watch = (HelperWatch){.engine = engine,
                           .events = -1,
                           .ended = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .pause.fire = begin};
    timer_set(&watch->pause, clock_now());
    return watch;
}

void helper_watch_free(HelperWatch *watch)
{
    if (watch == NULL)
        return;
    g_clear_handle_id(&watch->source, g_source_remove);
    timer_cancel(&watch->pause);
    fd_clear(&watch->events);
    g_hash_table_unref(watch->ended);
    g_free(watch);
}
