/* SPDX-License-Identifier: MIT */
/* Starting and stopping. */
#include "daemon/daemon.h"

#include "daemon/admit.h"
#include "daemon/commands.h"
#include "daemon/drivers.h"
#include "daemon/engine.h"
#include "daemon/monitor.h"
#include "daemon/status.h"
#include "daemon/waiters.h"
#include "model/text.h"
#include "mount/fd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PATIENCE_MS = 2000 };

/* Makes the folder, and replaces its path with the real one. */
static bool take_folder(char **path, mode_t mode, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(*path);

    if (g_mkdir_with_parents(parent, 0755) < 0 || (mkdir(*path, mode) < 0 && errno != EEXIST))
        return error_set_errno(error, errno, "cannot make the folder %s%s", *path,
                               errno == EACCES ? " (berthd must run as root)" : "");

    char *real = realpath(*path, NULL);
    if (real == NULL)
        return error_set_errno(error, errno, "cannot reach %s", *path);
    g_free(*path);
    *path = real;
    return true;
}

static bool lock_folder(const char *folder, const char *name, int *lock, GError **error)
{
    g_autofree char *file = g_build_filename(folder, name, NULL);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    g_auto(Fd) fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s%s", file,
                               errno == EACCES ? " (berthd must run as root)" : "");
    /* A daemon that was just killed, or a child that it was starting, may have it a moment more. */
    for (unsigned tries = 0; fcntl(fd, F_OFD_SETLK, &whole) < 0; tries++) {
        if (errno != EAGAIN && errno != EACCES)
            return error_set_errno(error, errno, "cannot lock %s", file);
        if (tries == 8)
            return error_set(error, REASON_IN_USE, "another berthd is already running on %s",
                             folder);
        g_usleep(1000UL << tries);
    }
    *lock = g_steal_fd(&fd);
    return true;
}

static bool take_folders(Daemon *daemon, GError **error)
{
    if (!take_folder(&daemon->run_dir, 0755, error) ||
        !take_folder(&daemon->state_dir, 0700, error) ||
        !lock_folder(daemon->state_dir, "journal.lock", &daemon->locks[0], error) ||
        !lock_folder(daemon->run_dir, DAEMON_LOCK, &daemon->locks[1], error))
        return false;

    /* Workloads reach their own mounts, and not the staged volumes behind them. */
    g_autofree char *workloads = g_build_filename(daemon->run_dir, "workloads", NULL);
    g_autofree char *volumes = g_build_filename(daemon->run_dir, "volumes", NULL);
    return take_folder(&workloads, 0755, error) && take_folder(&volumes, 0700, error);
}

/* Volumes are named after it, so it must be a valid name. */
static char *host_name(void)
{
    char *name =
        g_strcanon(g_strdup(g_get_host_name()), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-", '-');

    if (name_is_valid(name))
        return name;
    g_free(name);
    return g_strdup("localhost");
}

static bool load_journal(Daemon *daemon, GError **error)
{
    g_autofree char *file = g_build_filename(daemon->state_dir, "journal.db", NULL);
    g_autofree char *name = host_name();
    g_autofree char *boot = NULL;

    daemon->world = world_new(daemon->run_dir, name, g_rand_new());
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, error))
        return false;
    daemon->journal = journal_open(file, error);

    g_autoptr(Batch) batch = daemon->journal != NULL ? journal_read(daemon->journal, error) : NULL;
    return batch != NULL && rows_load(daemon->world, batch, g_strchomp(boot), error);
}

static Listener *listen_on(const Daemon *daemon, const char *name, WireRole role, GError **error)
{
    g_autofree char *path = g_build_filename(daemon->run_dir, name, NULL);

    return wire_listen(path, role, error);
}

static char **list_needed_folders(const Daemon *daemon)
{
    g_autofree char *config_dir = g_path_get_dirname(daemon->config_file);
    g_autofree char *fragments = g_build_filename(config_dir, "conf.d", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, config_dir, fragments, NULL);
    g_strv_builder_addv(builder, (const char **)registry_folders(daemon->registry));
    return g_strv_builder_end(builder);
}

bool daemon_start(Daemon *daemon, const char *const *driver_dirs, GError **error)
{
    daemon->registry = registry_new(driver_dirs);
    daemon->needed_folders = list_needed_folders(daemon);
    daemon->pool = pool_new();
    daemon->timers = timers_new();
    daemon->events = event_log_new();
    engine_init(daemon);
    if (!take_folders(daemon, error) || !load_journal(daemon, error) ||
        (daemon->control = listen_on(daemon, CONTROL_SOCKET, WIRE_REP, error)) == NULL ||
        (daemon->subscribers = listen_on(daemon, EVENTS_SOCKET, WIRE_PUB, error)) == NULL ||
        (daemon->monitor = monitor_new(daemon, error)) == NULL)
        return false;
    registry_supervise(daemon->registry, daemon->run_dir, daemon->state_dir);
    event_log_add(daemon->events, "node", world_node_name(daemon->world), "started", false,
                  "berthd " PACKAGE_VERSION " has started");
    drivers_listen(daemon);
    admit_reload(daemon, request_new(NULL, json_object()));
    return true;
}

static bool has_objects(const World *world)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (g_hash_table_size(catalog_all(world->catalog, kind)) > 0)
            return true;
    }
    return false;
}

void daemon_loaded(Daemon *daemon)
{
    if (daemon->config_errors != NULL && !has_objects(daemon->world)) {
        event_log_add(daemon->events, "config", "", "refused", true,
                      "there is no earlier configuration to fall back on, so berthd stops");
        daemon->status = EXIT_USAGE;
        daemon->finished = true;
        return;
    }
    daemon->loaded = true;
    commands_serve(daemon);
    wire_serve(daemon->subscribers, NULL);
}

void daemon_rested(Daemon *daemon)
{
    if (daemon->stopping) {
        daemon->finished = daemon->finished || pool_is_idle(daemon->pool);
    } else if (daemon->once && daemon->loaded &&
               g_hash_table_size(daemon->runs) == daemon->overdue) {
        event_log_flush(daemon->events, daemon->subscribers);
        daemon->status = status_report(daemon);
        daemon_stop(daemon);
    }
}

static void lose_patience(Timer *timer)
{
    CONTAINER_OF(timer, Daemon, patience)->finished = true;
}

void daemon_stop(Daemon *daemon)
{
    if (daemon->stopping)
        return;
    daemon->stopping = true;
    daemon->patience.fire = lose_patience;
    timer_set(daemon->timers, &daemon->patience,
              g_get_monotonic_time() + PATIENCE_MS * G_TIME_SPAN_MILLISECOND);
    event_log_add(daemon->events, "node", world_node_name(daemon->world), "stopping", false,
                  "berthd is stopping; the mounts stay");
    engine_wake(daemon);
}

bool daemon_close(Daemon *daemon)
{
    event_log_flush(daemon->events, daemon->subscribers);
    waiters_drop_all(daemon);
    g_clear_pointer(&daemon->control, wire_close);
    g_clear_pointer(&daemon->subscribers, wire_close);
    g_clear_pointer(&daemon->journal, journal_close);
    /* A worker that is stuck in the kernel would keep them, and the next daemon out. */
    for (size_t i = 0; i < G_N_ELEMENTS(daemon->locks); i++) {
        if (daemon->locks[i] > 0)
            fd_clear(&daemon->locks[i]);
    }
    if (!pool_is_idle(daemon->pool))
        return false;
    registry_free(daemon->registry);
    drivers_stop_listening();
    monitor_free(daemon->monitor);
    engine_clear(daemon);
    pool_free(daemon->pool);
    timers_free(daemon->timers);
    world_free(daemon->world);
    event_log_free(daemon->events);
    json_decref(daemon->config_errors);
    g_strfreev(daemon->needed_folders);
    return true;
}
