/* SPDX-License-Identifier: MIT */
/* berth-csi: its command line and signals. */
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "front/csi/arguments.h"
#include "front/csi/endpoint.h"
#include "grpc/registration.pb-c.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#define DEFAULT_NAME "csi.berth"

/* CSI's limits. The first is also that of a label's value in Kubernetes. */
enum { LABEL_LIMIT = 63, NODE_ID_LIMIT = 256 };

static const GrpcService services[] = {
    {&csi__v1__identity__descriptor, identity_methods},
    {&csi__v1__controller__descriptor, controller_methods},
    {&csi__v1__node__descriptor, node_methods},
    {&pluginregistration__registration__descriptor, registration_methods},
    {0},
};

/* The command line. */
static struct {
    char *endpoint, *name, *node_id, *run_dir;
    gboolean node_expansion_only, version;
} options;

static bool parse_options(int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"endpoint", 0, 0, G_OPTION_ARG_FILENAME, &options.endpoint,
         "The socket to serve ($CSI_ENDPOINT, or csi.sock in the run folder)", "unix://PATH"},
        {"name", 0, 0, G_OPTION_ARG_FILENAME, &options.name, "The plugin's name (" DEFAULT_NAME ")",
         "NAME"},
        {"node-id", 0, 0, G_OPTION_ARG_FILENAME, &options.node_id,
         "This node's name (the host name)", "NAME"},
        {"run-dir", 0, 0, G_OPTION_ARG_FILENAME, &options.run_dir,
         "berthd's run folder ($BERTH_RUN_DIR, or " DEFAULT_RUN_DIR ")", "DIR"},
        {"node-expansion-only", 0, 0, G_OPTION_ARG_NONE, &options.node_expansion_only,
         "Have kubelet grow volumes, and not a central resizer", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options.version, "Print the version", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);

    g_set_prgname("berth-csi");
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_summary(
        context,
        "Offers this node's Berth to Kubernetes and other orchestrators, as a CSI plugin.\n"
        "It stays in the foreground and keeps no state; stopping unmounts nothing.");
    g_option_context_set_description(context,
                                     "Example:\n  berth-csi --endpoint "
                                     "unix:///var/lib/kubelet/plugins_registry/csi.berth.sock\n");
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    return argc <= 1 || error_set(error, REASON_INVALID, "unexpected argument \"%s\"", argv[1]);
}

/* An empty variable counts as unset. */
static const char *setting(const char *option, const char *variable, const char *fallback)
{
    const char *inherited = variable != NULL ? g_getenv(variable) : NULL;

    if (option != NULL)
        return option;
    return inherited != NULL && inherited[0] != '\0' ? inherited : fallback;
}

static bool check_names(const Plugin *plugin, GError **error)
{
    const char *name = plugin->name;
    size_t length = strlen(name);

    if (!g_ascii_isalpha(name[0]) || !g_ascii_isalpha(name[length - 1]) || length > LABEL_LIMIT ||
        strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-") != length)
        return error_set(error, REASON_INVALID,
                         "--name takes up to %d letters, digits, dots and dashes, with a letter at "
                         "each end",
                         LABEL_LIMIT);
    if (plugin->node_id[0] == '\0' || strlen(plugin->node_id) > NODE_ID_LIMIT ||
        !g_utf8_validate(plugin->node_id, -1, NULL))
        return error_set(error, REASON_INVALID, "--node-id takes from 1 to %d bytes of UTF-8",
                         NODE_ID_LIMIT);
    return true;
}

/* Gives a descriptor that is readable after SIGTERM or SIGINT. Call it before any thread starts. */
static int prepare_process(void)
{
    struct rlimit files;
    sigset_t signals;

    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return -1;
    files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 65536));
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || sigemptyset(&signals) < 0 ||
        sigaddset(&signals, SIGTERM) < 0 || sigaddset(&signals, SIGINT) < 0 ||
        sigprocmask(SIG_BLOCK, &signals, NULL) < 0)
        return -1;
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* berthd logs what is done. No request is logged, as it may hold secrets. */
static void log_failure(const char *method, const GrpcStatus *status)
{
    if (status->code != GRPC_OK)
        g_printerr("berth-csi: %s: %s: %s\n", method, grpc_code_name(status->code),
                   status->message);
}

static bool serve(Plugin *plugin, const char *path, GError **error)
{
    const GrpcServer server = {.services = services, .context = plugin, .on_handled = log_failure};
    g_autofree char *domain = g_ascii_strdown(plugin->name, -1);
    g_autofree char *key = g_strconcat(domain, "/node", NULL);
    g_autofree char *value = usable_name(plugin->node_id, LABEL_LIMIT);
    g_autofree char *shown = text_printable(path);
    g_auto(Fd) listener = endpoint_listen(path, error);

    if (listener < 0)
        return false;
    plugin->topology_key = key;
    plugin->topology_value = value;
    g_printerr("berth-csi: serving %s on %s\n", plugin->name, shown);

    int code = grpc_serve(&server, listener, plugin->stop_fd);
    if (unlink(path) < 0 && errno != ENOENT && code == 0)
        return error_set_errno(error, errno, "cannot remove %s", path);
    return code == 0 || error_set_errno(error, code, "cannot serve %s", path);
}

static ExitStatus report(const GError *error, ExitStatus status)
{
    g_autofree char *message = text_printable(error->message);

    g_printerr("berth-csi: %s%s\n", message, status == EXIT_USAGE ? "; see berth-csi --help" : "");
    return status;
}

static ExitStatus run(int stop_fd)
{
    Plugin plugin = {
        .name = setting(options.name, NULL, DEFAULT_NAME),
        .node_id = setting(options.node_id, NULL, g_get_host_name()),
        .controller_expands = !options.node_expansion_only,
        .run_dir = setting(options.run_dir, "BERTH_RUN_DIR", DEFAULT_RUN_DIR),
        .stop_fd = stop_fd,
    };
    g_autofree char *usual = g_strconcat("unix://", plugin.run_dir, "/csi.sock", NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *path = endpoint_path(setting(options.endpoint, "CSI_ENDPOINT", usual), &error);

    if (path == NULL || !check_names(&plugin, &error))
        return report(error, EXIT_USAGE);
    return serve(&plugin, path, &error) ? EXIT_DONE : report(error, EXIT_FAILED);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (!parse_options(argc, argv, &error))
        return (int)report(error, EXIT_USAGE);
    if (options.version)
        return puts("berth-csi " PACKAGE_VERSION) < 0 ? EXIT_FAILED : EXIT_DONE;

    g_auto(Fd) stop_fd = prepare_process();
    if (stop_fd < 0) {
        perror("berth-csi: cannot set the process up");
        return EXIT_FAILED;
    }
    /* Jansson would otherwise seed its tables in whichever threads come first. */
    json_object_seed(0);
    log_start();

    ExitStatus status = run(stop_fd);
    log_flush();
    return (int)status;
}
