/* SPDX-License-Identifier: MIT */
#include "plugin/serve.h"

#include "base/each.h"
#include "model/schema.h"
#include "plugin/exchange.h"
#include "plugin/host.h"
#include "plugin/link.h"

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

/* One to a process: the driver's reconcile() has no context. */
static struct Server {
    Driver *driver;
    Link link;
    GAsyncQueue *news; /* events and snapshots, in order, for notify() */

    GMutex lock; /* for the rest */
    GCond stir;
    GPtrArray *pending_calls; /* the calls under way */
    uint64_t seen;            /* the daemon's events */
    json_t *wishes;           /* from each volume to the number of its last wish */
    uint64_t last, announced;
} server;

static void hear_wish(const char *volume)
{
    json_t *event = json_object();

    g_mutex_lock(&server.lock);
    put_number(server.wishes, volume, ++server.last);
    put_number(event, "last", server.last);
    put_text(event, "wish", volume);
    link_publish(server.link.up, event);
    g_cond_signal(&server.stir);
    g_mutex_unlock(&server.lock);
}

static void publish_progress(const PendingCall *pending)
{
    json_t *event = json_object();

    put_text(event, "progress", get_text(json_object_get(pending->request, "spec"), "name"));
    put_number(event, "done", pending->watch.done);
    put_number(event, "total", pending->watch.total);
    link_publish(server.link.up, event);
}

/* Nothing follows the last wish of a burst to show that it was dropped, so its number is repeated.
 */
static gpointer tick(gpointer data)
{
    for (;;) {
        g_mutex_lock(&server.lock);
        while (server.pending_calls->len == 0 && server.announced == server.last)
            g_cond_wait(&server.stir, &server.lock);
        g_mutex_unlock(&server.lock);
        g_usleep(TICK_MS * G_TIME_SPAN_MILLISECOND);

        g_mutex_lock(&server.lock);
        FOR_EACH(const PendingCall, pending, server.pending_calls) {
            if (pending->watch.done > 0)
                publish_progress(pending);
        }
        if (server.announced != server.last)
            link_publish(server.link.up, json_pack("{sI}", "last", (json_int_t)server.last));
        g_mutex_unlock(&server.lock);
    }
    return data;
}

static gpointer hear_events(gpointer data)
{
    for (nng_msg *message = NULL; nng_recvmsg(server.link.down, &message, 0) == 0;) {
        g_autoptr(json_t) event = link_unpack(message);

        g_mutex_lock(&server.lock);
        if (get_number(event, "number") == server.seen + 1) {
            server.seen++;
            g_async_queue_push(server.news, g_steal_pointer(&event));
        }
        g_mutex_unlock(&server.lock);
    }
    return data;
}

static void notify(const json_t *news, DriverOperation operation, const char *volume)
{
    g_autoptr(Spec) spec = spec_new(KIND_VOLUME, volume);
    g_autoptr(Spec) config = spec_from_json(KIND_DRIVER, json_object_get(news, "config"), NULL);
    Watch watch = {.deadline = g_get_monotonic_time() + NOTIFY_SECONDS * G_TIME_SPAN_SECOND};
    g_auto(Call) call = {.operation = operation,
                         .driver = server.driver,
                         .spec = spec,
                         .config = config,
                         .state_dir = get_text(news, "state_dir"),
                         .watch = &watch};

    (void)call_run(&call); /* its calls report a driver that cannot start */
}

static gpointer tell_driver(gpointer data)
{
    for (;;) {
        g_autoptr(json_t) news = g_async_queue_pop(server.news);
        g_auto(GStrv) up = json_to_strv(json_object_get(news, "volumes"));

        if (get_text(news, "volume") != NULL)
            notify(news, get_flag(news, "up") ? OP_NOTIFY_UP : OP_NOTIFY_DOWN,
                   get_text(news, "volume"));
        else
            notify(news, OP_NOTIFY_RESET, "");
        for (char **volume = up; *volume != NULL; volume++)
            notify(news, OP_NOTIFY_UP, *volume);
    }
    return data;
}

static json_t *synchronise(const json_t *request)
{
    json_t *snapshot = json_object_get(request, "snapshot");
    json_t *reply = json_object();
    json_t *missed = json_array();
    const char *volume = NULL;
    json_t *number = NULL;

    g_mutex_lock(&server.lock);
    if (get_number(snapshot, "number") > server.seen) {
        server.seen = get_number(snapshot, "number");
        g_async_queue_push(server.news, json_incref(snapshot));
    }
    json_object_foreach(server.wishes, volume, number) {
        if ((uint64_t)json_integer_value(number) > get_number(request, "sync"))
            push_json(missed, text_to_json(volume));
    }
    server.announced = server.last;
    put_number(reply, "seen", server.seen);
    put_number(reply, "last", server.last);
    put_json(reply, "wishes", missed);
    g_mutex_unlock(&server.lock);
    return reply;
}

static json_t *make_call(PendingCall *pending)
{
    g_mutex_lock(&server.lock);
    g_ptr_array_add(server.pending_calls, pending);
    g_cond_signal(&server.stir);
    g_mutex_unlock(&server.lock);

    json_t *reply = exchange_serve(server.driver, pending->request, &pending->watch, call_run);
    g_mutex_lock(&server.lock);
    g_ptr_array_remove_fast(server.pending_calls, pending);
    g_mutex_unlock(&server.lock);
    return reply;
}

static void run_pending(gpointer data, gpointer unused)
{
    PendingCall *pending = data;
    g_autoptr(json_t) reply = json_object_get(pending->request, "sync") != NULL
                                  ? synchronise(pending->request)
                                  : make_call(pending);
    nng_msg *message = link_pack(reply);

    (void)unused;
    /* Without its answer the daemon would wait out the deadline; this way it knows at once. */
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

static bool take_pending(GThreadPool *workers, GError **error)
{
    PendingCall *pending = g_new0(PendingCall, 1);
    int code = nng_ctx_open(&pending->context, server.link.calls);

    if (code == 0)
        code = nng_aio_alloc(&pending->aio, NULL, NULL);
    if (code == 0) {
        nng_ctx_recv(pending->context, pending->aio);
        nng_aio_wait(pending->aio);
        code = nng_aio_result(pending->aio);
    }
    if (code != 0)
        return error_set(error, REASON_OTHER, "cannot take a call: %s", nng_strerror(code));
    pending->request = link_unpack(nng_aio_get_msg(pending->aio));
    return g_thread_pool_push(workers, pending, error);
}

/* Waits until the copy that an earlier daemon ran is gone. The lock ends with this process. */
static bool be_the_only_copy(const char *folder, GError **error)
{
    int fd = open(folder, O_DIRECTORY | O_CLOEXEC);

    return (fd >= 0 && flock(fd, LOCK_EX) == 0) ||
           error_set_errno(error, errno, "cannot lock %s", folder);
}

/* It reaps the helpers that the driver starts. */
static gpointer run_main_loop(gpointer data)
{
    for (;;)
        g_main_context_iteration(NULL, true);
    return data;
}

static bool start_server(const char *file, const char *folder, GError **error)
{
    static const GThreadFunc threads[] = {tick, hear_events, tell_driver, run_main_loop};

    server.news = g_async_queue_new();
    server.pending_calls = g_ptr_array_new();
    server.wishes = json_object();
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return error_set_errno(error, errno, "cannot ignore SIGPIPE");
    if (!be_the_only_copy(folder, error) || (server.driver = driver_load(file, error)) == NULL ||
        !link_listen(&server.link, folder, error))
        return false;
    host_on_reconcile(hear_wish);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        if (g_thread_try_new("link", threads[i], NULL, error) == NULL)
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

    while (workers != NULL && take_pending(workers, &error))
        continue;
    g_printerr("warning: the driver %s: %s\n", file, error->message);
}
