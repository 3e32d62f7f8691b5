/* SPDX-License-Identifier: MIT */
/*
 * nng redials for ever, and cannot tell a daemon that is starting from none at all. So the daemon's
 * lock file is checked first, and again each time that a send times out.
 */
#include "api/client.h"

#include "base/fd.h"
#include "base/load.h"
#include "base/text.h"
#include "base/units.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <nng/protocol/reqrep0/req.h>
#include <poll.h>
#include <string.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    REDIAL_LEAST_MS = 5,
    REDIAL_MOST_MS = 100,
    LOCK_CHECK_MS = 100,
    CONNECT_LIMIT_MS = 5000,

};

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

json_t *message_to_json(nng_msg *message)
{
    json_t *value = load_json(nng_msg_body(message), nng_msg_len(message), 0, NULL);

    nng_msg_free(message);
    if (!json_is_object(value))
        replace_json(&value, NULL);
    return value;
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

int client_dial(nng_socket socket, const char *run_dir, const char *name)
{
    g_autofree char *path = g_build_filename(run_dir, name, NULL);
    g_autofree char *address = g_strconcat("ipc://", path, NULL);
    int status = nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, REDIAL_LEAST_MS);

    if (status == 0)
        status = nng_socket_set_ms(socket, NNG_OPT_RECONNMAXT, REDIAL_MOST_MS);
    if (status == 0)
        status = nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, 0);
    return status == 0 ? nng_dial(socket, address, NULL, NNG_FLAG_NONBLOCK) : status;
}

static int open_socket(Client *client)
{
    if (nng_socket_id(client->socket) > 0)
        return 0;

    int status = nng_req0_open(&client->socket);
    if (status == 0)
        status = nng_socket_set_ms(client->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
    if (status == 0)
        status = nng_socket_set_ms(client->socket, NNG_OPT_SENDTIMEO, LOCK_CHECK_MS);
    return status == 0 ? client_dial(client->socket, client->run_dir, CONTROL_SOCKET) : status;
}

void client_close(Client *client)
{
    if (nng_socket_id(client->socket) > 0)
        (void)nng_close(client->socket); /* fails only if it is closed already */
    client->socket = (nng_socket)NNG_SOCKET_INITIALIZER;
}

static json_t *explain_failure(const Client *client, int status, uint64_t waited_ms)
{
    g_autofree char *waited = duration_format(waited_ms);

    if (status == NNG_ETIMEDOUT)
        return reply_failure(CODE_NO_DAEMON,
                             "berthd is running in %s, but did not answer in %s; it may be "
                             "stopped, stuck or still starting",
                             client->run_dir, waited);
    if (status == NNG_ECONNREFUSED)
        return reply_failure(CODE_NO_DAEMON, "berthd is still starting in %s; try again",
                             client->run_dir);
    if (status == NNG_ECONNRESET)
        return reply_failure(CODE_NO_DAEMON, "berthd went away before it answered; the request "
                                             "may or may not have taken effect");
    return reply_failure(CODE_FAILED, "cannot talk to berthd in %s: %s", client->run_dir,
                         nng_strerror(status));
}

/* NULL once it is sent. A send that times out has sent nothing, so it is safe to repeat. */
static json_t *send_request(Client *client, char *text, uint64_t timeout_ms)
{
    uint64_t deadline = clock_ms() + timeout_ms;
    int status = 0;

    do {
        json_t *obstacle = find_obstacle(client->run_dir);

        if (obstacle != NULL)
            return obstacle;
        status = open_socket(client);
        if (status == 0)
            status = nng_send(client->socket, text, strlen(text), 0);
    } while (status == NNG_ETIMEDOUT && time_until(deadline) > 0);
    return status == 0 ? NULL : explain_failure(client, status, timeout_ms);
}

/* Takes over `reply`, which may be NULL. */
static json_t *check_reply(json_t *reply)
{
    if (!json_is_boolean(json_object_get(reply, "ok")))
        replace_json(
            &reply, reply_failure(
                        CODE_FAILED,
                        "berthd's answer makes no sense; are berthd and berthctl of one version?"));
    return reply;
}

static json_t *receive_reply(Client *client, uint64_t deadline, uint64_t timeout_ms)
{
    uint64_t left = MAX(time_until(deadline), LOCK_CHECK_MS);
    nng_msg *message = NULL;
    int status = nng_socket_set_ms(client->socket, NNG_OPT_RECVTIMEO,
                                   left < INT32_MAX ? (nng_duration)left : NNG_DURATION_INFINITE);

    if (status == 0)
        status = nng_recvmsg(client->socket, &message, 0);
    if (status != 0)
        return explain_failure(client, status, timeout_ms);

    return check_reply(message_to_json(message));
}

json_t *client_call(Client *client, const json_t *request, uint64_t timeout_ms)
{
    uint64_t deadline = clock_ms() + timeout_ms;
    g_autofree char *text = json_to_text(request);

    if (strlen(text) > MESSAGE_LIMIT)
        return reply_failure(CODE_INVALID, "the request is larger than the limit of %d MiB",
                             MESSAGE_LIMIT >> 20);

    json_t *reply = send_request(client, text, MIN(timeout_ms, CONNECT_LIMIT_MS));
    if (reply == NULL)
        reply = receive_reply(client, deadline, timeout_ms);
    if (reply_has_code(reply, CODE_NO_DAEMON))
        client_close(client);
    return reply;
}

/*
 * libnng cannot pass a descriptor, so the rest of this file speaks its framing. Each side first
 * sends a greeting; a message is then a 1, its length, the request's number and the body.
 */
typedef struct __attribute__((packed)) Opening {
    guint8 greeting[8], type;
    uint64_t length;
    guint8 number[4];
} Opening;

/* These two return nng's status. */
static int send_with_fd(int socket, const char *run_dir, char *text, int fd)
{
    const struct timeval patience = {.tv_sec = CONNECT_LIMIT_MS / 1000};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    Opening opening = {{0, 'S', 'P', 0, 0, 0x30, 0, 0},
                       1,
                       htobe64(sizeof opening.number + strlen(text)),
                       {0x80, 0, 0, 1}};
    struct iovec parts[] = {{&opening, sizeof opening}, {text, strlen(text)}};
    DescriptorMessage control = {.room = {0}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = G_N_ELEMENTS(parts),
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);

    if (header == NULL)
        return NNG_EINTERNAL;
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (fd < 0)
        message.msg_controllen = 0;
    g_snprintf(address.sun_path, sizeof address.sun_path, "%s/" CONTROL_SOCKET, run_dir);
    if (socket < 0 || setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        connect(socket, (const struct sockaddr *)&address, sizeof address) < 0 ||
        TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0)
        return errno == ENOENT || errno == ECONNREFUSED ? NNG_ECONNREFUSED : NNG_ESYSERR + errno;
    return 0;
}

static int receive_exactly(int socket, int cancel_fd, char *bytes, size_t length, uint64_t deadline)
{
    for (size_t have = 0; have < length;) {
        struct pollfd watched[] = {{socket, POLLIN, 0}, {cancel_fd, POLLIN, 0}};
        int ready = poll(watched, G_N_ELEMENTS(watched), (int)MIN(time_until(deadline), INT32_MAX));

        if (ready > 0 && watched[1].revents != 0)
            return NNG_ECANCELED;

        ssize_t got = ready > 0 ? recv(socket, bytes + have, length - have, 0) : -1;

        if (got > 0)
            have += (size_t)got;
        else if (ready == 0 && time_until(deadline) == 0)
            return NNG_ETIMEDOUT;
        else if (got == 0 || (ready != 0 && errno != EINTR))
            return NNG_ECONNRESET;
    }
    return 0;
}

static json_t *call_framed(const Client *client, const json_t *request, int fd, int cancel_fd,
                           uint64_t timeout_ms)
{
    uint64_t deadline = clock_ms() + timeout_ms;
    json_t *obstacle = find_obstacle(client->run_dir);
    Opening opening = {0};

    if (obstacle != NULL)
        return obstacle;
    g_autofree char *text = json_to_text(request);
    g_auto(Fd) connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int status = send_with_fd(connection, client->run_dir, text, fd);
    if (status == 0)
        status = receive_exactly(connection, cancel_fd, (char *)&opening, sizeof opening, deadline);
    if (status != 0)
        return explain_failure(client, status, timeout_ms);

    size_t length = (size_t)MIN(be64toh(opening.length) - sizeof opening.number, MESSAGE_LIMIT);
    g_autofree char *body = g_malloc(length);
    status = receive_exactly(connection, cancel_fd, body, length, deadline);
    return status == 0 ? check_reply(load_json(body, length, 0, NULL))
                       : explain_failure(client, status, timeout_ms);
}

json_t *client_call_with_fd(const Client *client, const json_t *request, int fd,
                            uint64_t timeout_ms)
{
    return call_framed(client, request, fd, -1, timeout_ms);
}

json_t *client_call_once(const Client *client, const json_t *request, int cancel_fd,
                         uint64_t timeout_ms)
{
    return call_framed(client, request, -1, cancel_fd, timeout_ms);
}
