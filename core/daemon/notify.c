/* SPDX-License-Identifier: MIT */
#include "daemon/notify.h"

#ifdef HAVE_SYSTEMD

#include "base/library.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#define FUNCTIONS(X) X(sd_notify) X(sd_watchdog_enabled)
LIBRARY(systemd, FUNCTIONS);

static const char *const messages[] = {
    [SERVER_STARTING] = "STATUS=Starting",
    [SERVER_READY] = "READY=1\nSTATUS=Running",
    [SERVER_REFUSED] =
        "READY=1\nSTATUS=Running on the last accepted configuration; see berthctl status",
    [SERVER_RELOADING] = "RELOADING=1\nSTATUS=Reading the configuration",
    [SERVER_STOPPING] = "STOPPING=1\nSTATUS=Stopping; the mounts stay",
};

static ServerState reported;

static void send_message(const char *message)
{
    int result = systemd.sd_notify(false, message);

    if (result < 0)
        g_printerr("berthd: cannot notify the service manager: %s\n", g_strerror(-result));
}

/* Runs on the main loop, so that a stuck loop trips the watchdog. */
static gboolean feed_watchdog(gpointer data G_GNUC_UNUSED)
{
    send_message("WATCHDOG=1");
    return G_SOURCE_CONTINUE;
}

bool notify_start(GError **error)
{
    uint64_t limit_us = 0;

    if (g_getenv("NOTIFY_SOCKET") == NULL)
        return true;
    if (!LIBRARY_LOAD(systemd, "libsystemd.so.0", error))
        return false;

    int watched = systemd.sd_watchdog_enabled(true, &limit_us);
    if (watched < 0)
        return error_set_errno(error, -watched, "cannot use WATCHDOG_USEC and WATCHDOG_PID");
    if (watched > 0)
        g_timeout_add_full(G_PRIORITY_HIGH, (guint)CLAMP(limit_us / 3000, 1, G_MAXINT),
                           feed_watchdog, NULL, NULL);
    return true;
}

void notify_update(const Server *server)
{
    if (systemd.sd_notify == NULL || server_state(server) == reported)
        return;
    reported = server_state(server);

    /* systemd tells one reload from the next by its time. */
    g_autofree char *message =
        g_strdup_printf("%s\nMONOTONIC_USEC=%" PRId64, messages[reported], g_get_monotonic_time());
    send_message(message);
}

#else

bool notify_start(GError **error G_GNUC_UNUSED)
{
    return true;
}

void notify_update(const Server *server G_GNUC_UNUSED)
{
}

#endif
