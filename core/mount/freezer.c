/* SPDX-License-Identifier: MIT */
/*
 * berth-freeze: freezes one filesystem for berthd, and thaws it in time whatever becomes of berthd.
 * mount/freezer.h has the protocol. `berth-freeze --recover RUN-DIR` calls freeze_recover().
 */
#include "mount/freezer.h"

#include "mount/fd.h"
#include "mount/freeze.h"
#include "mount/proc.h"

#include <errno.h>
#include <linux/fs.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static bool write_setting(const char *file, const char *text)
{
    g_auto(Fd) fd = open(file, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

/*
 * Puts the freezer out of reach of what may stop or kill berthd. A container may forbid any of
 * these measures, and the record is there for that case, so none of them has to succeed.
 */
static void protect(void)
{
    /* The root of cgroup v2, on a unified and on a hybrid system, and of systemd's v1 hierarchy. */
    static const char *const root_groups[] = {"/sys/fs/cgroup/cgroup.procs",
                                              "/sys/fs/cgroup/unified/cgroup.procs",
                                              "/sys/fs/cgroup/systemd/cgroup.procs"};
    sigset_t signals;

    if (sigfillset(&signals) == 0)
        (void)sigprocmask(SIG_BLOCK, &signals, NULL);
    /* systemd kills and freezes a service by its control group. */
    for (size_t i = 0; i < G_N_ELEMENTS(root_groups); i++)
        (void)write_setting(root_groups[i], "0");
    (void)write_setting("/proc/self/oom_score_adj", "-1000");
    (void)mlockall(MCL_CURRENT | MCL_ONFAULT);
}

/* SIGSTOP cannot be blocked, but SIGCONT from a timer undoes it. Returns an errno. */
static int wake_at(int64_t deadline)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    const struct itimerspec when = {
        .it_value = {.tv_sec = (time_t)(deadline / G_USEC_PER_SEC),
                     .tv_nsec = (long)(deadline % G_USEC_PER_SEC) * 1000}};
    timer_t timer;

    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0 ||
        timer_settime(timer, TIMER_ABSTIME, &when, NULL) < 0)
        return errno;
    return 0;
}

/* Returns whether berthd is still there to be told. */
static bool tell(int64_t code)
{
    return send(FREEZER_SOCKET, &code, sizeof code, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof code;
}

/* Returns an errno. The record is written first, as the freezer may be killed during the call. */
static int freeze(const char *boot_id, int64_t deadline)
{
    int code = g_get_monotonic_time() < deadline ? wake_at(deadline) : ETIMEDOUT;

    if (code != 0)
        return code;
    errno = ENOSPC;
    if (pwrite(FREEZER_RECORD, boot_id, strlen(boot_id), 0) != (ssize_t)strlen(boot_id) ||
        ioctl(FREEZER_FILESYSTEM, FIFREEZE, 0) < 0) {
        code = errno;
        return ftruncate(FREEZER_RECORD, 0) < 0 ? errno : code;
    }
    return 0;
}

/* Returns whether berthd let go before the deadline. */
static bool wait_for_release(int64_t deadline)
{
    struct pollfd released = {.fd = FREEZER_SOCKET, .events = POLLIN};

    for (int64_t left = 0; (left = deadline - g_get_monotonic_time()) > 0;) {
        if (poll(&released, 1, (int)MIN(left / 1000 + 1, G_MAXINT)) > 0)
            return g_get_monotonic_time() < deadline;
    }
    return false;
}

/* Returns an errno. EINVAL means that somebody else has thawed it. */
static int thaw(void)
{
    int code = ioctl(FREEZER_FILESYSTEM, FITHAW, 0) < 0 ? errno : 0;

    if ((code == 0 || code == EINVAL) && ftruncate(FREEZER_RECORD, 0) < 0)
        return errno;
    return code;
}

static int serve(void)
{
    g_autofree char *boot_id = NULL;
    int64_t deadline = 0;

    protect();

    /* The freeze flushes too, but writers would be waiting by then. */
    int code = proc_read_file(BOOT_ID_FILE, &boot_id);
    if (code == 0 && syncfs(FREEZER_FILESYSTEM) < 0)
        code = errno;
    if (!tell(code) || code != 0 ||
        recv(FREEZER_SOCKET, &deadline, sizeof deadline, 0) != sizeof deadline)
        return EXIT_FAILURE;

    code = freeze(boot_id, deadline);
    bool told = tell(code);
    if (code != 0)
        return EXIT_FAILURE;

    bool in_time = told && wait_for_release(deadline);
    code = thaw();
    return tell(code == 0 && !in_time ? ETIMEDOUT : code) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    /* berthd waits for the exit, and a sanitizer's last check may hang if SIGCONT interrupts it. */
    if (argc == 2 && strcmp(argv[1], "--serve") == 0)
        _exit(serve());
    if (argc != 3 || strcmp(argv[1], "--recover") != 0) {
        g_printerr("usage: " FREEZER_PROGRAM " --recover RUN-DIR\n");
        return EXIT_USAGE;
    }
    if (freeze_recover(argv[2], NULL, &error))
        return EXIT_SUCCESS;
    g_printerr(FREEZER_PROGRAM ": %s\n", error->message);
    return EXIT_FAILURE;
}
