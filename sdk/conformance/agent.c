/* SPDX-License-Identifier: MIT */
#include "agent.h"

#include "base/units.h"
#include "contract.h"
#include "watchdog.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_MS = 1000, REAP_MS = 4000, REAP_PAUSE_US = 1000 };

bool message_send(int socket, const json_t *message)
{
    g_autofree char *text = json_to_text(message);

    return TEMP_FAILURE_RETRY(send(socket, text, strlen(text), MSG_NOSIGNAL)) >= 0;
}

json_t *message_receive(int socket)
{
    ssize_t length = TEMP_FAILURE_RETRY(recv(socket, NULL, 0, MSG_PEEK | MSG_TRUNC));
    g_autofree char *text = length > 0 ? g_malloc((size_t)length) : NULL;

    if (text == NULL || TEMP_FAILURE_RETRY(recv(socket, text, (size_t)length, 0)) != length)
        return NULL;
    return json_loadb(text, (size_t)length, 0, NULL);
}

/*
 * Kills the agent and returns its wait status. The wait is bounded, since a process that is stuck
 * in the kernel outlives SIGKILL.
 */
static int end_agent(Agent *agent)
{
    int status = SIGKILL;

    watchdog_pause();
    (void)kill(agent->pid, SIGKILL); /* it may be dead already */
    for (int64_t until = g_get_monotonic_time() + GRACE_MS * G_TIME_SPAN_MILLISECOND +
                         (int64_t)MIN(agent->limit_ms, REAP_MS) * G_TIME_SPAN_MILLISECOND;
         g_get_monotonic_time() < until;) {
        pid_t ended = waitpid(agent->pid, &status, WNOHANG);

        if (ended < 0 || (ended > 0 && !WIFSTOPPED(status)))
            break;
        g_usleep(REAP_PAUSE_US);
    }
    close(agent->socket);
    agent->pid = 0;
    watchdog_reset("looking at the volume");
    return status;
}

void agent_stop(Agent *agent)
{
    if (agent->pid != 0)
        (void)end_agent(agent); /* the status can only say that it was killed */
}

bool agent_report_end(int status, const char *what, GError **error)
{
    return contract_break(
        error, CONTRACT_NO_CRASH,
        WIFSIGNALED(status)
            ? g_strdup_printf("%s crashed: %s", what, g_strsignal(WTERMSIG(status)))
            : g_strdup_printf("%s ended the process with status %d", what, WEXITSTATUS(status)));
}

bool agent_report_hang(const Agent *agent, const char *what, GError **error)
{
    g_autofree char *limit = duration_format(agent->limit_ms);

    return contract_break(error, CONTRACT_DEADLINE,
                          g_strdup_printf("%s did not return in %s, and was killed", what, limit));
}

/* The calls of a serial driver wait for each other, so each adds its time. */
int64_t agent_deadline(const Agent *agent, const json_t *request)
{
    size_t calls = MAX(json_array_size(json_object_get(request, "calls")), 1);

    return g_get_monotonic_time() +
           (int64_t)(agent->limit_ms * calls + GRACE_MS) * G_TIME_SPAN_MILLISECOND;
}

static json_t *await_reply(Agent *agent, int64_t deadline, const char *what, GError **error)
{
    struct pollfd reply = {.fd = agent->socket, .events = POLLIN};

    watchdog_pause();
    while (poll(&reply, 1, GRACE_MS / 10) <= 0) {
        if (g_get_monotonic_time() >= deadline) {
            agent_stop(agent);
            agent_report_hang(agent, what, error);
            return NULL;
        }
    }

    watchdog_reset("looking at the volume after %s", what);

    json_t *message = message_receive(agent->socket);
    if (message == NULL)
        agent_report_end(end_agent(agent), what, error);
    return message;
}

bool agent_start(Agent *agent, GError **error)
{
    int ends[2];

    if (agent->pid != 0)
        return true;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, errno, "cannot make a socket");

    pid_t pid = fork();
    int code = errno;
    if (pid == 0) {
        /* A new session keeps Ctrl-C from the agent, which the suite needs to clean up. */
        if (close(ends[0]) < 0 || setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
            dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
            _exit(EXIT_FAILURE);
        agent_serve(agent->file, ends[1]);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_set_errno(error, code, "cannot start a process");
    }
    agent->pid = pid;
    agent->socket = ends[0];

    g_autoptr(GError) end = NULL;
    g_autoptr(json_t) greeting = await_reply(agent, agent_deadline(agent, NULL), "loading", &end);
    const char *failure = greeting != NULL ? get_text(greeting, "error") : end->message;
    agent->program = (pid_t)get_number(greeting, "pid");
    if (failure == NULL)
        return true;
    agent_stop(agent);
    return contract_break(error, CONTRACT_LOAD, g_strdup(failure));
}

bool agent_send(const Agent *agent, const json_t *request, GError **error)
{
    /* EPIPE means that the agent has died; the wait for its reply reports how. */
    return message_send(agent->socket, request) || errno == EPIPE ||
           error_set_errno(error, errno, "cannot reach the driver's process");
}

json_t *agent_ask(Agent *agent, const json_t *request, const char *what, GError **error)
{
    if (!agent_start(agent, error) || !agent_send(agent, request, error))
        return NULL;
    return await_reply(agent, agent_deadline(agent, request), what, error);
}

bool agent_count_descriptors(const Agent *agent, unsigned *count, GError **error)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/fd", agent->program != 0 ? agent->program : agent->pid);
    g_autoptr(GDir) listing = g_dir_open(path, 0, error);

    if (listing == NULL)
        return false;
    for (*count = 0; g_dir_read_name(listing) != NULL;)
        (*count)++;
    return true;
}
