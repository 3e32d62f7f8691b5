/* SPDX-License-Identifier: MIT */
/*
 * A call has a connection of its own, and speaks nng's framing itself: libnng cannot pass a
 * descriptor, and starting its threads takes longer than most requests do.
 */
#include "api/client.h"

#include "base/fd.h"
#include "base/load.h"
#include "base/text.h"
#include "base/units.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum { REDIAL_MS = 5, CONNECT_LIMIT_MS = 5000, LEAST_WAIT_MS = 100 };

/* Each side first sends a greeting. A message is then this header, and its body. */
typedef struct __attribute__((packed)) Header {
    guint8 type;
    uint64_t length; /* big-endian, of the number and the body */
    guint8 number[4];
} Header;

typedef struct Connection {
    const char *run_dir;
    Fd socket;
    int cancel_fd; /* or -1 */
    uint64_t deadline;
} Connection;

static void connection_close(Connection *connection)
{
    fd_clear(&connection->socket);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Connection, connection_close)

json_t *reply_failure(const char *code, const char *format, ...)
{
    json_t *reply = json_object();
    g_autofree char *message = FORMAT_ARGUMENTS(format);

    put_flag(reply, "ok", false);
    put_text(reply, "code", code);
    put_text(reply, "reason", strcmp(code, CODE_INVALID) == 0 ? CODE_INVALID : "other");
    put_json(reply, "errors", strv_to_json((const char *const[]){message, NULL}));
    return reply;
}

bool reply_has_code(const json_t *reply, const char *code)
{
    return g_strcmp0(get_text(reply, "code"), code) == 0;
}

uint64_t clock_ms(void)
{
    return (uint64_t)g_get_monotonic_time() / 1000;
}

uint64_t time_until(uint64_t deadline)
{
    uint64_t now = clock_ms();

    return deadline > now ? deadline - now : 0;
}

json_t *request_new(const char *command)
{
    json_t *request = json_object();

    put_number(request, "version", PROTOCOL_VERSION);
    put_text(request, "command", command);
    return request;
}

/* 0 if a daemon holds the lock, ENOENT if none does, or another errno. */
static int probe_lock(const char *run_dir)
{
    g_autofree char *path = g_build_filename(run_dir, DAEMON_LOCK, NULL);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0)
        return errno == ENOTDIR ? ENOENT : errno;
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return errno;
    return lock.l_type == F_UNLCK ? ENOENT : 0;
}

/* Likewise, for other users. They may not open the lock, or they could keep berthd from starting.
 */
static int probe_socket(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_auto(Fd) fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return ENAMETOOLONG;
    if (fd >= 0 &&
        (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN))
        return 0;
    return errno == ECONNREFUSED ? ENOENT : errno;
}

/* A failure reply, or NULL if a daemon runs and this user may talk to it. */
static json_t *find_obstacle(const char *run_dir)
{
    g_autofree char *path = g_build_filename(run_dir, CONTROL_SOCKET, NULL);
    int code = probe_lock(run_dir);

    if (code == EACCES)
        code = probe_socket(path);
    else if (code == 0 && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0 && errno == EACCES)
        code = EACCES;
    if (code == ENOENT)
        return reply_failure(CODE_NO_DAEMON,
                             "berthd is not running in %s; start it, or name its run folder with "
                             "--run-dir or BERTH_RUN_DIR",
                             run_dir);
    if (code == EACCES)
        return reply_failure(CODE_REFUSED, "%s: permission denied; this needs root, so try sudo",
                             run_dir);
    if (code != 0)
        return reply_failure(CODE_FAILED, "cannot look for berthd in %s: %s", run_dir,
                             g_strerror(code));
    if (strlen(path) >= sizeof((struct sockaddr_un){0}.sun_path))
        return reply_failure(CODE_INVALID, "%s is too long for a socket; use a shorter path to it",
                             path);
    return NULL;
}

/* This and the functions that use it return an errno. */
static int await(const Connection *connection, short events)
{
    struct pollfd watched[] = {{connection->socket, events, 0}, {connection->cancel_fd, POLLIN, 0}};

    do {
        int ready = poll(watched, G_N_ELEMENTS(watched),
                         (int)MIN(time_until(connection->deadline), INT32_MAX));

        if (ready > 0)
            return watched[1].revents != 0 ? ECANCELED : 0;
        if (ready < 0 && errno != EINTR)
            return errno;
    } while (time_until(connection->deadline) > 0);
    return ETIMEDOUT;
}

/* `fd` is passed with the first byte, unless it is -1. */
static ssize_t send_some(int socket, struct iovec bytes, int fd)
{
    DescriptorMessage control = {.room = {0}};
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);

    if (fd < 0 || header == NULL)
        return send(socket, bytes.iov_base, bytes.iov_len, MSG_NOSIGNAL);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

static int send_all(const Connection *connection, char *bytes, size_t length, int fd)
{
    int code = 0;

    for (size_t done = 0; code == 0 && done < length;) {
        ssize_t sent = send_some(connection->socket, (struct iovec){bytes + done, length - done},
                                 done == 0 ? fd : -1);

        if (sent >= 0)
            done += (size_t)sent;
        else
            code = errno == EAGAIN ? await(connection, POLLOUT) : errno;
    }
    return code == EPIPE ? ECONNRESET : code;
}

static int receive_all(const Connection *connection, char *bytes, size_t length)
{
    int code = 0;

    for (size_t done = 0; code == 0 && done < length;) {
        ssize_t got = recv(connection->socket, bytes + done, length - done, 0);

        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            code = ECONNRESET;
        else
            code = errno == EAGAIN ? await(connection, POLLIN) : errno;
    }
    return code;
}

/*
 * Waits for the daemon's greeting, so that no request is left in the socket of a stopped daemon, to
 * take effect after its client has given up.
 */
static int dial(Connection *connection)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char greeting[] = {0, 'S', 'P', 0, 0, 0x30, 0, 0};

    g_snprintf(address.sun_path, sizeof address.sun_path, "%s/" CONTROL_SOCKET,
               connection->run_dir);
    connection_close(connection);
    connection->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection->socket < 0 ||
        connect(connection->socket, (const struct sockaddr *)&address, sizeof address) < 0)
        return errno;

    int code = send_all(connection, greeting, sizeof greeting, -1);
    return code != 0 ? code : receive_all(connection, greeting, sizeof greeting);
}

static json_t *explain_failure(const char *run_dir, int code, uint64_t waited_ms)
{
    g_autofree char *waited = duration_format(waited_ms);

    if (code == ETIMEDOUT)
        return reply_failure(CODE_NO_DAEMON,
                             "berthd is running in %s, but did not answer in %s; it may be "
                             "stopped, stuck or still starting",
                             run_dir, waited);
    if (code == ECONNRESET)
        return reply_failure(CODE_NO_DAEMON, "berthd went away before it answered; the request "
                                             "may or may not have taken effect");
    return reply_failure(CODE_FAILED, "cannot talk to berthd in %s: %s", run_dir, g_strerror(code));
}

/* A daemon that starts, ends or has too many clients gives these. Only its lock tells which. */
static bool is_transient(int code)
{
    return code == ENOENT || code == ECONNREFUSED || code == ECONNRESET || code == EAGAIN;
}

/* A failure reply, or NULL once it is connected. */
static json_t *connect_to_daemon(Connection *connection, uint64_t timeout_ms)
{
    connection->deadline = clock_ms() + MAX(timeout_ms, LEAST_WAIT_MS);
    for (;;) {
        json_t *obstacle = find_obstacle(connection->run_dir);
        if (obstacle != NULL)
            return obstacle;

        int code = dial(connection);
        if (!is_transient(code))
            return code == 0 ? NULL : explain_failure(connection->run_dir, code, timeout_ms);
        if (time_until(connection->deadline) == 0)
            return explain_failure(connection->run_dir, ETIMEDOUT, timeout_ms);
        g_usleep(REDIAL_MS * G_TIME_SPAN_MILLISECOND);
    }
}

static int send_request(const Connection *connection, const char *text, int fd)
{
    const Header header = {1, htobe64(sizeof header.number + strlen(text)), {0x80, 0, 0, 1}};
    g_autoptr(GString) message = g_string_new_len((const char *)&header, sizeof header);

    g_string_append(message, text);
    return send_all(connection, message->str, message->len, fd);
}

/* Leaves `reply` NULL if the answer is not JSON. */
static int receive_reply(const Connection *connection, json_t **reply)
{
    Header header = {0};
    int code = receive_all(connection, (char *)&header, sizeof header);
    uint64_t length = be64toh(header.length) - sizeof header.number;

    if (code != 0 || length == 0 || length > G_MAXINT32)
        return code;

    g_autofree char *body = g_try_malloc((size_t)length);
    code = body != NULL ? receive_all(connection, body, (size_t)length) : ENOMEM;
    if (code == 0)
        *reply = load_json(body, (size_t)length, 0, NULL);
    return code;
}

static json_t *call(const char *run_dir, const json_t *request, int fd, int cancel_fd,
                    uint64_t timeout_ms)
{
    g_auto(Connection) connection = {.run_dir = run_dir, .socket = -1, .cancel_fd = cancel_fd};
    uint64_t deadline = clock_ms() + timeout_ms;
    g_autofree char *text = json_to_text(request);

    if (strlen(text) > MESSAGE_LIMIT)
        return reply_failure(CODE_INVALID, "the request is larger than the limit of %d MiB",
                             MESSAGE_LIMIT >> 20);

    g_autoptr(json_t) reply = connect_to_daemon(&connection, MIN(timeout_ms, CONNECT_LIMIT_MS));
    if (reply != NULL)
        return g_steal_pointer(&reply);
    connection.deadline = MAX(deadline, clock_ms() + LEAST_WAIT_MS);

    int code = send_request(&connection, text, fd);
    if (code == 0)
        code = receive_reply(&connection, &reply);
    if (code != 0)
        return explain_failure(run_dir, code, timeout_ms);
    if (!json_is_boolean(json_object_get(reply, "ok")))
        return reply_failure(
            CODE_FAILED, "berthd's answer makes no sense; are berthd and berthctl of one version?");
    return g_steal_pointer(&reply);
}

json_t *client_call(const char *run_dir, const json_t *request, uint64_t timeout_ms)
{
    return call(run_dir, request, -1, -1, timeout_ms);
}

json_t *client_call_with_fd(const char *run_dir, const json_t *request, int fd, uint64_t timeout_ms)
{
    return call(run_dir, request, fd, -1, timeout_ms);
}

json_t *client_call_cancellable(const char *run_dir, const json_t *request, int cancel_fd,
                                uint64_t timeout_ms)
{
    return call(run_dir, request, -1, cancel_fd, timeout_ms);
}
