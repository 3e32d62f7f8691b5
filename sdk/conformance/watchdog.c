/* SPDX-License-Identifier: MIT */
#include "watchdog.h"

#include "agent.h"
#include "base/fd.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { GRACE_MS = 2000, TICK_MS = 20, ABANDONING_SIGNALS = 2 };

/* In memory that both processes have. */
typedef struct Shared {
    atomic_uint resets;
    atomic_bool paused, interrupted;
    Activity activity;
} Shared;

/* The parent's ends, or the child's. */
typedef struct Link {
    Fd messages, output;
} Link;

static volatile sig_atomic_t signals, insisting_signals;

/* Set only in the child. */
static Shared *own;
static int own_socket = -1;

static void note_signal(int number)
{
    signals = 1;
    if (number == SIGINT || number == SIGTERM)
        insisting_signals++;
}

bool watchdog_catch_signals(GError **error)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};

    for (size_t i = 0; i < G_N_ELEMENTS(caught); i++) {
        if (sigaction(caught[i], &action, NULL) < 0)
            return error_set_errno(error, errno, "cannot catch signals");
    }
    return true;
}

bool watchdog_is_interrupted(void)
{
    return signals != 0 || (own != NULL && own->interrupted);
}

void watchdog_send(const json_t *message)
{
    if (own != NULL)
        (void)message_send(own_socket, message); /* if the parent has gone, so will this process */
}

void watchdog_name(const char *subject, const char *volume)
{
    if (own == NULL)
        return;
    g_strlcpy(own->activity.subject, subject, WATCHDOG_TEXT_SIZE);
    g_strlcpy(own->activity.volume, volume, WATCHDOG_TEXT_SIZE);
}

void watchdog_reset(const char *format, ...)
{
    va_list arguments;

    if (own == NULL)
        return;
    va_start(arguments, format);
    g_vsnprintf(own->activity.doing, WATCHDOG_TEXT_SIZE, format, arguments);
    va_end(arguments);
    own->resets++;
    own->paused = false;
}

void watchdog_pause(void)
{
    if (own != NULL)
        own->paused = true;
}

/* A session of its own keeps Ctrl-C from it, which the parent passes on as a wish. */
static _Noreturn void be_child(Watchdog *watchdog, Shared *shared, const Link *link)
{
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        dup2(link->output, STDOUT_FILENO) < 0 || dup2(link->output, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    own = shared;
    own_socket = link->messages;
    watchdog->work(watchdog);
    exit(EXIT_SUCCESS);
}

/* Passes on what the child has sent or printed. Returns false if there was nothing in time. */
static bool relay(Watchdog *watchdog, const Link *link, int timeout_ms)
{
    struct pollfd sources[] = {{.fd = link->output, .events = POLLIN},
                               {.fd = link->messages, .events = POLLIN}};
    char text[BUFSIZ];

    if (poll(sources, G_N_ELEMENTS(sources), timeout_ms) <= 0)
        return false;

    ssize_t length = sources[0].revents != 0 ? read(link->output, text, sizeof text) : 0;
    g_autoptr(json_t) message = sources[1].revents != 0 ? message_receive(link->messages) : NULL;
    if (length > 0)
        (void)fwrite(text, 1, (size_t)length, stderr); /* there is nowhere else to complain */
    if (message != NULL)
        watchdog->hear(watchdog, message);
    return length > 0 || message != NULL;
}

static WatchdogEnd judge_exit(int status, GError **error)
{
    if (status == 0)
        return WATCHDOG_FINISHED;
    if (WIFSIGNALED(status))
        error_set(error, REASON_OTHER, "the test's own process has died: %s",
                  g_strsignal(WTERMSIG(status)));
    else
        error_set(error, REASON_OTHER, "the test's own process exited with %d",
                  WEXITSTATUS(status));
    return WATCHDOG_FAILED;
}

static WatchdogEnd follow(Watchdog *watchdog, pid_t child, Shared *shared, const Link *link,
                          GError **error)
{
    g_autoptr(GTimer) silence = g_timer_new();
    sig_atomic_t earlier = insisting_signals;
    unsigned resets = 0;
    int status = 0;

    while (waitpid(child, &status, WNOHANG) == 0) {
        if (shared->paused || shared->resets != resets)
            g_timer_start(silence);
        resets = shared->resets;
        shared->interrupted = signals != 0;

        bool hung = g_timer_elapsed(silence, NULL) * 1000 > (double)(watchdog->limit_ms + GRACE_MS);
        if (hung || (insisting_signals >= ABANDONING_SIGNALS && insisting_signals > earlier)) {
            (void)kill(child, SIGKILL); /* it may not be able to die */
            return hung ? WATCHDOG_HUNG : WATCHDOG_ABANDONED;
        }
        (void)relay(watchdog, link, TICK_MS);
    }
    return judge_exit(status, error);
}

static void link_clear(Link *link)
{
    fd_clear(&link->messages);
    fd_clear(&link->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Link, link_clear)

static bool link_open(Link *parent, Link *child)
{
    int sockets[2] = {-1, -1};
    int pipes[2] = {-1, -1};
    bool opened = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 &&
                  pipe2(pipes, O_CLOEXEC) == 0;

    *parent = (Link){sockets[0], pipes[0]};
    *child = (Link){sockets[1], pipes[1]};
    return opened;
}

/* The parent keeps the child's ends open too, so that its own never read as ended. */
WatchdogEnd watchdog_run(Watchdog *watchdog, GError **error)
{
    g_auto(Link) ours = {-1, -1};
    g_auto(Link) theirs = {-1, -1};
    Shared *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    WatchdogEnd end = WATCHDOG_FAILED;

    (void)fflush(NULL); /* a failure shows again at the end of the output */

    pid_t child = shared != MAP_FAILED && link_open(&ours, &theirs) ? fork() : -1;
    if (child == 0) {
        link_clear(&ours);
        be_child(watchdog, shared, &theirs);
    }
    if (child < 0) {
        error_set_errno(error, errno, "cannot start a process");
    } else {
        end = follow(watchdog, child, shared, &ours, error);
        watchdog->last = shared->activity;
        /* The time is limited, since a daemon of the driver's may go on printing. */
        for (int64_t until = g_get_monotonic_time() + GRACE_MS * G_TIME_SPAN_MILLISECOND;
             relay(watchdog, &ours, 0) && g_get_monotonic_time() < until;)
            continue;
    }
    if (shared != MAP_FAILED)
        munmap(shared, sizeof *shared);
    return end;
}
