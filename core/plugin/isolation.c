/* SPDX-License-Identifier: MIT */
#include "plugin/isolation.h"

#include "base/each.h"
#include "model/schema.h"
#include "mount/fd.h"
#include "mount/program.h"
#include "plugin/child.h"
#include "plugin/exchange.h"
#include "plugin/host.h"
#include "plugin/link.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SLICE_MS = 50,     /* between looks at whether the process is still there */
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

    GMutex lock; /* for the rest */
    GCond changed;
    GThread *supervisor;
    bool on, quitting, replacing;
    bool ready; /* calls may use the three below, which then last until `calls` is empty */
    Link link;
    int handle; /* a pidfd */
    pid_t pid;
    GPtrArray *calls;
    bool watching;   /* the supervisor syncs now and then, and needs no waking */
    unsigned deaths; /* of its processes */
    unsigned restarts;
    char *error, *verdict;

    GHashTable *up;  /* the volumes that are staged */
    json_t *context; /* what the driver needs to start, for events */
    uint64_t told, confirmed, heard;
};

/* One request on its way. */
typedef struct Trip {
    GMutex lock;
    GCond moved;
    bool arrived;
} Trip;

static void (*_Atomic hear_news)(const char *driver, bool good, const char *message);

void isolation_on_news(void (*hear)(const char *driver, bool good, const char *message))
{
    hear_news = hear;
}

static void tell_news(const Isolation *isolation, bool good, const char *message)
{
    void (*hear)(const char *, bool, const char *) = hear_news;

    if (hear != NULL)
        hear(isolation->name, good, message);
}

static int64_t in_ms(int64_t milliseconds)
{
    return g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
}

static void stir(Isolation *isolation)
{
    (void)eventfd_write(isolation->wake, 1); /* fails only if it is awake a great many times over */
    g_cond_broadcast(&isolation->changed);
}

static bool has_ended(int handle)
{
    return poll(&(struct pollfd){.fd = handle, .events = POLLIN}, 1, 0) > 0;
}

/* With the lock held. `why` is kept as the cause, unless it has ended by itself. */
static void end_process(Isolation *isolation, const char *why)
{
    if (isolation->verdict == NULL && !has_ended(isolation->handle))
        isolation->verdict = g_strdup(why);
    (void)syscall(SYS_pidfd_send_signal, isolation->handle, SIGKILL, NULL, 0); /* it may be gone */
}

static void trip_arrive(void *data)
{
    Trip *trip = data;

    g_mutex_lock(&trip->lock);
    trip->arrived = true;
    g_cond_signal(&trip->moved);
    g_mutex_unlock(&trip->lock);
}

static bool trip_wait(Trip *trip, nng_aio *aio, int handle, int64_t deadline)
{
    g_mutex_lock(&trip->lock);
    while (!trip->arrived && !has_ended(handle) && g_get_monotonic_time() < deadline)
        (void)g_cond_wait_until(&trip->moved, &trip->lock, MIN(deadline, in_ms(SLICE_MS)));
    bool arrived = trip->arrived;
    trip->arrived = false;
    g_mutex_unlock(&trip->lock);
    if (!arrived)
        nng_aio_cancel(aio);
    nng_aio_wait(aio);
    return nng_aio_result(aio) == 0;
}

/* NULL if the process ends, or the deadline passes, first. */
static json_t *ask(const Isolation *isolation, const json_t *request, int64_t deadline)
{
    nng_msg *message = link_pack(request);
    nng_ctx context = NNG_CTX_INITIALIZER;
    nng_aio *aio = NULL;
    Trip trip = {0};
    json_t *reply = NULL;

    if (message != NULL && nng_aio_alloc(&aio, trip_arrive, &trip) == 0 &&
        nng_ctx_open(&context, isolation->link.calls) == 0) {
        nng_aio_set_msg(aio, message);
        nng_ctx_send(context, aio);
        if (trip_wait(&trip, aio, isolation->handle, deadline)) {
            message = NULL;
            nng_ctx_recv(context, aio);
            if (trip_wait(&trip, aio, isolation->handle, deadline))
                reply = link_unpack(nng_aio_get_msg(aio));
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
    put_number(event, "number", isolation->told);
    return event;
}

static json_t *take_snapshot(Isolation *isolation)
{
    json_t *volumes = json_array();

    g_mutex_lock(&isolation->lock);
    json_t *snapshot = event_new(isolation);
    FOR_EACH_VALUE(const char, volume, isolation->up)
        push_json(volumes, text_to_json(volume));
    g_mutex_unlock(&isolation->lock);
    put_json(snapshot, "volumes", volumes);
    return snapshot;
}

/* Takes over `snapshot`, which may be NULL. False if the process does not answer. */
static bool sync_with(Isolation *isolation, json_t *snapshot)
{
    g_autoptr(json_t) request = json_object();

    put_number(request, "sync", isolation->heard);
    put_json(request, "snapshot", snapshot);

    g_autoptr(json_t) reply = ask(isolation, request, in_ms(SILENCE_MS));
    g_auto(GStrv) wishes = json_to_strv(json_object_get(reply, "wishes"));
    for (char **volume = wishes; *volume != NULL; volume++)
        host_table.reconcile(*volume);
    isolation->heard = get_number(reply, "last");
    isolation->confirmed = get_number(reply, "seen");
    return reply != NULL;
}

/* Events up to `due` were published a while ago, so those that it has not seen were dropped. */
static bool synchronise(Isolation *isolation, uint64_t due)
{
    return sync_with(isolation, NULL) &&
           (isolation->confirmed >= due || sync_with(isolation, take_snapshot(isolation)));
}

static void note_progress(Isolation *isolation, const json_t *event)
{
    g_mutex_lock(&isolation->lock);
    FOR_EACH(const Call, call, isolation->calls) {
        if (g_strcmp0(call->spec->name, get_text(event, "progress")) == 0) {
            call->watch->done = get_number(event, "done");
            call->watch->total = get_number(event, "total");
        }
    }
    g_mutex_unlock(&isolation->lock);
}

/* Returns whether a sync is called for. */
static bool hear_events(Isolation *isolation)
{
    bool gap = false;

    for (nng_msg *message = NULL;
         nng_recvmsg(isolation->link.up, &message, NNG_FLAG_NONBLOCK) == 0;) {
        g_autoptr(json_t) event = link_unpack(message);
        uint64_t last = get_number(event, "last");

        if (get_text(event, "progress") != NULL) {
            note_progress(isolation, event);
        } else if (get_text(event, "wish") != NULL && last == isolation->heard + 1) {
            isolation->heard = last;
            host_table.reconcile(get_text(event, "wish"));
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

    if (nng_socket_get_int(isolation->link.up, NNG_OPT_RECVFD, &sources[2].fd) != 0)
        return true;
    while (sources[0].revents == 0) {
        g_mutex_lock(&isolation->lock);
        uint64_t told = isolation->told;
        /* isolation_restart cannot end a process that is still starting. */
        bool wanted = is_wanted(isolation) && (!isolation->replacing || isolation->calls->len > 0);
        bool watching = isolation->calls->len > 0 || isolation->confirmed < told;
        isolation->watching = watching;
        g_mutex_unlock(&isolation->lock);
        if (!wanted)
            return false;
        if (poll(sources, G_N_ELEMENTS(sources), watching ? SYNC_MS : -1) > 0 &&
            sources[1].revents != 0)
            (void)eventfd_read(isolation->wake, &wakes); /* it only had to wake us */
        if (!hear_events(isolation) && (!watching || g_get_monotonic_time() < next_sync))
            continue;
        if (!synchronise(isolation, due))
            return true;
        due = told;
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
    if (!link_dial(&isolation->link, isolation->folder, error))
        return false;
    isolation->heard = isolation->confirmed = 0;
    isolation->handle = program_start(&program, STDERR_FILENO, &isolation->pid, error);
    if (isolation->handle < 0)
        link_close(&isolation->link);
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
        tell_news(isolation, true, "its process is running again");
}

/* Ends the process, and says how it ended. No call is told before the process is gone. */
static char *bury_process(Isolation *isolation, bool silent)
{
    siginfo_t ended = {0};

    g_mutex_lock(&isolation->lock);
    isolation->ready = false;
    end_process(isolation, silent ? "it did not answer" : NULL);
    g_mutex_unlock(&isolation->lock);
    (void)TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)isolation->handle, &ended, WEXITED));

    g_mutex_lock(&isolation->lock);
    while (isolation->calls->len > 0)
        g_cond_wait(&isolation->changed, &isolation->lock);
    g_autofree char *verdict = g_steal_pointer(&isolation->verdict);
    g_mutex_unlock(&isolation->lock);
    link_close(&isolation->link);
    fd_clear(&isolation->handle);
    if (verdict != NULL)
        return g_strconcat("its process was killed: ", verdict, NULL);
    return ended.si_code == CLD_EXITED
               ? g_strdup_printf("its process exited with %d", ended.si_status)
               : g_strdup_printf("its process died: %s", g_strsignal(ended.si_status));
}

/* One life of the process. Returns how it ended. */
static char *run_process(Isolation *isolation)
{
    g_autoptr(GError) error = NULL;

    if (!start_process(isolation, &error))
        return g_strdup(error->message);

    bool answers = sync_with(isolation, take_snapshot(isolation));
    if (answers)
        announce_ready(isolation);
    return bury_process(isolation, !answers || watch_process(isolation));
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
            tell_news(isolation, false, cause);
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
        tell_news(isolation, false, "it crashed berthd, so it now runs isolated");
    return isolation;
}

void isolation_free(Isolation *isolation)
{
    if (isolation == NULL)
        return;
    g_mutex_lock(&isolation->lock);
    isolation->quitting = true;
    stir(isolation);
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
    g_mutex_lock(&isolation->lock);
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
    stir(isolation);
    g_mutex_unlock(&isolation->lock);
}

bool isolation_is_on(Isolation *isolation)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&isolation->lock);

    return isolation->on;
}

IsolationState isolation_state(Isolation *isolation)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&isolation->lock);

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
    return error_set(error, REASON_OTHER, "the %s driver is not running%s%s", isolation->name,
                     isolation->error != NULL ? ": " : "",
                     isolation->error != NULL ? isolation->error : "");
}

static bool begin_call(Isolation *isolation, Call *call)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&isolation->lock);

    if (!await_process(isolation, MIN(call->watch->deadline, in_ms(SILENCE_MS)), &call->error))
        return false;
    g_ptr_array_add(isolation->calls, call);
    if (!isolation->watching)
        stir(isolation);
    return true;
}

/* An unanswered call may still be at work, so its volume stays locked until the process is gone. */
static void end_call(Isolation *isolation, Call *call, bool answered)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&isolation->lock);
    bool late = g_get_monotonic_time() >= call->watch->deadline;
    unsigned deaths = isolation->deaths;

    if (!answered)
        end_process(isolation, late ? "a call passed its deadline" : NULL);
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

    g_autoptr(json_t) reply = ask(isolation, request, call->watch->deadline);
    call->outcome = OUTCOME_UNCERTAIN;
    end_call(isolation, call, reply != NULL);
    if (reply != NULL)
        exchange_take_reply(call, reply);
    return call->outcome == OUTCOME_DONE;
}

void isolation_tell(Isolation *isolation, const Call *call)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&isolation->lock);
    const char *volume = call->spec->name;
    bool up = call->operation == OP_NOTIFY_UP;

    if (up ? !g_hash_table_add(isolation->up, g_strdup(volume))
           : !g_hash_table_remove(isolation->up, volume))
        return;
    isolation->told++;
    replace_json(&isolation->context, json_object());
    put_text(isolation->context, "state_dir", call->state_dir);
    if (call->config != NULL)
        put_json(isolation->context, "config", spec_to_json(call->config));
    if (!isolation->ready)
        return;

    json_t *event = event_new(isolation);
    put_text(event, "volume", volume);
    put_flag(event, "up", up);
    link_publish(isolation->link.down, event);
    if (!isolation->watching)
        stir(isolation);
}

bool isolation_restart(Isolation *isolation, GError **error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&isolation->lock);
    unsigned deaths = isolation->deaths;

    isolation->replacing = true;
    for (int64_t until = in_ms(SILENCE_MS);
         isolation->calls->len > 0 &&
         g_cond_wait_until(&isolation->changed, &isolation->lock, until);)
        continue;
    if (isolation->ready && isolation->deaths == deaths)
        end_process(isolation, "it was replaced");
    stir(isolation);
    return await_process(isolation, in_ms(2 * (int64_t)SILENCE_MS), error);
}
