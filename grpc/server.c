/* SPDX-License-Identifier: MIT */
/* The server's loop, and the threads of its calls. */
#include "grpc/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CALL_LIMIT = 512, ACCEPT_RETRY_MS = 100 };

/* The first rows of `polled`. A row for each connection follows. */
enum { POLL_STOP, POLL_FINISHED, POLL_LISTENER, POLL_CONNECTIONS };

typedef struct {
    const GrpcServer *server;
    int listener, stop_fd;
    int finished[2]; /* A pipe, into which a worker writes its own address as it ends. */
    size_t running;
    bool accept_failed;
    size_t count, room;
    GrpcConnection **connections;
    struct pollfd *polled;
} Loop;

typedef struct {
    pthread_t thread;
    GrpcCall *call;
    int finished_fd;
} Worker;

static void *run_handler(void *data)
{
    Worker *worker = data;
    GrpcCall *call = worker->call;

    call->method->handle(call);
    if (call->server->on_handled != NULL)
        call->server->on_handled(call->method->name, &call->status);
    /* The pipe has room for every worker, and stays open until all have ended. */
    if (TEMP_FAILURE_RETRY(write(worker->finished_fd, &worker, sizeof worker)) < 0)
        abort();
    return NULL;
}

static bool start_worker(GrpcCall *call, void *context)
{
    Loop *loop = context;
    Worker *worker = loop->running < CALL_LIMIT ? malloc(sizeof *worker) : NULL;

    if (worker != NULL) {
        *worker = (Worker){.call = call, .finished_fd = loop->finished[1]};
        if (pthread_create(&worker->thread, NULL, run_handler, worker) == 0) {
            loop->running++;
            return true;
        }
    }
    free(worker);
    return grpc_fail(call, GRPC_UNAVAILABLE, "%zu calls are under way; try again", loop->running);
}

/* Waits for a worker to end. */
static void finish_worker(Loop *loop)
{
    Worker *worker = NULL;

    if (TEMP_FAILURE_RETRY(read(loop->finished[0], &worker, sizeof worker)) != sizeof worker ||
        pthread_join(worker->thread, NULL) != 0)
        abort();
    loop->running--;
    grpc_call_finish(worker->call);
    free(worker);
}

static bool make_room(Loop *loop)
{
    size_t room = 2 * loop->room + 16;

    if (loop->count < loop->room)
        return true;

    GrpcConnection **connections = reallocarray(loop->connections, room, sizeof *connections);
    if (connections == NULL)
        return false;
    loop->connections = connections;

    struct pollfd *polled = reallocarray(loop->polled, POLL_CONNECTIONS + room, sizeof *polled);
    if (polled == NULL)
        return false;
    loop->polled = polled;
    loop->room = room;
    return true;
}

/* False if descriptors or memory have run out. */
static bool accept_connection(Loop *loop)
{
    if (!make_room(loop))
        return false;

    int fd = accept4(loop->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;

    GrpcConnection *connection = grpc_connection_new(loop->server, fd, start_worker, loop);
    if (connection == NULL)
        return false;
    loop->polled[POLL_CONNECTIONS + loop->count] = (struct pollfd){.fd = fd};
    loop->connections[loop->count++] = connection;
    return true;
}

/* Serves each connection, drops those that are over, and notes what the others wait for. */
static void serve_connections(Loop *loop)
{
    struct pollfd *polled = loop->polled + POLL_CONNECTIONS;
    size_t kept = 0;

    for (size_t i = 0; i < loop->count; i++) {
        GrpcConnection *connection = loop->connections[i];
        Http2 *link = &connection->link;

        if ((polled[i].revents == 0 || http2_receive(link)) && http2_send(link) &&
            http2_events(link) != 0) {
            polled[kept] = (struct pollfd){link->fd, http2_events(link), 0};
            loop->connections[kept++] = connection;
        } else {
            grpc_connection_free(connection);
        }
    }
    loop->count = kept;
}

static int run_loop(Loop *loop)
{
    for (;;) {
        /* A listener whose client cannot be taken stays readable, so it is left out for a while. */
        int listener = loop->accept_failed ? -1 : loop->listener;
        int wait_ms = loop->accept_failed ? ACCEPT_RETRY_MS : -1;

        loop->polled[POLL_STOP] = (struct pollfd){loop->stop_fd, POLLIN, 0};
        loop->polled[POLL_FINISHED] = (struct pollfd){loop->finished[0], POLLIN, 0};
        loop->polled[POLL_LISTENER] = (struct pollfd){listener, POLLIN, 0};
        if (poll(loop->polled, POLL_CONNECTIONS + loop->count, wait_ms) < 0 && errno != EINTR)
            return errno;
        if (loop->polled[POLL_STOP].revents != 0)
            return 0;
        if (loop->polled[POLL_FINISHED].revents != 0)
            finish_worker(loop);
        loop->accept_failed = loop->polled[POLL_LISTENER].revents != 0 && !accept_connection(loop);
        serve_connections(loop);
    }
}

int grpc_serve(const GrpcServer *server, int listener, int stop_fd)
{
    Loop loop = {.server = server, .listener = listener, .stop_fd = stop_fd};

    if (pipe2(loop.finished, O_CLOEXEC) < 0)
        return errno;

    int code = make_room(&loop) ? run_loop(&loop) : ENOMEM;
    for (size_t i = 0; i < loop.count; i++)
        grpc_connection_free(loop.connections[i]);
    while (loop.running > 0)
        finish_worker(&loop);
    free(loop.connections);
    free(loop.polled);
    (void)close(loop.finished[0]);
    (void)close(loop.finished[1]);
    return code;
}
