/* SPDX-License-Identifier: MIT */
/* An isolated driver's process. channel.h describes its messages. */
#include "base/each.h"
#include "model/schema.h"
#include "plugin/channel.h"
#include "plugin/child.h"
#include "plugin/exchange.h"
#include "plugin/host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

enum { TICK_MS = 200, NOTIFY_SECONDS = 120 };

typedef struct PendingCall {
    nng_ctx context;
    nng_aio *aio;
    json_t *request;
    Watch watch;
} PendingCall;

/* There is one server per process, because the host's reconcile() takes no context. */
static struct Server {
    Driver *driver;
    Channel channel;
    GAsyncQueue *notifications; /* events and whole states, in order, for notify() */

    GMutex lock; /* guards the fields below */
    GCond wake;
    GPtrArray *pending_calls; /* the calls under way */
    uint64_t seen;            /* the number of the daemon's last event */
    json_t *reconciles;       /* from a volume to the number of its last reconcile request */
    uint64_t last, announced; /* the last such number, and the last that a sync returned */
} server;

static void publish_reconcile(const char *volume)
{
    json_t *event = json_object();

    LOCK_SCOPE(&server.lock);
    put_number(server.reconciles, volume, ++server.last);
    put_number(event, "last", server.last);
    put_text(event, "reconcile", volume);
    channel_publish(server.channel.up, event);
    g_cond_signal(&server.wake);
}

static const char *volume_of(const PendingCall *pending)
{
    return get_text(json_object_get(pending->request, "spec"), "name");
}

static void publish_progress(const PendingCall *pending)
{
    json_t *event = json_object();

    put_text(event, "progress", volume_of(pending));
    put_number(event, "done", pending->watch.done);
    put_number(event, "total", pending->watch.total);
    channel_publish(server.channel.up, event);
}

/*
 * Publishes the progress of calls. It also repeats the number of the last reconcile request until
 * the daemon syncs, since no later message would show that this one was dropped.
 */
static gpointer tick(gpointer data)
{
    for (;;) {
        g_mutex_lock(&server.lock);
        while (server.pending_calls->len == 0 && server.announced == server.last)
            g_cond_wait(&server.wake, &server.lock);
        g_mutex_unlock(&server.lock);
        g_usleep(TICK_MS * G_TIME_SPAN_MILLISECOND);

        LOCK_SCOPE(&server.lock);
        FOR_EACH(const PendingCall, pending, server.pending_calls) {
            if (pending->watch.done > 0)
                publish_progress(pending);
        }
        if (server.announced != server.last)
            channel_publish(server.channel.up, json_pack("{sI}", "last", (json_int_t)server.last));
    }
    return data;
}

static gpointer receive_events(gpointer data)
{
    for (nng_msg *message = NULL; nng_recvmsg(server.channel.down, &message, 0) == 0;) {
        g_autoptr(json_t) event = channel_unpack(message);

        LOCK_SCOPE(&server.lock);
        FOR_EACH(PendingCall, pending, server.pending_calls) {
            if (g_strcmp0(get_text(event, "cancel"), volume_of(pending)) == 0)
                pending->watch.cancelled = true;
        }
        if (get_number(event, "number") == server.seen + 1) {
            server.seen++;
            g_async_queue_push(server.notifications, g_steal_pointer(&event));
        }
    }
    return data;
}

static void notify(const json_t *event, DriverOperation operation, const char *volume)
{
    g_autoptr(Spec) spec = spec_new(KIND_VOLUME, volume);
    g_autoptr(Spec) config = spec_from_json(KIND_DRIVER, json_object_get(event, "config"), NULL);
    Watch watch = {.deadline = g_get_monotonic_time() + NOTIFY_SECONDS * G_TIME_SPAN_SECOND};
    g_auto(Call) call = {.operation = operation,
                         .driver = server.driver,
                         .spec = spec,
                         .config = config,
                         .state_dir = get_text(event, "state_dir"),
                         .watch = &watch};

    (void)call_run(&call); /* if the driver cannot start, its other calls report that */
}

static gpointer deliver_events(gpointer data)
{
    for (;;) {
        g_autoptr(json_t) event = g_async_queue_pop(server.notifications);
        g_auto(GStrv) up = json_to_strv(json_object_get(event, "volumes"));

        if (get_text(event, "volume") != NULL)
            notify(event, get_flag(event, "up") ? OP_NOTIFY_UP : OP_NOTIFY_DOWN,
                   get_text(event, "volume"));
        else
            notify(event, OP_NOTIFY_RESET, "");
        for (char **volume = up; *volume != NULL; volume++)
            notify(event, OP_NOTIFY_UP, *volume);
    }
    return data;
}

static json_t *synchronise(const json_t *request)
{
    json_t *state = json_object_get(request, "state");
    json_t *reply = json_object();
    json_t *missed = json_array();
    const char *volume = NULL;
    json_t *number = NULL;

    LOCK_SCOPE(&server.lock);
    if (get_number(state, "number") > server.seen) {
        server.seen = get_number(state, "number");
        g_async_queue_push(server.notifications, json_incref(state));
    }
    json_object_foreach(server.reconciles, volume, number) {
        if ((uint64_t)json_integer_value(number) > get_number(request, "sync"))
            push_json(missed, text_to_json(volume));
    }
    server.announced = server.last;
    put_number(reply, "seen", server.seen);
    put_number(reply, "last", server.last);
    put_json(reply, "reconcile", missed);
    return reply;
}

static json_t *make_call(PendingCall *pending)
{
    g_mutex_lock(&server.lock);
    g_ptr_array_add(server.pending_calls, pending);
    g_cond_signal(&server.wake);
    g_mutex_unlock(&server.lock);

    json_t *reply = exchange_serve(server.driver, pending->request, &pending->watch, call_run);
    LOCK_SCOPE(&server.lock);
    g_ptr_array_remove_fast(server.pending_calls, pending);
    return reply;
}

static void run_pending(gpointer data, gpointer unused G_GNUC_UNUSED)
{
    PendingCall *pending = data;
    g_autoptr(json_t) reply = json_object_get(pending->request, "sync") != NULL
                                  ? synchronise(pending->request)
                                  : make_call(pending);
    nng_msg *message = channel_pack(reply);

    /* Exit, so that the daemon learns of the failure now and not at the call's deadline. */
    if (message == NULL)
        _exit(EXIT_FAILURE);
    nng_aio_set_msg(pending->aio, message);
    nng_ctx_send(pending->context, pending->aio);
    nng_aio_wait(pending->aio);
    if (nng_aio_result(pending->aio) != 0 || nng_ctx_close(pending->context) != 0)
        _exit(EXIT_FAILURE);
    nng_aio_free(pending->aio);
    json_decref(pending->request);
    g_free(pending);
}

static bool accept_call(GThreadPool *workers, GError **error)
{
    PendingCall *pending = g_new0(PendingCall, 1);
    int code = nng_ctx_open(&pending->context, server.channel.calls);

    if (code == 0)
        code = nng_aio_alloc(&pending->aio, NULL, NULL);
    if (code == 0) {
        nng_ctx_recv(pending->context, pending->aio);
        nng_aio_wait(pending->aio);
        code = nng_aio_result(pending->aio);
    }
    if (code != 0)
        return error_set(error, REASON_OTHER, "cannot take a call: %s", nng_strerror(code));
    pending->request = channel_unpack(nng_aio_get_msg(pending->aio));
    return g_thread_pool_push(workers, pending, error);
}

/* Waits until the copy that an earlier daemon ran is gone. The lock ends with this process. */
static bool lock_folder(const char *folder, GError **error)
{
    int fd = open(folder, O_DIRECTORY | O_CLOEXEC);

    return (fd >= 0 && flock(fd, LOCK_EX) == 0) ||
           error_set_errno(error, errno, "cannot lock %s", folder);
}

/* The main loop reaps the helper programs that the driver starts. */
static gpointer run_main_loop(gpointer data)
{
    for (;;)
        g_main_context_iteration(NULL, true);
    return data;
}

static bool start_server(const char *file, const char *folder, GError **error)
{
    static const GThreadFunc threads[] = {tick, receive_events, deliver_events, run_main_loop};

    server.notifications = g_async_queue_new();
    server.pending_calls = g_ptr_array_new();
    server.reconciles = json_object();
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return error_set_errno(error, errno, "cannot ignore SIGPIPE");
    if (!lock_folder(folder, error) || (server.driver = driver_load(file, error)) == NULL ||
        !channel_open(&server.channel, folder, CHANNEL_DRIVER, error))
        return false;
    host_on_reconcile(publish_reconcile);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        if (g_thread_try_new("channel", threads[i], NULL, error) == NULL)
            return false;
    }
    return true;
}

void serve_driver(const char *file, const char *folder)
{
    g_autoptr(GError) error = NULL;
    GThreadPool *workers = start_server(file, folder, &error)
                               ? g_thread_pool_new(run_pending, NULL, -1, false, &error)
                               : NULL;

    while (workers != NULL && accept_call(workers, &error))
        continue;
    g_printerr("warning: the driver %s: %s\n", file, error->message);
}
