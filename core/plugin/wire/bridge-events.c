/* SPDX-License-Identifier: MIT */
/* Events for a shared object's notify, and its requests to reconcile. libnng may drop either. */
#include "plugin/host.h"
#include "plugin/wire/bridge.h"
#include "plugin/wire/context.h"

enum { REPEAT_MS = 200, NOTIFY_SECONDS = 120 };

/* There is one for each process, because the host's reconcile() takes no context. */
static struct {
    Driver *driver;
    nng_socket events, notices;
    GAsyncQueue *undelivered; /* events, in order, for notify() */

    GMutex lock; /* guards the fields below */
    GCond requested;
    uint64_t seen;                 /* the number of the daemon's last event */
    json_t *reconciles;            /* from a volume to the number of its last request */
    uint64_t published, confirmed; /* the last such number, and the last that a sync returned */
} state;

/* With the lock held. Without a volume, it only repeats the last number. */
static void publish(const char *volume)
{
    json_t *notice = json_object();

    put_number(notice, "number", state.published);
    if (volume != NULL)
        put_text(notice, "reconcile", volume);

    nng_msg *message = bridge_pack(notice);
    if (message != NULL && nng_sendmsg(state.notices, message, 0) != 0)
        nng_msg_free(message);
}

static void request_reconcile(const char *volume)
{
    LOCK_SCOPE(&state.lock);

    put_number(state.reconciles, volume, ++state.published);
    publish(volume);
    g_cond_signal(&state.requested);
}

/* No later notice would show that the last was dropped, so its number is repeated until a sync. */
static gpointer repeat_number(gpointer data)
{
    for (;;) {
        g_mutex_lock(&state.lock);
        while (state.confirmed == state.published)
            g_cond_wait(&state.requested, &state.lock);
        publish(NULL);
        g_mutex_unlock(&state.lock);
        g_usleep(REPEAT_MS * G_TIME_SPAN_MILLISECOND);
    }
    return data;
}

json_t *bridge_sync(const json_t *request)
{
    json_t *reply = json_with("status", text_to_json("done"));
    json_t *missed = json_array();
    const char *volume = NULL;
    json_t *number = NULL;

    LOCK_SCOPE(&state.lock);
    json_object_foreach(state.reconciles, volume, number) {
        if ((uint64_t)json_integer_value(number) > get_number(request, "heard"))
            push_json(missed, text_to_json(volume));
    }
    replace_json(&state.reconciles, json_object());
    state.confirmed = state.published;
    put_number(reply, "seen", state.seen);
    put_number(reply, "published", state.published);
    put_json(reply, "reconcile", missed);
    return reply;
}

static bool is_event(const json_t *event, const char *type)
{
    return g_strcmp0(get_text(event, "event"), type) == 0;
}

/* After a gap, all is ignored until the reset that the next sync brings about. */
static gpointer receive_events(gpointer data)
{
    for (nng_msg *message = NULL; nng_recvmsg(state.events, &message, 0) == 0;) {
        g_autoptr(json_t) event = bridge_unpack(message);

        LOCK_SCOPE(&state.lock);
        if (is_event(event, "reset") || get_number(event, "number") == state.seen + 1) {
            state.seen = get_number(event, "number");
            g_async_queue_push(state.undelivered, g_steal_pointer(&event));
        }
    }
    return data;
}

static void notify(const json_t *event, DriverOperation operation, const char *volume)
{
    g_auto(Context) context = {0};

    context_read(&context, event, volume);
    context.watch.deadline = g_get_monotonic_time() + NOTIFY_SECONDS * G_TIME_SPAN_SECOND;
    context.call.operation = operation;
    context.call.driver = state.driver;
    (void)call_run(&context.call); /* if the driver cannot start, its other calls report that */
}

static gpointer deliver_events(gpointer data)
{
    for (;;) {
        g_autoptr(json_t) event = g_async_queue_pop(state.undelivered);

        if (is_event(event, "reset"))
            notify(event, OP_NOTIFY_RESET, "");
        else
            notify(event, is_event(event, "up") ? OP_NOTIFY_UP : OP_NOTIFY_DOWN,
                   get_text(event, "volume"));
        FOR_EACH_JSON(volume, json_object_get(event, "volumes"))
            notify(event, OP_NOTIFY_UP, json_string_value(volume));
    }
    return data;
}

bool bridge_start_events(Driver *driver, nng_socket events, nng_socket notices, GError **error)
{
    static const GThreadFunc threads[] = {repeat_number, receive_events, deliver_events};

    state.driver = driver;
    state.events = events;
    state.notices = notices;
    state.undelivered = g_async_queue_new();
    state.reconciles = json_object();
    host_on_reconcile(request_reconcile);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        if (g_thread_try_new("events", threads[i], NULL, error) == NULL)
            return false;
    }
    return true;
}
