/* SPDX-License-Identifier: MIT */
/* berthd: its command line and signals. */
#include "base/log.h"
#include "base/text.h"
#include "daemon/daemon.h"
#include "daemon/notify.h"
#include "mount/smb.h"
#include "plugin/child.h"

#include <glib-unix.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The command line. */
static struct {
    char *config, *state_dir, *run_dir;
    char **driver_dirs;
    gboolean once, version;
} options;

static bool parse_options(int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &options.config,
         "The main configuration file (" DEFAULT_CONFIG ")", "FILE"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &options.state_dir,
         "The journal and the default pools (" DEFAULT_STATE_DIR ")", "DIR"},
        {"run-dir", 0, 0, G_OPTION_ARG_FILENAME, &options.run_dir,
         "The sockets and the default mounts (" DEFAULT_RUN_DIR ")", "DIR"},
        {"driver-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.driver_dirs,
         "Load drivers only from here; may be repeated", "DIR"},
        {"once", 0, 0, G_OPTION_ARG_NONE, &options.once, "Converge, report and exit", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options.version, "Print the version", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);

    g_set_prgname("berthd");
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_summary(
        context,
        "Keeps this machine's volumes as its configuration says. It stays in the\n"
        "foreground and logs to standard error. SIGHUP reloads; stopping unmounts nothing.");
    g_option_context_set_description(context, "Examples:\n"
                                              "  berthd\n"
                                              "  berthd --config ./berth.conf --once\n");
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    return argc <= 1 || error_set(error, REASON_INVALID, "unexpected argument \"%s\"", argv[1]);
}

static gboolean on_stop(gpointer data)
{
    daemon_stop(data);
    return G_SOURCE_CONTINUE;
}

static gboolean on_hang_up(gpointer data)
{
    server_reload(((const Daemon *)data)->server);
    return G_SOURCE_CONTINUE;
}

enum { HEAP_STEP = 256 << 10, HEAPS = 8 };

/*
 * Use few arenas. Each keeps one step of free memory that malloc_trim does not give back, so larger
 * steps, though faster, would stay resident. A failed mallopt costs only speed or memory.
 */
static void tune_malloc(void)
{
#ifdef __GLIBC__
    (void)mallopt(M_TOP_PAD, HEAP_STEP);
    (void)mallopt(M_MXFAST, 0);
    (void)mallopt(M_ARENA_MAX, HEAPS);
#endif
}

/* Sets the umask, signals and descriptor limit, which child processes inherit too. */
static bool prepare_process(void)
{
    struct rlimit files;

    umask(022);
    tune_malloc();
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return false;
    files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 65536));
    return setrlimit(RLIMIT_NOFILE, &files) == 0;
}

static char *absolute(const char *given, const char *fallback)
{
    return g_canonicalize_filename(given != NULL ? given : fallback, NULL);
}

static void print_error(const GError *error, const char *advice)
{
    g_autofree char *message = text_printable(error->message);

    g_printerr("berthd: %s%s\n", message, advice);
    log_flush();
}

static ExitStatus run(void)
{
    g_autofree char *config_file = absolute(options.config, DEFAULT_CONFIG);
    g_autoptr(GError) error = NULL;
    Daemon daemon = {.setup = {.config_file = config_file,
                               .state_dir = absolute(options.state_dir, DEFAULT_STATE_DIR),
                               .run_dir = absolute(options.run_dir, DEFAULT_RUN_DIR),
                               .once = options.once}};

    smb_expect(false); /* until the mount table, or a network volume's step, says otherwise */
    g_unix_signal_add(SIGTERM, on_stop, &daemon);
    g_unix_signal_add(SIGINT, on_stop, &daemon);
    g_unix_signal_add(SIGHUP, on_hang_up, &daemon);
    if (daemon_start(&daemon, (const char *const *)options.driver_dirs, &error)) {
        while (!daemon.finished) {
            g_main_context_iteration(NULL, true);
            notify_update(daemon.server);
        }
    } else {
        print_error(error, "");
        daemon.status = EXIT_FAILED;
    }

    bool closed = daemon_close(&daemon);
    log_flush();
    if (!closed)
        _exit((int)daemon.status);
    g_free(daemon.setup.state_dir);
    g_free(daemon.setup.run_dir);
    return daemon.status;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    log_start();
    driver_child_main(argc, argv);
    if (!parse_options(argc, argv, &error)) {
        print_error(error, "; see berthd --help");
        return EXIT_USAGE;
    }
    if (options.version)
        return puts("berthd " PACKAGE_VERSION) < 0 ? EXIT_FAILED : EXIT_DONE;
    if (!prepare_process()) {
        perror("berthd: cannot set the process up");
        return EXIT_FAILED;
    }
    if (!notify_start(&error)) {
        print_error(error, "");
        return EXIT_FAILED;
    }
    return (int)run();
}
