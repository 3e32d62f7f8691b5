/* SPDX-License-Identifier: MIT */
/* Makes the socket, in place of one that a killed berth-csi has left. */
#include "front/csi/endpoint.h"

#include "base/fd.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

char *endpoint_path(const char *endpoint, GError **error)
{
    const char *path = NULL;

    if (g_str_has_prefix(endpoint, "unix://"))
        path = endpoint + strlen("unix://");
    else if (g_str_has_prefix(endpoint, "unix:"))
        path = endpoint + strlen("unix:");
    else if (endpoint[0] == '/')
        path = endpoint;

    if (path == NULL || path[0] == '\0')
        error_set(error, REASON_INVALID, "the endpoint must be unix://PATH, not \"%s\"", endpoint);
    else if (strlen(path) >= sizeof((struct sockaddr_un){0}.sun_path))
        error_set(error, REASON_INVALID, "%s is too long for a socket; use a shorter path", path);
    else
        return g_strdup(path);
    return NULL;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool remove_stale(const struct sockaddr_un *address, GError **error)
{
    const char *path = address->sun_path;
    g_auto(Fd) probe = new_socket();
    struct stat found;

    if (lstat(path, &found) < 0)
        return errno == ENOENT || error_set_errno(error, errno, "cannot examine %s", path);
    if (!S_ISSOCK(found.st_mode))
        return error_set(error, REASON_EXISTS, "%s exists, and is not a socket", path);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return error_set(error, REASON_IN_USE, "another program is listening on %s", path);
    return (errno == ECONNREFUSED && unlink(path) == 0) ||
           error_set_errno(error, errno, "cannot replace %s", path);
}

int endpoint_listen(const char *path, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) listener = new_socket();

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (g_mkdir_with_parents(folder, 0755) < 0) {
        error_set_errno(error, errno, "cannot make %s", folder);
        return -1;
    }
    if (!remove_stale(&address, error))
        return -1;
    /* A socket's file takes the mode that the socket has, so it is never open to others. */
    if (listener < 0 || fchmod(listener, 0600) < 0 ||
        bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0) {
        error_set_errno(error, errno, "cannot listen on %s", path);
        return -1;
    }
    return fd_steal(&listener);
}
