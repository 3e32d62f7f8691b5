/* SPDX-License-Identifier: MIT */
#include "plugin/isolation.h"

#include "base/each.h"
#include "model/schema.h"
#include "mount/fd.h"
#include "mount/program.h"
#include "plugin/channel.h"
#include "plugin/child.h"
#include "plugin/exchange.h"
#include "plugin/host.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    SLICE_MS = 50,     /* between checks that the process is still alive */
    SYNC_MS = 500,     /* between syncs, while calls are under way or events unconfirmed */
    SILENCE_MS = 5000, /* a process that does not answer a sync for so long is killed */
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 120000,
    STEADY_MS = 10000, /* a process that lasted so long starts the back-off afresh */
};

struct Isolation {
    char *name, *file, *folder;
    bool forced;
    int wake; /* an eventfd for the supervisor */

    GMutex lock; /* guards the fields below */
    GCond changed;
    GThread *supervisor;
    bool on, quitting, replacing;
    bool ready; /* calls may use `channel`, `handle` and `pid`, which last until `calls` is empty */
    Channel channel;
    int handle; /* a pidfd */
    pid_t pid;
    GPtrArray *calls;
    bool watching;   /* the supervisor syncs periodically, so it need not be woken */
    unsigned deaths; /* how many of its processes have ended */
    unsigned restarts;
    char *error, *kill_reason;

    GHashTable *up;  /* the volumes that are staged */
    json_t *context; /* the state folder and settings, sent with each event */
    /* Sequence numbers: the last event sent, the last confirmed, and the last reconcile request. */
    uint64_t sent, confirmed, received;
};

static void (*_Atomic status_callback)(const char *driver, bool good, const char *message);

void isolation_on_news(void (*callback)(const char *driver, bool good, const char *message))
{
    status_callback = callback;
}

static void report_status(const Isolation *isolation, bool good, const char *message)
{
    void (*callback)(const char *, bool, const char *) = status_callback;

    if (callback != NULL)
        callback(isolation->name, good, message);
}

static int64_t in_ms(int64_t milliseconds)
{
    return g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
}

static void wake_supervisor(Isolation *isolation)
{
    (void)eventfd_write(isolation->wake, 1); /* fails only if the counter is full */
    g_cond_broadcast(&isolation->changed);
}

static bool has_ended(int handle)
{
    return poll(&(struct pollfd){.fd = handle, .events = POLLIN}, 1, 0) > 0;
}

/* With the lock held: kills the process, and keeps `why` as the cause unless it had ended. */
static void kill_process(Isolation *isolation, const char *why)
{
    if (isolation->kill_reason == NULL && !has_ended(isolation->handle))
        isolation->kill_reason = g_strdup(why);
    (void)syscall(SYS_pidfd_send_signal, isolation->handle, SIGKILL, NULL, 0); /* it may be gone */
}

static void note_completion(void *completions)
{
    g_async_queue_push(completions, completions);
}

/* Waits for a send or receive, and cancels it if the process ends or the deadline passes first. */
static bool await_completion(const Isolation *isolation, GAsyncQueue *completions, nng_aio *aio,
                             const Watch *watch, const char *volume)
{
    while (g_async_queue_timeout_pop(completions, SLICE_MS * G_TIME_SPAN_MILLISECOND) == NULL) {
        if (has_ended(isolation->handle) || g_get_monotonic_time() >= watch->deadline)
            nng_aio_cancel(aio);
        else if (watch->cancelled) /* repeated, since a published message may be lost */
            channel_publish(isolation->channel.down, json_pack("{ss?}", "cancel", volume));
    }
    nng_aio_wait(aio);
    return nng_aio_result(aio) == 0;
}

/* Sends a request and returns the reply; NULL if the process ends or the deadline passes first. */
static json_t *send_request(const Isolation *isolation, const json_t *request, const Watch *watch)
{
    const char *volume = get_text(json_object_get(request, "spec"), "name");
    nng_msg *message = channel_pack(request);
    nng_ctx context = NNG_CTX_INITIALIZER;
    nng_aio *aio = NULL;
    g_autoptr(GAsyncQueue) completions = g_async_queue_new();
    json_t *reply = NULL;

    if (message != NULL && nng_aio_alloc(&aio, note_completion, completions) == 0 &&
        nng_ctx_open(&context, isolation->channel.calls) == 0) {
        nng_aio_set_msg(aio, message);
        nng_ctx_send(context, aio);
        if (await_completion(isolation, completions, aio, watch, volume)) {
            message = NULL;
            nng_ctx_recv(context, aio);
            if (await_completion(isolation, completions, aio, watch, volume))
                reply = channel_unpack(nng_aio_get_msg(aio));
        }
        (void)nng_ctx_close(context); /* fails only if the socket is closed, which it is not */
    }
    nng_aio_free(aio);
    nng_msg_free(message);
    return reply;
}

/* With the lock held. */
static json_t *event_new(const Isolation *isolation)
{
    json_t *event = json_object();

    put_all(event, isolation->context);
    put_number(event, "number", isolation->sent);
    return event;
}

/* An event that lists all the volumes that are up. */
static json_t *whole_state(Isolation *isolation)
{
    LOCK_SCOPE(&isolation->lock);
    json_t *state = event_new(isolation);
    g_autofree gpointer *volumes = g_hash_table_get_keys_as_array(isolation->up, NULL);

    put_json(state, "volumes", strv_to_json((const char *const *)volumes));
    return state;
}

/* Takes over `state`, which may be NULL. False if the process does not answer. */
static bool sync_with(Isolation *isolation, json_t *state)
{
    g_autoptr(json_t) request = json_object();

    put_number(request, "sync", isolation->received);
    put_json(request, "state", state);

    g_autoptr(json_t) reply =
        send_request(isolation, request, &(Watch){.deadline = in_ms(SILENCE_MS)});
    exchange_take_reconciles(reply);
    isolation->received = get_number(reply, "last");
    isolation->confirmed = get_number(reply, "seen");
    return reply != NULL;
}

/* Sends the whole state if the driver lacks an event up to `due`: those are old, so it was dropped.
 */
static bool synchronise(Isolation *isolation, uint64_t due)
{
    return sync_with(isolation, NULL) &&
           (isolation->confirmed >= due || sync_with(isolation, whole_state(isolation)));
}

static void note_progress(Isolation *isolation, const json_t *event)
{
    LOCK_SCOPE(&isolation->lock);
    FOR_EACH(Call, call, isolation->calls) {
        if (g_strcmp0(call->spec->name, get_text(event, "progress")) == 0)
            call_note_progress(call, get_number(event, "done"), get_number(event, "total"));
    }
}

/* Handles what the driver has published. True if a message was lost, so a sync is needed. */
static bool receive_events(Isolation *isolation)
{
    bool gap = false;

    for (nng_msg *message = NULL;
         nng_recvmsg(isolation->channel.up, &message, NNG_FLAG_NONBLOCK) == 0;) {
        g_autoptr(json_t) event = channel_unpack(message);
        uint64_t last = get_number(event, "last");

        if (get_text(event, "progress") != NULL) {
            note_progress(isolation, event);
        } else if (get_text(event, "reconcile") != NULL && last == isolation->received + 1) {
            isolation->received = last;
            host_table.reconcile(get_text(event, "reconcile"));
        } else {
            gap = true;
        }
    }
    return gap;
}

/* With the lock held: whether the process should go on. */
static bool is_wanted(const Isolation *isolation)
{
    return !isolation->quitting && (isolation->on || isolation->calls->len > 0);
}

/* Until the process ends, is silent, or is no longer wanted. Returns whether it was silent. */
static bool watch_process(Isolation *isolation)
{
    struct pollfd sources[] = {{.fd = isolation->handle, .events = POLLIN},
                               {.fd = isolation->wake, .events = POLLIN},
                               {.fd = -1, .events = POLLIN}};
    int64_t next_sync = in_ms(SYNC_MS);
    uint64_t due = 0;
    eventfd_t wakes = 0;

    if (nng_socket_get_int(isolation->channel.up, NNG_OPT_RECVFD, &sources[2].fd) != 0)
        return true;
    while (sources[0].revents == 0) {
        g_mutex_lock(&isolation->lock);
        uint64_t sent = isolation->sent;
        /* isolation_restart cannot end a process that is still starting. */
        bool wanted = is_wanted(isolation) && (!isolation->replacing || isolation->calls->len > 0);
        bool watching = isolation->calls->len > 0 || isolation->confirmed < sent;
        isolation->watching = watching;
        g_mutex_unlock(&isolation->lock);
        if (!wanted)
            return false;
        if (poll(sources, G_N_ELEMENTS(sources), watching ? SYNC_MS : -1) > 0 &&
            sources[1].revents != 0)
            (void)eventfd_read(isolation->wake, &wakes); /* it only had to wake us */
        if (!receive_events(isolation) && (!watching || g_get_monotonic_time() < next_sync))
            continue;
        if (!synchronise(isolation, due))
            return true;
        due = sent;
        next_sync = in_ms(SYNC_MS);
    }
    return false;
}

static bool start_process(Isolation *isolation, GError **error)
{
    const Program program = {
        .arguments = (const char *const[]){CHILD_NAME, isolation->file, isolation->folder, NULL},
        .file = "/proc/self/exe",
        .whole_environment = true,
    };

    if (g_mkdir_with_parents(isolation->folder, 0700) < 0)
        return error_set_errno(error, errno, "cannot make %s", isolation->folder);
    if (!channel_open(&isolation->channel, isolation->folder, CHANNEL_DAEMON, error))
        return false;
    isolation->received = isolation->confirmed = 0;
    isolation->handle = program_start(&program, STDERR_FILENO, &isolation->pid, error);
    if (isolation->handle < 0)
        channel_close(&isolation->channel);
    return isolation->handle >= 0;
}

static void announce_ready(Isolation *isolation)
{
    g_mutex_lock(&isolation->lock);
    bool again = isolation->error != NULL;
    isolation->ready = true;
    isolation->restarts += isolation->deaths > 0 ? 1 : 0;
    g_clear_pointer(&isolation->error, g_free);
    g_cond_broadcast(&isolation->changed);
    g_mutex_unlock(&isolation->lock);
    if (again)
        report_status(isolation, true, "its process is running again");
}

/* Kills and reaps the process, and says how it ended. Unanswered calls return only after this. */
static char *reap_process(Isolation *isolation, bool silent)
{
    siginfo_t ended = {0};

    g_mutex_lock(&isolation->lock);
    isolation->ready = false;
    kill_process(isolation, silent ? "it did not answer" : NULL);
    g_mutex_unlock(&isolation->lock);
    (void)TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)isolation->handle, &ended, WEXITED));

    g_mutex_lock(&isolation->lock);
    while (isolation->calls->len > 0)
        g_cond_wait(&isolation->changed, &isolation->lock);
    g_autofree char *kill_reason = g_steal_pointer(&isolation->kill_reason);
    g_mutex_unlock(&isolation->lock);
    channel_close(&isolation->channel);
    fd_clear(&isolation->handle);
    if (kill_reason != NULL)
        return g_strconcat("its process was killed: ", kill_reason, NULL);
    return ended.si_code == CLD_EXITED
               ? g_strdup_printf("its process exited with %d", ended.si_status)
               : g_strdup_printf("its process died: %s", g_strsignal(ended.si_status));
}

/* Starts the process and supervises it until it ends. Returns how it ended. */
static char *run_process(Isolation *isolation)
{
    g_autoptr(GError) error = NULL;

    if (!start_process(isolation, &error))
        return g_strdup(error->message);

    bool answers = sync_with(isolation, whole_state(isolation));
    if (answers)
        announce_ready(isolation);
    return reap_process(isolation, !answers || watch_process(isolation));
}

/* The process is this thread's child, and the kernel kills it when this thread ends. */
static gpointer supervise(gpointer data)
{
    Isolation *isolation = data;
    int64_t pause_ms = FIRST_PAUSE_MS;

    g_mutex_lock(&isolation->lock);
    while (!isolation->quitting) {
        if (!isolation->on) {
            g_cond_wait(&isolation->changed, &isolation->lock);
            continue;
        }
        isolation->replacing = false;
        g_mutex_unlock(&isolation->lock);
        int64_t steady_at = in_ms(STEADY_MS);
        char *cause = run_process(isolation);

        g_mutex_lock(&isolation->lock);
        g_free(isolation->error);
        isolation->error = cause;
        isolation->deaths++;
        g_cond_broadcast(&isolation->changed);
        if (isolation->replacing || !is_wanted(isolation))
            g_clear_pointer(&isolation->error, g_free);
        else
            report_status(isolation, false, cause);
        pause_ms = isolation->error == NULL || g_get_monotonic_time() > steady_at
                       ? FIRST_PAUSE_MS
                       : MIN(2 * pause_ms, LONGEST_PAUSE_MS);
        for (int64_t until = in_ms(pause_ms);
             !isolation->replacing && is_wanted(isolation) &&
             g_cond_wait_until(&isolation->changed, &isolation->lock, until);)
            continue;
    }
    g_mutex_unlock(&isolation->lock);
    return NULL;
}

Isolation *isolation_new(const char *name, const char *file, const char *run_dir, bool forced)
{
    Isolation *isolation = g_new(Isolation, 1);

    *isolation = (Isolation){
        .name = g_strdup(name),
        .file = g_strdup(file),
        .folder = g_build_filename(run_dir, "drivers", name, NULL),
        .forced = forced,
        .wake = -1,
        .handle = -1,
        .calls = g_ptr_array_new(),
        .up = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    isolation_set(isolation, false);
    if (forced)
        report_status(isolation, false, "it crashed berthd, so it now runs isolated");
    return isolation;
}

void isolation_free(Isolation *isolation)
{
    if (isolation == NULL)
        return;
    g_mutex_lock(&isolation->lock);
    isolation->quitting = true;
    wake_supervisor(isolation);
    g_mutex_unlock(&isolation->lock);
    if (isolation->supervisor != NULL)
        g_thread_join(isolation->supervisor);
    fd_clear(&isolation->wake);
    g_ptr_array_unref(isolation->calls);
    g_hash_table_unref(isolation->up);
    json_decref(isolation->context);
    g_free(isolation->error);
    g_free(isolation->name);
    g_free(isolation->file);
    g_free(isolation->folder);
    g_free(isolation);
}

void isolation_set(Isolation *isolation, bool on)
{
    LOCK_SCOPE(&isolation->lock);
    isolation->on = on || isolation->forced;
    if (isolation->on && isolation->supervisor == NULL) {
        if (isolation->wake < 0)
            isolation->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (isolation->wake >= 0)
            isolation->supervisor = g_thread_try_new("supervisor", supervise, isolation, NULL);
        if (isolation->supervisor == NULL && isolation->error == NULL)
            isolation->error =
                g_strdup("berthd is out of threads or descriptors; reload to try again");
    }
    wake_supervisor(isolation);
}

bool isolation_is_on(Isolation *isolation)
{
    LOCK_SCOPE(&isolation->lock);

    return isolation->on;
}

IsolationState isolation_state(Isolation *isolation)
{
    LOCK_SCOPE(&isolation->lock);

    return (IsolationState){isolation->on, isolation->forced, isolation->ready ? isolation->pid : 0,
                            isolation->on ? g_strdup(isolation->error) : NULL, isolation->restarts};
}

/* With the lock held. */
static bool await_process(Isolation *isolation, int64_t deadline, GError **error)
{
    while (isolation->on &&
           (!isolation->ready || isolation->replacing || has_ended(isolation->handle))) {
        if (!g_cond_wait_until(&isolation->changed, &isolation->lock, deadline))
            break;
    }
    if (isolation->ready && !isolation->replacing)
        return true;
    if (isolation->error == NULL)
        return error_set(error, REASON_OTHER, "the %s driver is not running", isolation->name);
    return error_set(error, REASON_OTHER, "the %s driver is not running: %s", isolation->name,
                     isolation->error);
}

static bool begin_call(Isolation *isolation, Call *call)
{
    LOCK_SCOPE(&isolation->lock);

    if (!await_process(isolation, MIN(call->watch->deadline, in_ms(SILENCE_MS)), &call->error))
        return false;
    g_ptr_array_add(isolation->calls, call);
    if (!isolation->watching)
        wake_supervisor(isolation);
    return true;
}

/* An unanswered call may still be at work, so its volume stays locked until the process is gone. */
static void end_call(Isolation *isolation, Call *call, bool answered)
{
    LOCK_SCOPE(&isolation->lock);
    bool late = g_get_monotonic_time() >= call->watch->deadline;
    unsigned deaths = isolation->deaths;

    if (!answered)
        kill_process(isolation, late ? "a call passed its deadline" : NULL);
    g_ptr_array_remove_fast(isolation->calls, call);
    g_cond_broadcast(&isolation->changed);
    while (!answered && isolation->deaths == deaths)
        g_cond_wait(&isolation->changed, &isolation->lock);
    if (!answered)
        error_set(&call->error, REASON_OTHER, "the %s driver %s: %s", isolation->name,
                  late ? "timed out" : "gave no answer",
                  isolation->error != NULL ? isolation->error : "its process was replaced");
}

bool isolation_call(Isolation *isolation, Call *call)
{
    g_autoptr(json_t) request = exchange_request(call);

    call->outcome = OUTCOME_TRY_AGAIN;
    if (!begin_call(isolation, call))
        return false;

    g_autoptr(json_t) reply = send_request(isolation, request, call->watch);
    call->outcome = OUTCOME_UNCERTAIN;
    end_call(isolation, call, reply != NULL);
    if (reply != NULL)
        exchange_take_reply(call, reply);
    return call->outcome == OUTCOME_DONE;
}

void isolation_notify(Isolation *isolation, const Call *call)
{
    LOCK_SCOPE(&isolation->lock);
    const char *volume = call->spec->name;
    bool up = call->operation == OP_NOTIFY_UP;

    if (up ? !g_hash_table_add(isolation->up, g_strdup(volume))
           : !g_hash_table_remove(isolation->up, volume))
        return;
    isolation->sent++;
    replace_json(&isolation->context, json_object());
    put_text(isolation->context, "state_dir", call->state_dir);
    if (call->config != NULL)
        put_json(isolation->context, "config", spec_to_json(call->config));
    if (!isolation->ready)
        return;

    json_t *event = event_new(isolation);
    put_text(event, "volume", volume);
    put_flag(event, "up", up);
    channel_publish(isolation->channel.down, event);
    if (!isolation->watching)
        wake_supervisor(isolation);
}

bool isolation_restart(Isolation *isolation, GError **error)
{
    LOCK_SCOPE(&isolation->lock);
    unsigned deaths = isolation->deaths;

    isolation->replacing = true;
    for (int64_t until = in_ms(SILENCE_MS);
         isolation->calls->len > 0 &&
         g_cond_wait_until(&isolation->changed, &isolation->lock, until);)
        continue;
    if (isolation->ready && isolation->deaths == deaths)
        kill_process(isolation, "it was replaced");
    wake_supervisor(isolation);
    return await_process(isolation, in_ms(2 * (int64_t)SILENCE_MS), error);
}
