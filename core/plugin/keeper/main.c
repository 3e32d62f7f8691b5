/* SPDX-License-Identifier: MIT */
/*
 * berth-helper, the keeper of one helper. Only a parent learns how a process has ended, and berthd
 * may be restarted, so each helper has a parent that stays. The keeper starts it, sees it become
 * ready, adopts whatever it puts in the background, stops all that on request, and records its end.
 * plugin/helper-files.h has the files by which the others follow this.
 */
#include "base/fd.h"
#include "mount/proc.h"
#include "plugin/helper-files.h"
#include "plugin/keeper/keeper.h"

#include <berth/driver.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum { LONGEST_PAUSE_MS = 50, PAUSE_SHARE = 4 };

typedef enum Phase { STARTING, RUNNING, LINGERING, TERMINATING, KILLING } Phase;

typedef struct Keeper {
    Orders orders;
    Readiness readiness;
    Phase phase;
    int64_t since, until;  /* of the phase, in monotonic microseconds */
    pid_t helper;          /* the first process */
    int status;            /* of the first process if that failed, or else of the last to end */
    bool late;             /* it was not ready in time */
    GHashTable *signalled; /* the processes that have had this phase's signal */
    Fd record, signals;
} Keeper;

static char *unescape(const json_t *orders, const char *key)
{
    const char *text = get_text(orders, key);

    return text != NULL ? g_strcompress(text) : NULL;
}

static char **unescape_all(const json_t *orders, const char *key)
{
    char **texts = json_to_strv(json_object_get(orders, key));

    for (char **text = texts; *text != NULL; text++) {
        g_autofree char *escaped = *text;

        *text = g_strcompress(escaped);
    }
    return texts;
}

static bool read_orders(Orders *orders)
{
    g_autoptr(json_t) given = json_loadf(stdin, 0, NULL);

    *orders = (Orders){
        .file = unescape(given, "file"),
        .arguments = unescape_all(given, "arguments"),
        .environment = unescape_all(given, "environment"),
        .user = unescape(given, "user"),
        .sign = unescape(given, "sign"),
        .log = unescape(given, "log"),
        .record = unescape(given, "record"),
        .bell = unescape(given, "bell"),
        .ready = (uint32_t)get_number(given, "ready"),
        .flags = (uint32_t)get_number(given, "flags"),
        .stop_us = (int64_t)get_number(given, "stop_ms") * G_TIME_SPAN_MILLISECOND,
        .deadline = (int64_t)get_number(given, "deadline"),
        .unmanaged = get_flag(given, "unmanaged"),
    };
    return orders->file != NULL && orders->log != NULL && orders->record != NULL &&
           orders->bell != NULL && orders->ready <= BERTH_READY_OUTPUT;
}

static void enter(Keeper *keeper, Phase phase)
{
    keeper->phase = phase;
    keeper->since = g_get_monotonic_time();
    keeper->until =
        phase == STARTING ? keeper->orders.deadline : keeper->since + keeper->orders.stop_us;
    g_hash_table_remove_all(keeper->signalled);
}

/* Each child, with its process group. A grandchild outside it becomes a child in its turn. */
static void signal_children(Keeper *keeper, int number)
{
    g_autoptr(GArray) children = proc_children();

    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        pid_t group = getpgid(child);
        pid_t whom = group > 1 && group != getpgrp() ? -group : child;

        if (g_hash_table_add(keeper->signalled, GINT_TO_POINTER(whom)))
            (void)kill(whom, number); /* it may have ended */
    }
}

/* Returns whether any process is left. */
static bool reap(Keeper *keeper)
{
    int status = 0;
    pid_t ended = 0;

    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        if (ended == keeper->readiness.prober) {
            keeper->readiness.answered = status == 0;
            continue;
        }
        if (keeper->phase > RUNNING)
            continue;
        keeper->status = status;
        /* With 0, the first process may have left the work to another. */
        if (ended == keeper->helper && status != 0 &&
            !(keeper->orders.unmanaged && keeper->phase == RUNNING))
            enter(keeper, TERMINATING);
    }
    return ended == 0;
}

/* Empties the helper's input, where a secret that it has not read would stay. */
static void withdraw_input(const Orders *orders)
{
    char rest[BUFSIZ];

    while (!orders->unmanaged && orders->ready != BERTH_READY_STARTED &&
           read(KEEPER_INPUT_FD, rest, sizeof rest) > 0)
        explicit_bzero(rest, sizeof rest);
    close(KEEPER_INPUT_FD);
}

static void look_for_sign(Keeper *keeper)
{
    g_autoptr(json_t) line = json_with("ready", json_true());

    if (readiness_reached(&keeper->readiness)) {
        withdraw_input(&keeper->orders);
        enter(keeper, helper_note(keeper->record, line, NULL) ? RUNNING : KILLING);
    } else if (g_get_monotonic_time() >= keeper->until) {
        keeper->late = true;
        enter(keeper, KILLING);
    }
}

/* Sleeps until there is news. While something is awaited, it looks ever less often. */
static void await_news(Keeper *keeper)
{
    struct pollfd sources[] = {{.fd = KEEPER_CONTROL_FD, .events = POLLIN},
                               {.fd = keeper->signals, .events = POLLIN}};
    int64_t waited_ms = (g_get_monotonic_time() - keeper->since) / G_TIME_SPAN_MILLISECOND;
    int pause = (int)CLAMP(waited_ms / PAUSE_SHARE, 1, LONGEST_PAUSE_MS);
    struct signalfd_siginfo news;
    char order = 0;

    if (poll(sources, G_N_ELEMENTS(sources), keeper->phase == RUNNING ? -1 : pause) <= 0)
        return;
    while (read(keeper->signals, &news, sizeof news) > 0)
        continue;
    if (read(KEEPER_CONTROL_FD, &order, 1) == 1 && keeper->phase <= RUNNING)
        enter(keeper, order == KEEPER_STOP_SOON ? LINGERING : TERMINATING);
}

static void keep(Keeper *keeper)
{
    for (enter(keeper, STARTING);; await_news(keeper)) {
        bool alive = reap(keeper);

        if (keeper->phase == STARTING)
            look_for_sign(keeper);
        /* A helper of start_helper's may have asked another daemon to mount, and ended. */
        if (!alive && !(keeper->phase == STARTING && keeper->orders.unmanaged))
            return;
        if (keeper->phase > RUNNING && keeper->phase < KILLING &&
            g_get_monotonic_time() >= keeper->until)
            enter(keeper, keeper->phase + 1);
        if (keeper->phase >= TERMINATING)
            signal_children(keeper, keeper->phase == KILLING ? SIGKILL : SIGTERM);
    }
}

static char *describe_end(const Keeper *keeper)
{
    g_autofree char *lack = readiness_describe(&keeper->readiness);

    if (keeper->late)
        return g_strdup_printf("%s in time, and was killed", lack);
    if (WIFSIGNALED(keeper->status))
        return g_strdup_printf("was ended by a signal (%s)", g_strsignal(WTERMSIG(keeper->status)));
    return g_strdup_printf("exited with %d%s%s", WEXITSTATUS(keeper->status),
                           keeper->phase == STARTING ? ", and " : "",
                           keeper->phase == STARTING ? lack : "");
}

/*
 * Other signals stay blocked: one that is meant for berthd, or for every process at shutdown, must
 * not take the keeper from a helper that still serves. The standard descriptors held the orders.
 */
static bool detach(Keeper *keeper)
{
    sigset_t all;
    sigset_t child;

    if (sigfillset(&all) < 0 || sigemptyset(&child) < 0 || sigaddset(&child, SIGCHLD) < 0 ||
        sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
        (keeper->signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
        fcntl(KEEPER_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(KEEPER_INPUT_FD, F_SETFD, FD_CLOEXEC) < 0)
        return false;
    return daemon(keeper->orders.unmanaged, 0) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static int open_file(const char *file, int flags)
{
    int fd = open(file, O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0600);

    if (fd < 0) {
        g_printerr("cannot open %s: %s\n", file, g_strerror(errno));
        _exit(EXIT_FAILURE);
    }
    return fd;
}

int main(void)
{
    Keeper keeper = {.signalled = g_hash_table_new(NULL, NULL)};
    GError *error = NULL;

    if (isatty(STDIN_FILENO) || !read_orders(&keeper.orders)) {
        g_printerr(KEEPER_NAME ": only Berth runs this program\n");
        _exit(EXIT_FAILURE);
    }
    keeper.record = open_file(keeper.orders.record, 0);

    int log = open_file(keeper.orders.log, O_CREAT | O_TRUNC);
    int bell = open_file(keeper.orders.bell, O_CREAT);
    if (!detach(&keeper)) {
        g_printerr("cannot go into the background: %s\n", g_strerror(errno));
        _exit(EXIT_FAILURE);
    }
    readiness_begin(&keeper.readiness, &keeper.orders);
    keeper.helper = keeper_launch(&keeper.orders, log, &error);
    close(log);
    if (keeper.helper > 0)
        keep(&keeper);

    json_t *line = json_with("failed", json_boolean(keeper.status != 0));
    put_text(line, "end",
             error != NULL ? g_strconcat("was not started: ", error->message, NULL)
                           : describe_end(&keeper));
    bool noted = helper_note(keeper.record, line, NULL);
    /* In this order, whoever hears the bell finds that the helper has ended. */
    close(KEEPER_CONTROL_FD);
    close(bell);
    _exit(noted ? EXIT_SUCCESS : EXIT_FAILURE);
}
