/* SPDX-License-Identifier: MIT */
/*
 * Kills the agent at a chosen system call. A timer would seldom hit the few microseconds between
 * two changes, and never the same ones twice; with ptrace, a failure repeats on every run.
 */
#include "agent.h"
#include "contract.h"
#include "mount/proc.h"
#include "plugin/helper-files.h"
#include "watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ptrace.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYSCALL_STOP = SIGTRAP | 0x80, ORPHAN_MS = 10000, DAEMON_MS = 500, ORPHAN_PAUSE_US = 5000 };

/* glibc's ptrace() would have these numbers cast to pointers. */
static long trace(long request, pid_t pid, unsigned long address, unsigned long data)
{
    return syscall(SYS_ptrace, request, (long)pid, address, data);
}

static bool is_about_to_change(pid_t pid)
{
    /* clang-format off */
    static const uint64_t harmless[] = {
        SYS_read, SYS_pread64, SYS_recvfrom, SYS_close, SYS_statx, SYS_getdents64, SYS_faccessat,
        SYS_faccessat2, SYS_readlinkat, SYS_brk, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_futex,
        SYS_getpid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrandom, SYS_fsync,
        SYS_fdatasync, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_sigaltstack, SYS_prctl,
#if __SIZEOF_LONG__ == 8
        SYS_lseek, SYS_fstat, SYS_fcntl, SYS_statfs, SYS_fstatfs, SYS_clock_gettime, SYS_mmap,
#else
        SYS_fcntl64, SYS_statfs64, SYS_fstatfs64, SYS_clock_gettime64, SYS_futex_time64,
#endif
#ifdef SYS_mmap2
        SYS_mmap2,
#endif
#ifdef SYS__llseek
        SYS__llseek,
#endif
#ifdef SYS_newfstatat
        SYS_newfstatat,
#endif
#ifdef SYS_access
        SYS_access, SYS_readlink, SYS_poll,
#endif
    };
    /* clang-format on */
    struct ptrace_syscall_info call = {0};

    if (trace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, (unsigned long)&call) < 0 ||
        call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++) {
        if (call.entry.nr == harmless[i])
            return false;
    }
    return call.entry.nr != SYS_openat || (call.entry.args[2] & (O_CREAT | O_TRUNC)) != 0;
}

/* SIGCHLD is blocked, so none is lost between waitpid() and sigtimedwait(). */
static bool await_stop(Agent *agent, const sigset_t *child, int64_t deadline, const char *what,
                       int *status, GError **error)
{
    const struct timespec pause = {.tv_nsec = 50000000};
    pid_t changed = 0;

    while (g_get_monotonic_time() < deadline &&
           (changed = waitpid(agent->pid, status, WNOHANG)) == 0)
        (void)sigtimedwait(child, NULL, &pause); /* whatever ends it, look again */
    if (changed < 0)
        return error_set_errno(error, errno, "cannot wait for the driver's process");
    if (changed == 0)
        return agent_report_hang(agent, what, error);
    if (WIFSTOPPED(*status))
        return true;
    close(agent->socket);
    agent->pid = 0;
    return agent_report_end(*status, what, error);
}

static bool run_to_point(Agent *agent, const json_t *request, const sigset_t *child, unsigned point,
                         const char *what, bool *finished, GError **error)
{
    struct pollfd reply = {.fd = agent->socket, .events = POLLIN};
    int64_t deadline = agent_deadline(agent, request);
    int status = 0;

    if (trace(PTRACE_SEIZE, agent->pid, 0, PTRACE_O_TRACESYSGOOD) < 0 ||
        trace(PTRACE_INTERRUPT, agent->pid, 0, 0) < 0)
        return contract_skip(error, "this machine does not allow ptrace");
    if (!await_stop(agent, child, deadline, what, &status, error) ||
        !agent_send(agent, request, error))
        return false;
    while (point > 0 && poll(&reply, 1, 0) <= 0) {
        bool signalled = WSTOPSIG(status) != SYSCALL_STOP && (unsigned)status >> 16U == 0;

        if (trace(PTRACE_SYSCALL, agent->pid, 0, signalled ? (unsigned)WSTOPSIG(status) : 0) < 0)
            return error_set_errno(error, errno, "cannot trace the driver's process");
        if (!await_stop(agent, child, deadline, what, &status, error))
            return false;
        if (WSTOPSIG(status) == SYSCALL_STOP && is_about_to_change(agent->pid))
            point--;
    }
    *finished = point > 0;
    return true;
}

/* A helper's keeper is meant to outlive the driver, and the host deals with it. */
static bool has_orphans(void)
{
    pid_t ended = 0;

    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;

    g_autoptr(GArray) children = ended == 0 ? proc_children() : NULL;
    for (guint i = 0; children != NULL && i < children->len; i++) {
        g_autofree char *file = g_strdup_printf("/proc/%d/comm", g_array_index(children, pid_t, i));
        g_autofree char *name = NULL;

        if (proc_read_file(file, &name) == 0 && !g_str_equal(name, KEEPER_NAME))
            return true;
    }
    return false;
}

/*
 * Waits for the killed driver's programs, which run on and may still change something. Once one
 * has turned out to be a daemon, later waits are short.
 */
static void await_orphans(Agent *agent)
{
    uint64_t limit_ms = MIN(agent->starts_daemons ? DAEMON_MS : ORPHAN_MS, agent->limit_ms);
    int64_t deadline = g_get_monotonic_time() + (int64_t)limit_ms * G_TIME_SPAN_MILLISECOND;

    watchdog_pause();
    while (has_orphans()) {
        if (g_get_monotonic_time() >= deadline) {
            agent->starts_daemons = true;
            return;
        }
        g_usleep(ORPHAN_PAUSE_US);
    }
}

bool agent_kill_during(Agent *agent, const json_t *request, unsigned point, const char *what,
                       bool *finished, GError **error)
{
    sigset_t child;

    if (!agent_start(agent, error))
        return false;
    if (sigemptyset(&child) < 0 || sigaddset(&child, SIGCHLD) < 0 ||
        sigprocmask(SIG_BLOCK, &child, NULL) < 0)
        return error_set_errno(error, errno, "cannot block SIGCHLD");

    watchdog_pause();

    bool reached = run_to_point(agent, request, &child, point, what, finished, error);
    agent_stop(agent);
    await_orphans(agent);
    watchdog_reset("looking at the volume after %s was killed", what);
    (void)sigprocmask(SIG_UNBLOCK, &child, NULL); /* the same arguments have just been accepted */
    return reached;
}
