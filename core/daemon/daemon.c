/* SPDX-License-Identifier: MIT */
#include "daemon/daemon.h"

#include "base/text.h"
#include "config/accounts.h"
#include "daemon/folders.h"
#include "front/services.h"

enum { STOP_GRACE_MS = 2000 };

static char **list_needed_folders(const EngineSetup *setup)
{
    char *config_dir = g_path_get_dirname(setup->config_file);
    GPtrArray *folders = g_ptr_array_new();

    g_ptr_array_add(folders, config_dir);
    g_ptr_array_add(folders, g_build_filename(config_dir, "conf.d", NULL));
    for (const char *const *folder = registry_folders(setup->registry); *folder != NULL; folder++)
        g_ptr_array_add(folders, g_strdup(*folder));
    return text_vector(folders);
}

static void on_configured(ServerHooks *hooks, Request *request)
{
    const Daemon *daemon = CONTAINER_OF(hooks, Daemon, hooks);

    if (!daemon->setup.once && server_state(daemon->server) != SERVER_STOPPING)
        services_configure(daemon->server, request);
}

static void on_finished(ServerHooks *hooks, ExitStatus status, bool at_once)
{
    Daemon *daemon = CONTAINER_OF(hooks, Daemon, hooks);

    if (status != EXIT_DONE)
        daemon->status = status;
    if (at_once)
        daemon->finished = true;
    else
        daemon_stop(daemon);
}

bool daemon_start(Daemon *daemon, const char *const *driver_dirs, GError **error)
{
    EngineSetup *setup = &daemon->setup;

    setup->registry = registry_new(driver_dirs);
    setup->needed_folders = list_needed_folders(setup);
    setup->pool = pool_new();
    daemon->hooks = (ServerHooks){on_configured, on_finished};
    daemon->server = server_new(setup, &daemon->hooks);
    if (!folders_acquire(daemon, error))
        return false;
    registry_supervise(setup->registry, setup->run_dir, setup->state_dir);
    accounts_keep_in(setup->state_dir);
    return server_start(daemon->server, error);
}

static void on_stop_timeout(Timer *timer)
{
    CONTAINER_OF(timer, Daemon, stop_timer)->finished = true;
}

void daemon_stop(Daemon *daemon)
{
    if (server_state(daemon->server) == SERVER_STOPPING)
        return;
    daemon->stop_timer.fire = on_stop_timeout;
    timer_set(&daemon->stop_timer, clock_now() + STOP_GRACE_MS * G_TIME_SPAN_MILLISECOND);
    server_stop(daemon->server);
}

bool daemon_close(Daemon *daemon)
{
    timer_cancel(&daemon->stop_timer);
    server_close(daemon->server);
    services_stop();
    folders_release();
    if (!pool_is_idle(daemon->setup.pool))
        return false;
    registry_free(daemon->setup.registry);
    server_free(daemon->server);
    pool_free(daemon->setup.pool);
    g_strfreev(daemon->setup.needed_folders);
    return true;
}
