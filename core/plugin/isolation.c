/* SPDX-License-Identifier: MIT */
#include "plugin/isolation.h"

#include "base/fd.h"
#include "base/text.h"
#include "plugin/process.h"
#include "plugin/wire/dispatch.h"
#include "plugin/wire/feed.h"
#include "plugin/wire/launch.h"

#include <errno.h>
#include <sys/eventfd.h>

enum {
    PATIENCE_MS = 5000, /* of a call, for a process; and of a restart, for the calls under way */
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 120000,
    STEADY_MS = 10000,       /* a process that lasted so long starts the back-off afresh */
    FAULT_SHOWN_MS = 600000, /* for so long, a breach of the protocol stays in the state */
};

struct Isolation {
    char *name, *file, *folder;
    bool forced;
    bool temporary; /* it is no daemon's, and its folder goes with it */
    int wake;       /* an eventfd for the supervisor */

    GMutex lock; /* guards the fields below */
    GCond changed;
    GThread *supervisor;
    IsolationCheck *check;
    Driver *checked;
    int64_t start_ms;
    bool on, quitting, replacing;
    Link *link;      /* NULL while there is no process that answers */
    unsigned calls;  /* how many are under way */
    unsigned deaths; /* how many of its processes have ended */
    unsigned restarts;
    char *error, *fault;
    int64_t fault_until;

    Feed feed;
    bool watching; /* the supervisor looks at the feed periodically, so it need not be woken */
    /* Those of the last call, for the services that a driver asks for outside of calls. */
    Spec *config;
    char *state_dir;
};

static void (*_Atomic news_callback)(const char *driver, bool good, const char *message);
static char *scratch;

void isolation_on_news(void (*callback)(const char *driver, bool good, const char *message))
{
    news_callback = callback;
}

void isolation_announce(const Isolation *isolation, bool good, const char *message)
{
    void (*callback)(const char *, bool, const char *) = news_callback;

    if (callback != NULL && !isolation->temporary)
        callback(isolation->name, good, message);
}

static void wake_supervisor(Isolation *isolation)
{
    (void)eventfd_write(isolation->wake, 1); /* fails only if the counter is full */
    g_cond_broadcast(&isolation->changed);
}

/* With the lock held: whether there should be a process. */
static bool is_wanted(const Isolation *isolation)
{
    return !isolation->quitting && (isolation->on || isolation->calls > 0);
}

static void serve_alone(Isolation *isolation, Link *link)
{
    for (ServiceRequest *request = NULL; (request = link_take_request(link)) != NULL;) {
        g_mutex_lock(&isolation->lock);
        g_autoptr(Spec) config = isolation->config != NULL ? spec_ref(isolation->config) : NULL;
        g_autofree char *state_dir = g_strdup(isolation->state_dir);
        g_mutex_unlock(&isolation->lock);

        link_answer(link, request,
                    dispatch_alone(isolation->name, config, state_dir, request->body));
    }
}

/* With the lock held. */
static void take_into_use(Isolation *isolation, Link *link, const json_t *description)
{
    if (isolation->temporary && isolation->deaths == 0 && get_text(description, "name") != NULL)
        text_set(&isolation->name, get_text(description, "name"));
    if (isolation->error != NULL)
        isolation_announce(isolation, true, "its process is running again");
    g_clear_pointer(&isolation->error, g_free);
    isolation->link = link;
    isolation->restarts += isolation->deaths > 0 ? 1 : 0;
    feed_restart(&isolation->feed);
    g_cond_broadcast(&isolation->changed);
}

/* Acts on what has changed. False if the process is no longer wanted. */
static bool review(Isolation *isolation, Link *link, int *timeout_ms)
{
    const json_t *description = link_description(link);

    LOCK_SCOPE(&isolation->lock);
    if (!is_wanted(isolation) || (isolation->replacing && isolation->calls == 0))
        return false;
    if (isolation->link == NULL && description != NULL)
        take_into_use(isolation, link, description);
    isolation->watching = isolation->link != NULL && feed_repair(&isolation->feed, link);
    *timeout_ms = isolation->watching ? SYNC_MS : -1;
    return true;
}

static Link *start_process(Isolation *isolation, GError **error)
{
    g_mutex_lock(&isolation->lock);
    IsolationCheck *check = isolation->check;
    Driver *driver = isolation->checked;
    int64_t start_ms = isolation->start_ms;
    g_mutex_unlock(&isolation->lock);

    return check == NULL || check(driver, error)
               ? link_open(isolation->file, isolation->folder, start_ms, error)
               : NULL;
}

/* Starts the process and supervises it until it ends. Returns how it ended. */
static char *run_process(Isolation *isolation, bool *at_fault)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Link) link = start_process(isolation, &error);
    int timeout_ms = -1;

    if (link == NULL)
        return g_strdup(error->message);
    while (review(isolation, link, &timeout_ms) && link_pump(link, isolation->wake, timeout_ms))
        serve_alone(isolation, link);
    g_mutex_lock(&isolation->lock);
    isolation->link = NULL;
    g_mutex_unlock(&isolation->lock);
    return link_close(link, at_fault);
}

/* With the lock held. It takes over `cause`. */
static void note_end(Isolation *isolation, char *cause, bool at_fault)
{
    g_free(isolation->error);
    isolation->error = cause;
    isolation->deaths++;
    if (at_fault) {
        text_set(&isolation->fault, cause);
        isolation->fault_until = in_ms(FAULT_SHOWN_MS);
    }
    if (isolation->replacing || !is_wanted(isolation))
        g_clear_pointer(&isolation->error, g_free);
    else
        isolation_announce(isolation, false, cause);
    g_cond_broadcast(&isolation->changed);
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
        bool at_fault = false;
        char *cause = run_process(isolation, &at_fault);

        g_mutex_lock(&isolation->lock);
        note_end(isolation, cause, at_fault);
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

/* It takes over `folder`. */
static Isolation *allocate(const char *name, const char *file, char *folder)
{
    Isolation *isolation = g_new(Isolation, 1);

    *isolation = (Isolation){
        .name = g_strdup(name), .file = g_strdup(file), .wake = -1, .start_ms = LOAD_SLOW_MS};
    isolation->folder = folder;
    feed_init(&isolation->feed);
    return isolation;
}

Isolation *isolation_new(const char *name, const char *file, const char *run_dir, bool forced)
{
    Isolation *isolation = allocate(name, file, g_build_filename(run_dir, "drivers", name, NULL));

    isolation->forced = forced;
    isolation_set(isolation, false);
    if (forced)
        isolation_announce(isolation, false, "it crashed berthd, so it now runs isolated");
    return isolation;
}

void isolation_use_scratch(const char *folder)
{
    text_set(&scratch, folder);
}

/* NULL if the first process ends before it has described itself. */
static json_t *await_description(Isolation *isolation, GError **error)
{
    LOCK_SCOPE(&isolation->lock);

    while (isolation->link == NULL && isolation->error == NULL)
        g_cond_wait(&isolation->changed, &isolation->lock);
    isolation->start_ms = LOAD_SLOW_MS;
    if (isolation->link != NULL)
        return json_incref(link_description(isolation->link));
    error_set(error, REASON_INVALID, "%s", isolation->error);
    return NULL;
}

Isolation *isolation_try(const char *file, int64_t limit_ms, json_t **description, GError **error)
{
    const char *parent = scratch != NULL ? scratch : g_get_tmp_dir();
    g_autofree char *folder = g_build_filename(parent, ".berth-XXXXXX", NULL);
    g_autofree char *name = g_path_get_basename(file);

    if (g_mkdtemp(folder) == NULL) {
        error_set_errno(error, errno, "cannot make a folder for its sockets in %s", parent);
        return NULL;
    }

    Isolation *isolation = allocate(name, file, g_steal_pointer(&folder));
    isolation->temporary = true;
    isolation->start_ms = limit_ms;
    isolation_set(isolation, true);
    *description = await_description(isolation, error);
    if (*description == NULL)
        g_clear_pointer(&isolation, isolation_free);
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
    if (isolation->temporary)
        (void)rmdir(isolation->folder); /* what the driver has put there is not ours to remove */
    fd_clear(&isolation->wake);
    feed_clear(&isolation->feed);
    spec_replace(&isolation->config, NULL);
    g_free(isolation->state_dir);
    g_free(isolation->error);
    g_free(isolation->fault);
    g_free(isolation->name);
    g_free(isolation->file);
    g_free(isolation->folder);
    g_free(isolation);
}

void isolation_check_starts(Isolation *isolation, IsolationCheck *check, Driver *driver)
{
    LOCK_SCOPE(&isolation->lock);

    isolation->check = check;
    isolation->checked = driver;
}

void isolation_set(Isolation *isolation, bool on)
{
    LOCK_SCOPE(&isolation->lock);
    isolation->on = on || isolation->forced || driver_is_program(isolation->file);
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
    pid_t pid = isolation->link != NULL ? link_pid(isolation->link) : 0;
    bool recent = g_get_monotonic_time() < isolation->fault_until;

    return (IsolationState){
        .on = isolation->on,
        .forced = isolation->forced,
        .pid = pid,
        .debugger = pid != 0 ? launch_find_debugger(pid) : 0,
        .error = isolation->on ? g_strdup(isolation->error) : NULL,
        .fault = recent ? g_strdup(isolation->fault) : NULL,
        .restarts = isolation->restarts,
    };
}

void isolation_state_clear(IsolationState *state)
{
    g_clear_pointer(&state->error, g_free);
    g_clear_pointer(&state->fault, g_free);
}

/* With the lock held. */
static bool has_process(const Isolation *isolation)
{
    return isolation->link != NULL && !isolation->replacing && link_is_alive(isolation->link);
}

/* With the lock held. */
static bool report_down(const Isolation *isolation, GError **error)
{
    if (isolation->error == NULL)
        return error_set(error, REASON_OTHER, "the %s driver %s", isolation->name,
                         isolation->on ? "is still starting" : "is not running");
    return error_set(error, REASON_OTHER, "the %s driver is not running: %s", isolation->name,
                     isolation->error);
}

/* With the lock held. */
static void note_surroundings(Isolation *isolation, const Call *call)
{
    if (call->state_dir == NULL)
        return;
    spec_replace(&isolation->config, call->config);
    if (isolation->state_dir == NULL)
        isolation->state_dir = g_strdup(call->state_dir);
}

static Link *begin_call(Isolation *isolation, const Call *call, GError **error)
{
    LOCK_SCOPE(&isolation->lock);

    for (int64_t until = MIN(call->watch->deadline, in_ms(PATIENCE_MS));
         isolation->on && !has_process(isolation) &&
         g_cond_wait_until(&isolation->changed, &isolation->lock, until);)
        continue;
    if (isolation->link == NULL || isolation->replacing) {
        report_down(isolation, error);
        return NULL;
    }
    note_surroundings(isolation, call);
    isolation->calls++;
    return link_ref(isolation->link);
}

json_t *isolation_ask(Isolation *isolation, Call *call, json_t *request, Outcome *outcome,
                      GError **error)
{
    g_autoptr(Link) link = begin_call(isolation, call, error);

    *outcome = OUTCOME_TRY_AGAIN;
    if (link == NULL)
        return NULL;

    json_t *reply = link_ask(link, call, request, outcome, error);
    LOCK_SCOPE(&isolation->lock);
    if (--isolation->calls == 0 && (isolation->replacing || !isolation->on))
        wake_supervisor(isolation);
    return reply;
}

void isolation_notify(Isolation *isolation, const Call *call)
{
    LOCK_SCOPE(&isolation->lock);

    note_surroundings(isolation, call);
    feed_note(&isolation->feed, call, isolation->link);
    if (isolation->link != NULL && !isolation->watching)
        wake_supervisor(isolation);
}

/* With the lock held. */
static void await_start(Isolation *isolation)
{
    for (int64_t until = in_ms(LOAD_SLOW_MS);
         isolation->on && !has_process(isolation) && isolation->error == NULL &&
         g_cond_wait_until(&isolation->changed, &isolation->lock, until);)
        continue;
}

void isolation_await_start(Isolation *isolation)
{
    LOCK_SCOPE(&isolation->lock);

    await_start(isolation);
}

bool isolation_restart(Isolation *isolation, GError **error)
{
    LOCK_SCOPE(&isolation->lock);
    unsigned deaths = isolation->deaths;

    isolation->replacing = true;
    isolation->fault_until = 0;
    g_clear_pointer(&isolation->error, g_free);
    wake_supervisor(isolation);
    for (int64_t until = in_ms(PATIENCE_MS);
         isolation->link != NULL && isolation->deaths == deaths &&
         g_cond_wait_until(&isolation->changed, &isolation->lock, until);)
        continue;
    if (isolation->link != NULL && isolation->replacing)
        link_kill(isolation->link, "it was replaced");
    await_start(isolation);
    return has_process(isolation) || report_down(isolation, error);
}
