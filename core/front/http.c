/* SPDX-License-Identifier: MIT */
/*
 * libmicrohttpd is driven through its epoll descriptor. A connection is suspended from the end of
 * its request to the reply; the library then ignores it, so a hang-up is watched for here.
 */
#include "front/http.h"

#include "base/fd.h"
#include "base/library.h"
#include "base/timer.h"

#include <glib-unix.h>
#include <microhttpd.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_run) X(MHD_get_timeout) X(MHD_get_daemon_info) \
    X(MHD_get_connection_info) X(MHD_suspend_connection) X(MHD_resume_connection) \
    X(MHD_create_response_from_buffer) X(MHD_add_response_header) X(MHD_queue_response) \
    X(MHD_destroy_response)
/* clang-format on */
LIBRARY(library, FUNCTIONS);

enum { BODY_LIMIT = 64 << 10 };

struct HttpServer {
    Server *api;
    const HttpService *service;
    struct MHD_Daemon *daemon;
    guint source;
    Timer timer;
    bool again;       /* MHD_run must be called again */
    GQueue suspended; /* of HttpCall */
};

/* Reference-counted: the connection has one reference, and the service one until it replies. */
typedef struct HttpCall {
    Exchange exchange;
    HttpServer *server; /* only while it is suspended */
    struct MHD_Connection *connection;
    GList link;
    int fd;
    guint watch;
    bool too_large, served;
    HttpStatus status;
    struct MHD_Response *response;
    Asker asker;
    HttpAnswer answer;
} HttpCall;

static void call_clear(gpointer data)
{
    HttpCall *call = data;

    g_free(call->exchange.method);
    g_free(call->exchange.path);
    g_string_free(call->exchange.body, true);
    if (call->response != NULL)
        library.MHD_destroy_response(call->response);
}

/* Hands the connection back to the library, which closes it if no response is set. */
static void resume(HttpCall *call)
{
    HttpServer *server = g_steal_pointer(&call->server);

    if (server == NULL)
        return;
    g_queue_unlink(&server->suspended, &call->link);
    g_clear_handle_id(&call->watch, g_source_remove);
    library.MHD_resume_connection(call->connection);
    server->again = true;
    timer_set(&server->timer, 0);
}

void http_hang_up(Exchange *exchange)
{
    HttpCall *call = CONTAINER_OF(exchange, HttpCall, exchange);

    resume(call);
    g_rc_box_release_full(call, call_clear);
}

void http_reply(Exchange *exchange, HttpStatus status, const char *type, const char *body)
{
    HttpCall *call = CONTAINER_OF(exchange, HttpCall, exchange);

    call->status = status;
    call->response =
        library.MHD_create_response_from_buffer(strlen(body), (char *)body, MHD_RESPMEM_MUST_COPY);
    if (call->response != NULL &&
        library.MHD_add_response_header(call->response, "Content-Type", type) != MHD_YES)
        library.MHD_destroy_response(g_steal_pointer(&call->response));
    http_hang_up(exchange); /* the response keeps the connection open */
}

static void on_reply(Asker *asker, const json_t *reply)
{
    HttpCall *call = CONTAINER_OF(asker, HttpCall, asker);

    call->answer(&call->exchange, reply);
}

/* Polls the socket, since the main loop may not have seen the hang-up yet. */
static bool has_left(const Asker *asker)
{
    const HttpCall *call = CONTAINER_OF(asker, HttpCall, asker);

    return call->server == NULL || poll(&(struct pollfd){.fd = call->fd}, 1, 0) > 0;
}

void http_ask(Exchange *exchange, const char *command, json_t *fields, HttpAnswer answer)
{
    HttpCall *call = CONTAINER_OF(exchange, HttpCall, exchange);
    Request *request = request_from(NULL, fields);

    call->asker = (Asker){.answered = on_reply, .has_left = has_left};
    call->answer = answer;
    request->asker = &call->asker;
    put_text(fields, "command", command);
    server_submit(exchange->api, request);
}

static gboolean on_hang_up(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                           gpointer data)
{
    HttpCall *call = data;

    call->watch = 0;
    resume(call);
    server_note_hang_up(call->exchange.api);
    return G_SOURCE_REMOVE;
}

/* False if the peer is not to be served. */
static bool identify_peer(int fd, pid_t *pid)
{
    int family = 0;
    socklen_t size = sizeof family;

    return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &size) == 0 &&
           (family != AF_UNIX || fd_peer_is_trusted(fd, pid));
}

static enum MHD_Result serve(HttpServer *server, HttpCall *call)
{
    const union MHD_ConnectionInfo *info =
        library.MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD);

    if (info == NULL)
        return MHD_NO;
    call->fd = info->connect_fd;
    call->served = true;
    call->server = server;
    call->link.data = g_rc_box_acquire(call);
    call->watch = g_unix_fd_add(call->fd, G_IO_HUP | G_IO_ERR, on_hang_up, call);
    g_queue_push_tail_link(&server->suspended, &call->link);
    library.MHD_suspend_connection(call->connection);
    if (!identify_peer(call->fd, &call->exchange.peer))
        server->service->refuse(&call->exchange, HTTP_FORBIDDEN, "this needs root");
    else if (call->too_large)
        server->service->refuse(&call->exchange, HTTP_TOO_LARGE,
                                "the request is larger than 64 KiB");
    else
        server->service->serve(&call->exchange);
    return MHD_YES;
}

/* Called with the head, with each part of the body, at its end, and again once resumed. */
static enum MHD_Result on_request(gpointer data, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  const char *version G_GNUC_UNUSED, const char *part,
                                  size_t *length, gpointer *context)
{
    HttpServer *server = data;
    HttpCall *call = *context;

    if (call == NULL) {
        call = *context = g_rc_box_new0(HttpCall);
        call->exchange =
            (Exchange){server->api, g_strdup(method), g_strdup(path), g_string_new(""), 0};
        call->connection = connection;
        return MHD_YES;
    }
    if (*length > 0) {
        call->too_large = call->too_large || *length > BODY_LIMIT - call->exchange.body->len;
        if (!call->too_large)
            g_string_append_len(call->exchange.body, part, (gssize)*length);
        *length = 0;
        return MHD_YES;
    }
    if (!call->served)
        return serve(server, call);
    return call->response != NULL
               ? library.MHD_queue_response(connection, call->status, call->response)
               : MHD_NO;
}

static void on_end(gpointer data G_GNUC_UNUSED, struct MHD_Connection *connection G_GNUC_UNUSED,
                   gpointer *context, enum MHD_RequestTerminationCode how G_GNUC_UNUSED)
{
    if (*context != NULL)
        g_rc_box_release_full(g_steal_pointer(context), call_clear);
}

/* At its limit the library stops listening, and starts again only in the run after a close. */
static void on_connection(gpointer data, struct MHD_Connection *connection G_GNUC_UNUSED,
                          gpointer *context G_GNUC_UNUSED, enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        ((HttpServer *)data)->again = true;
}

static void run(Timer *timer)
{
    HttpServer *server = CONTAINER_OF(timer, HttpServer, timer);
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;

    server->again = false;
    (void)library.MHD_run(server->daemon); /* fails only for a server with threads of its own */
    /*
     * Use the present time, not 0, or a busy client would keep the timer loop from ever returning.
     */
    if (server->again || library.MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
        timer_set(timer, g_get_monotonic_time() + (int64_t)wait_ms * 1000);
    else
        timer_cancel(timer);
}

static gboolean on_ready(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED, gpointer data)
{
    run(&((HttpServer *)data)->timer);
    return G_SOURCE_CONTINUE;
}

HttpServer *http_start(Server *api, int socket, const HttpService *service, GError **error)
{
    g_auto(Fd) fd = socket;
    g_autofree HttpServer *server = g_new(HttpServer, 1);

    *server = (HttpServer){.api = api, .service = service, .timer.fire = run};
    if (!LIBRARY_LOAD(library, "libmicrohttpd.so.12", error))
        return NULL;
    /* From here on the library closes the socket, also if it fails. */
    server->daemon = library.MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, fd_steal(&fd), MHD_OPTION_NOTIFY_COMPLETED, on_end, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_CONNECTION_LIMIT,
        service->connection_limit, MHD_OPTION_CONNECTION_TIMEOUT, service->idle_seconds,
        MHD_OPTION_END);

    const union MHD_DaemonInfo *info =
        server->daemon != NULL
            ? library.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)
            : NULL;
    if (info == NULL) {
        library.MHD_stop_daemon(server->daemon);
        error_set(error, REASON_OTHER, "libmicrohttpd did not start");
        return NULL;
    }
    server->source = g_unix_fd_add(info->epoll_fd, G_IO_IN, on_ready, server);
    return g_steal_pointer(&server);
}

void http_stop(HttpServer *server)
{
    if (server == NULL)
        return;
    /* One last run sends the finished replies. Requests that it accepts are closed unanswered. */
    run(&server->timer);
    while (server->suspended.head != NULL)
        resume(server->suspended.head->data);
    library.MHD_stop_daemon(server->daemon);
    g_source_remove(server->source);
    timer_cancel(&server->timer);
    g_free(server);
}
