/* SPDX-License-Identifier: MIT */
#include "plugin/wire/launch.h"

#include "base/text.h"
#include "mount/fd.h"
#include "mount/program.h"
#include "plugin/child.h"
#include "plugin/driver.h"
#include "plugin/wire/bridge.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#define LOCK_FILE "lock"

enum { LONGEST_FOLDER = 96, EXIT_NOT_RUN = 127, FIRST_LINE_BYTES = 128 };

static bool listen_on(Launch *launch, SocketKind kind)
{
    g_autofree char *path = fd_path(launch->folder, socket_name(kind));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    launch->listeners[kind] = fd;
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    return fd >= 0 && (unlinkat(launch->folder, socket_name(kind), 0) == 0 || errno == ENOENT) &&
           bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
           listen(fd, SOMAXCONN) == 0;
}

bool launch_start(Launch *launch, const char *file, const char *folder, GError **error)
{
    *launch = (Launch){.file = g_strdup(file), .handle = -1, .folder = -1};
    for (SocketKind kind = 0; kind < SOCKET_COUNT; kind++)
        launch->listeners[kind] = -1;
    if (driver_is_program(file) && access(file, X_OK) < 0)
        return errno == EACCES ? error_set(error, REASON_DENIED,
                                           "it is not executable; run chmod +x on it, and keep it "
                                           "on a filesystem without noexec")
                               : error_set_errno(error, errno, "it cannot be read");
    if (g_mkdir_with_parents(folder, 0700) < 0 ||
        (launch->folder = open(folder, O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_set_errno(error, errno, "cannot make %s", folder);
    for (SocketKind kind = 0; kind < SOCKET_COUNT; kind++) {
        if (!listen_on(launch, kind))
            return error_set_errno(error, errno, "cannot listen in %s", folder);
    }

    /* A socket's path ends at 107 bytes, so a deep folder is reached through its descriptor. */
    g_autofree char *sockets = strlen(folder) <= LONGEST_FOLDER
                                   ? g_strdup(folder)
                                   : g_strdup_printf("/proc/%d/fd/%d", getpid(), launch->folder);
    const Program program = {
        .arguments = (const char *const[]){CHILD_NAME, file, folder, sockets, NULL},
        .file = "/proc/self/exe",
        .whole_environment = true,
    };
    launch->handle = program_start(&program, STDERR_FILENO, &launch->pid, error);
    return launch->handle >= 0;
}

void launch_stop_listening(Launch *launch)
{
    if (launch->folder < 0)
        return;
    /* What cannot be removed is replaced by the next start. */
    for (SocketKind kind = 0; kind < SOCKET_COUNT; kind++) {
        fd_clear(&launch->listeners[kind]);
        (void)unlinkat(launch->folder, socket_name(kind), 0);
    }
    if (launch->handle >= 0 && launch_has_ended(launch))
        (void)unlinkat(launch->folder, LOCK_FILE, 0);
    fd_clear(&launch->folder);
}

void launch_clear(Launch *launch)
{
    launch_stop_listening(launch);
    fd_clear(&launch->handle);
    g_clear_pointer(&launch->file, g_free);
}

bool launch_has_ended(const Launch *launch)
{
    return poll(&(struct pollfd){.fd = launch->handle, .events = POLLIN}, 1, 0) > 0;
}

void launch_kill(const Launch *launch)
{
    (void)syscall(SYS_pidfd_send_signal, launch->handle, SIGKILL, NULL, 0); /* it may be gone */
}

/* A script fails so if its interpreter is missing, or if it was saved with CRLF or a BOM. */
static char *explain_not_run(const char *file)
{
    g_auto(Fd) fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char line[FIRST_LINE_BYTES + 1] = "";

    if (fd < 0 || read(fd, line, FIRST_LINE_BYTES) < 0 || g_str_has_prefix(line, "\177ELF"))
        return g_strdup("it could not be run: is a library missing?");
    line[strcspn(line, "\n")] = '\0';
    if (g_str_has_prefix(line, "\xef\xbb\xbf"))
        return g_strdup("it could not be run: it starts with a byte order mark; save it without");
    if (g_str_has_suffix(line, "\r"))
        return g_strdup("it could not be run: its lines end in CRLF; save it with LF");
    if (!g_str_has_prefix(line, "#!"))
        return g_strdup("it could not be run: it is no program, and has no #! line");

    g_autofree char *printable = text_printable(line);
    return g_strdup_printf("it could not be run: is all that `%s` needs installed?", printable);
}

char *launch_reap(const Launch *launch)
{
    siginfo_t ended = {0};

    launch_kill(launch);
    /* A program may be a wrapper whose child does the work. Unreaped, it keeps the group's id. */
    if (driver_is_program(launch->file))
        (void)kill(-launch->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)launch->handle, &ended, WEXITED));
    if (ended.si_code != CLD_EXITED)
        return g_strdup_printf("its process died: %s", g_strsignal(ended.si_status));
    if (ended.si_status == EXIT_NOT_RUN && driver_is_program(launch->file))
        return explain_not_run(launch->file);
    return g_strdup_printf("its process exited with %d", ended.si_status);
}

static pid_t tracer_of(pid_t pid)
{
    g_autofree char *file = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *text = NULL;
    const char *line =
        g_file_get_contents(file, &text, NULL, NULL) ? strstr(text, "\nTracerPid:") : NULL;

    return line != NULL ? (pid_t)g_ascii_strtoll(line + strlen("\nTracerPid:"), NULL, 10) : 0;
}

pid_t launch_find_debugger(pid_t pid)
{
    pid_t tracer = tracer_of(pid);

    /* `strace -f berthd` traces every driver, and holds none. */
    return tracer != 0 && tracer != tracer_of(getpid()) ? tracer : 0;
}

/*
 * Waits until the process that an earlier daemon ran is gone. The folder's lock ends with exec, so
 * a program also gets a record lock, which it keeps and which its children do not inherit.
 */
static bool await_predecessor(const char *folder)
{
    struct flock whole = {.l_type = F_WRLCK};
    int fd = open(folder, O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return false;
    fd = openat(fd, LOCK_FILE, O_WRONLY | O_CREAT, 0600); /* NOLINT(android-cloexec-open) */
    return fd >= 0 && fcntl(fd, F_SETLKW, &whole) == 0;
}

static void run_program(const char *file, const char *sockets)
{
    g_autofree char *modules = program_helper("python");
    const char *others = g_getenv("PYTHONPATH");
    g_autofree char *path =
        g_strjoin(":", modules, others != NULL && others[0] != '\0' ? others : NULL, NULL);

    /* Python would otherwise leave caches in folders that belong to a package. */
    if (g_setenv("PYTHONPATH", path, true) && g_setenv("PYTHONDONTWRITEBYTECODE", "1", true))
        execl(file, file, sockets, (char *)NULL);
}

void launch_become_driver(const char *file, const char *folder, const char *sockets)
{
    g_autoptr(GError) error = NULL;
    int status = EXIT_FAILURE;

    if (!await_predecessor(folder)) {
        error_set_errno(&error, errno, "cannot lock %s", folder);
    } else if (driver_is_program(file)) {
        run_program(file, sockets);
        error_set_errno(&error, errno, "cannot run it");
        status = EXIT_NOT_RUN;
    } else {
        bridge_serve(file, sockets, &error);
    }
    g_printerr("warning: the driver %s: %s\n", file, error->message);
    _exit(status);
}
