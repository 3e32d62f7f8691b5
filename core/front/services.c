/* SPDX-License-Identifier: MIT */
#include "front/services.h"

#ifdef HAVE_MICROHTTPD

#include "base/fd.h"
#include "front/http.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

/* One listener: what it serves, and then its state. */
typedef struct Service {
    const char *group, *key; /* where the configuration has its address */
    int (*listen)(struct Service *service, GError **error);
    const HttpService *http;

    char *address; /* NULL while it is off */
    HttpServer *server;
    char *error;
    struct stat file; /* of a unix socket */
} Service;

/* Removes a socket that nobody listens on, which a crash left. Returns 0 or an errno. */
static int remove_stale(const struct sockaddr_un *address)
{
    g_auto(Fd) probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat old;

    if (lstat(address->sun_path, &old) < 0)
        return errno == ENOENT ? 0 : errno;
    if (!S_ISSOCK(old.st_mode))
        return EEXIST;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ||
        errno != ECONNREFUSED)
        return EADDRINUSE;
    return unlink(address->sun_path) == 0 ? 0 : errno;
}

static int listen_on_path(Service *service, GError **error)
{
    const char *path = service->address;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);

    int code = fd < 0 || g_mkdir_with_parents(folder, 0755) < 0 ? errno : remove_stale(&address);
    if (code == 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        lstat(path, &service->file) == 0 && chmod(path, 0600) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd_steal(&fd);
    error_set_errno(error, code != 0 ? code : errno, "cannot listen on %s", path);
    return -1;
}

/* IP_FREEBIND, since at boot the address may not be up yet. */
static int bind_port(const struct addrinfo *address)
{
    static const int on = 1;
    g_auto(Fd) fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof on) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_steal(&fd);
}

static int listen_on_port(Service *service, GError **error)
{
    const char *text = service->address;
    const char *colon = strrchr(text, ':');
    size_t bracket = text[0] == '[' ? 1 : 0;
    g_autofree char *host = g_strndup(text + bracket, (size_t)(colon - text) - 2 * bracket);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    struct addrinfo *address = NULL;

    if (getaddrinfo(host, colon + 1, &hints, &address) != 0) {
        error_set(error, REASON_INVALID, "cannot listen on %s: %s is not an IP address", text,
                  host);
        return -1;
    }

    int fd = bind_port(address);
    if (fd < 0)
        error_set_errno(error, errno, "cannot listen on %s", text);
    freeaddrinfo(address);
    return fd;
}

static Service services[] = {
    {"docker", "socket", listen_on_path, .http = &docker_plugin},
    {"metrics", "listen", listen_on_port, .http = &metrics_endpoint},
};

static void stop(Service *service)
{
    struct stat now;

    http_stop(service->server);
    if (service->file.st_ino != 0 && lstat(service->address, &now) == 0 &&
        now.st_dev == service->file.st_dev && now.st_ino == service->file.st_ino)
        (void)unlink(service->address); /* the next start replaces a socket that is left */
    g_free(service->address);
    g_free(service->error);
    *service = (Service){service->group, service->key, service->listen, .http = service->http};
}

static void start(Server *server, Service *service)
{
    g_autoptr(GError) error = NULL;
    int fd = service->listen(service, &error);

    service->server = fd >= 0 ? http_start(server, fd, service->http, &error) : NULL;
    if (service->server == NULL)
        service->error = g_strconcat(error->message, "; a reload tries again", NULL);
}

static bool socket_is_lost(const Service *service)
{
    struct stat now;

    return service->file.st_ino != 0 && lstat(service->address, &now) < 0;
}

void services_configure(Server *server, Request *request)
{

    for (size_t i = 0; i < G_N_ELEMENTS(services); i++) {
        Service *service = &services[i];
        const char *address = server_service_setting(server, service->group, service->key);

        if (g_strcmp0(address, service->address) == 0 && service->error == NULL &&
            !socket_is_lost(service))
            continue;
        stop(service);
        service->address = g_strdup(address);
        if (address != NULL)
            start(server, service);
        server_note_service(server, service->group, address, service->error);
        if (service->error != NULL && request != NULL)
            request_warn(request, json_sprintf("%s: %s", service->group, service->error));
    }
}

void services_stop(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++)
        stop(&services[i]);
}

#else /* Such a build refuses both groups, so there is never anything to serve. */

void services_configure(Server *server G_GNUC_UNUSED, Request *request G_GNUC_UNUSED)
{
}

void services_stop(void)
{
}

#endif
