/* SPDX-License-Identifier: MIT */
/* Starting and stopping the daemon, and loading its journal. */
#include "daemon/daemon.h"

#include "base/text.h"
#include "cluster/cluster.h"
#include "daemon/admit.h"
#include "daemon/attempts.h"
#include "daemon/commands.h"
#include "daemon/drivers.h"
#include "daemon/engine.h"
#include "daemon/folders.h"
#include "daemon/holders.h"
#include "daemon/monitor.h"
#include "daemon/recover.h"
#include "daemon/services.h"
#include "daemon/status.h"
#include "daemon/waiters.h"
#include "exec/reservation.h"
#include "store/files.h"
#include "store/reinstate.h"
#include "store/reserve.h"

enum { STOP_GRACE_MS = 2000, JOURNAL_READINGS = 2 };

/* Provisioned volumes are named after the host, so its name is made a valid object name. */
static char *host_name(void)
{
    char *name =
        g_strcanon(g_strdup(g_get_host_name()), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-", '-');

    if (name_is_valid(name))
        return name;
    g_free(name);
    return g_strdup("localhost");
}

/* SQLite needs free space even to read, so on a full disk the reserve is released to make some. */
static Journal *open_journal(const char *state_dir, GError **error)
{
    for (unsigned attempt = 0;; attempt++) {
        g_autoptr(GError) failure = NULL;
        Journal *journal = store_open(state_dir, &failure);

        if (journal != NULL)
            return journal;
        if (error_reason(failure) != REASON_NO_SPACE || !reserve_release(state_dir, attempt)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
}

static Batch *read_rows(Daemon *daemon, GError **error)
{
    g_autoptr(Batch) batch = journal_read(daemon->journal, error);
    g_autofree char *note = NULL;
    g_autoptr(Batch) correction =
        batch != NULL ? reinstate_journal(daemon->state_dir, batch, &note) : NULL;

    if (correction != NULL && !journal_write(daemon->journal, correction, error))
        return NULL;
    if (note != NULL)
        event_log_add(daemon->events, "journal", "", "warning", true, "%s", note);
    return correction != NULL ? journal_read(daemon->journal, error) : g_steal_pointer(&batch);
}

static bool read_journal(Daemon *daemon, const char *boot, GError **error)
{
    g_autofree char *name = host_name();

    world_free(daemon->world);
    daemon->world = world_new(daemon->run_dir, name, g_rand_new());
    daemon->journal = open_journal(daemon->state_dir, error);

    g_autoptr(Batch) batch = daemon->journal != NULL ? read_rows(daemon, error) : NULL;
    if (batch == NULL || !rows_load(daemon->world, batch, boot, error)) {
        g_clear_pointer(&daemon->journal, journal_close);
        return false;
    }
    journal_reserve(daemon->journal);
    return true;
}

/* SQLite reports a read that failed as damage, so damage counts only if it is found again. */
static bool load_journal(Daemon *daemon, GError **error)
{
    g_autofree char *boot = NULL;
    g_autoptr(GError) failure = NULL;

    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, error))
        return false;
    g_strchomp(boot);
    for (unsigned reading = 0; reading < JOURNAL_READINGS; reading++) {
        g_clear_error(&failure);
        if (read_journal(daemon, boot, &failure))
            return true;
        if (error_reason(failure) != REASON_INVALID) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
    if (recover_salvage(daemon, failure->message, error))
        return read_journal(daemon, boot, error);
    g_prefix_error(error, "%s; it is left as it is: ", failure->message);
    return false;
}

static Listener *listen_on(const Daemon *daemon, const char *name, WireRole role, GError **error)
{
    g_autofree char *path = g_build_filename(daemon->run_dir, name, NULL);

    return wire_listen(path, role, error);
}

static char **list_needed_folders(const Daemon *daemon)
{
    char *config_dir = g_path_get_dirname(daemon->config_file);
    GPtrArray *folders = g_ptr_array_new();

    g_ptr_array_add(folders, config_dir);
    g_ptr_array_add(folders, g_build_filename(config_dir, "conf.d", NULL));
    for (const char *const *folder = registry_folders(daemon->registry); *folder != NULL; folder++)
        g_ptr_array_add(folders, g_strdup(*folder));
    return text_vector(folders);
}

bool daemon_start(Daemon *daemon, const char *const *driver_dirs, GError **error)
{
    daemon->registry = registry_new(driver_dirs);
    daemon->needed_folders = list_needed_folders(daemon);
    daemon->pool = pool_new();
    daemon->timers = timers_new();
    daemon->events = event_log_new();
    engine_init(daemon);
    if ((daemon->folders = folders_acquire(daemon, error)) == NULL)
        return false;
    registry_supervise(daemon->registry, daemon->run_dir, daemon->state_dir);
    drivers_listen(daemon);
    /* Workers read the configuration and the mount table while this thread reads the journal. */
    admit_reload(daemon, request_new(NULL, json_object()));
    if ((daemon->monitor = monitor_new(daemon, error)) == NULL || !load_journal(daemon, error) ||
        (daemon->control = listen_on(daemon, CONTROL_SOCKET, WIRE_REP, error)) == NULL ||
        (daemon->subscribers = listen_on(daemon, EVENTS_SOCKET, WIRE_PUB, error)) == NULL)
        return false;
    event_log_add(daemon->events, "node", world_node_name(daemon->world), "started", false,
                  "berthd " PACKAGE_VERSION " has started");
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
    g_autofree char *notice = recover_notice(daemon);

    if (notice != NULL) {
        event_log_add(daemon->events, "journal", "", "damaged", true, "%s", notice);
    } else if (daemon->config_errors != NULL && !has_objects(daemon->world)) {
        event_log_add(daemon->events, "config", "", "refused", true,
                      "there is no earlier configuration to fall back on, so berthd stops");
        daemon->status = EXIT_USAGE;
        daemon->finished = true;
        return;
    }
    reservations_load(daemon->world);
    daemon->loaded = true;
    commands_serve(daemon);
    holders_drop_uncounted(daemon);
    if (daemon->config_errors != NULL)
        services_configure(daemon, NULL); /* as last accepted */
    wire_serve(daemon->subscribers, NULL);
}

void daemon_on_idle(Daemon *daemon)
{
    if (daemon->stopping) {
        daemon->finished = daemon->finished || pool_is_idle(daemon->pool);
    } else if (daemon->once && daemon->loaded && daemon->refreshing == 0 &&
               !cluster_is_busy(daemon) && g_hash_table_size(daemon->runs) == daemon->overdue) {
        event_log_flush(daemon->events, daemon->subscribers);
        daemon->status = status_report(daemon);
        daemon_stop(daemon);
    }
}

static void on_stop_timeout(Timer *timer)
{
    CONTAINER_OF(timer, Daemon, stop_timer)->finished = true;
}

void daemon_stop(Daemon *daemon)
{
    if (daemon->stopping)
        return;
    daemon->stopping = true;
    daemon->stop_timer.fire = on_stop_timeout;
    timer_set(daemon->timers, &daemon->stop_timer,
              g_get_monotonic_time() + STOP_GRACE_MS * G_TIME_SPAN_MILLISECOND);
    event_log_add(daemon->events, "node", world_node_name(daemon->world), "stopping", false,
                  "berthd is stopping; the mounts stay");
    engine_wake(daemon);
}

bool daemon_close(Daemon *daemon)
{
    event_log_flush(daemon->events, daemon->subscribers);
    cluster_stop(daemon);
    waiters_drop_all(daemon);
    attempts_drop_all(daemon);
    services_stop(daemon);
    g_clear_pointer(&daemon->control, wire_close);
    g_clear_pointer(&daemon->subscribers, wire_close);
    g_clear_pointer(&daemon->journal, journal_close);
    g_clear_pointer(&daemon->folders, folders_release);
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
