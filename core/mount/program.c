/* SPDX-License-Identifier: MIT */
/* Starts a program with posix_spawn, waits for it through a pidfd, and collects its output. */
#include "mount/program.h"

#include "mount/fd.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { OUTPUT_LIMIT = 1 << 20, CANCEL_CHECK_MS = 100, MAX_QUOTED_BYTES = 400 };
enum { STANDARD_FDS = 3, MAX_FDS = STANDARD_FDS + PROGRAM_MAX_INHERITED };

void output_clear(Output *output)
{
    g_clear_pointer(&output->output, g_free);
    g_clear_pointer(&output->errors, g_free);
}

static char *search_path(void)
{
    const char *given = g_getenv("PATH");

    return given != NULL ? g_strconcat(given, ":" SYSTEM_PATH, NULL) : g_strdup(SYSTEM_PATH);
}

static char *find_program(const char *name, const char *path)
{
    g_auto(GStrv) folders = g_strsplit(path, ":", -1);

    if (strchr(name, '/') != NULL)
        return g_strdup(name);
    for (char **folder = folders; *folder != NULL; folder++) {
        g_autofree char *file = g_build_filename(*folder, name, NULL);

        if (file[0] == '/' && access(file, X_OK) == 0)
            return g_steal_pointer(&file);
    }
    return NULL;
}

char *program_find(const char *name, GError **error)
{
    g_autofree char *path = search_path();
    char *file = find_program(name, path);

    if (file == NULL)
        error_set(error, REASON_UNSUPPORTED, "%s is not installed", name);
    return file;
}

char *program_helper(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self != NULL ? self : HELPER_DIR "/");
    static const char *const places[] = {".", "../libexec/berth"};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *file = g_build_filename(folder, places[i], name, NULL);

        if (access(file, X_OK) == 0)
            return g_steal_pointer(&file);
    }
    return g_build_filename(HELPER_DIR, name, NULL);
}

static char **environment_for(const Program *program, const char *path)
{
    /* Drop NOTIFY_SOCKET, since only the daemon itself may notify its service manager. */
    if (program->whole_environment)
        return g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");

    char **environment = g_strdupv((char **)program->environment);
    environment = g_environ_setenv(environment, "PATH", path, false);
    return g_environ_setenv(environment, "LC_ALL", "C", false);
}

/* Returns an errno. `fds` become its descriptors from 0 on. */
static int spawn(const char *file, char *const *arguments, char *const *environment, const int *fds,
                 int count, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    int failed = posix_spawn_file_actions_init(&actions) | posix_spawnattr_init(&attributes) |
                 sigemptyset(&none) | sigfillset(&all);

    for (int i = 0; i < count; i++)
        failed |= posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    failed |= posix_spawn_file_actions_addclosefrom_np(&actions, count) |
              posix_spawnattr_setsigmask(&attributes, &none) |
              posix_spawnattr_setsigdefault(&attributes, &all) |
              posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                        POSIX_SPAWN_SETSIGDEF);
    int code = failed != 0 ? ENOMEM
                           : posix_spawn(pid, file, &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* Returns an errno. `fds` has the standard three, and room for those that the program inherits. */
static int spawn_program(const Program *program, const char *file, char *const *environment,
                         int fds[MAX_FDS], pid_t *pid)
{
    bool keeps_one = program->keep_fd > 0;
    const int *inherited = keeps_one ? &program->keep_fd : program->inherited;
    int count = STANDARD_FDS + (keeps_one ? 1 : (int)program->inherited_count);
    int code = 0;

    /* They are copied to higher numbers, so that putting one in its place cannot close another. */
    for (int i = STANDARD_FDS; i < count; i++) {
        fds[i] = fcntl(inherited[i - STANDARD_FDS], F_DUPFD_CLOEXEC, MAX_FDS);
        if (fds[i] < 0)
            code = errno;
    }
    if (code == 0)
        code = spawn(file, (char *const *)program->arguments, environment, fds, count, pid);
    for (int i = STANDARD_FDS; i < count; i++)
        fd_clear(&fds[i]);
    return code;
}

/* Files in memory stand in for pipes: neither side can block the other. */
static int memory_file(const char *text)
{
    g_auto(Fd) fd = memfd_create("berth", MFD_CLOEXEC);

    if (fd >= 0 && text != NULL && pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text))
        return -1;
    return fd_steal(&fd);
}

static char *read_back(int fd)
{
    size_t size = (size_t)CLAMP(lseek(fd, 0, SEEK_END), 0, OUTPUT_LIMIT);
    char *text = g_malloc(size + 1);
    ssize_t length = pread(fd, text, size, 0);

    text[MAX(length, 0)] = '\0';
    return text;
}

/* Returns a pidfd, or -1. */
static int launch(const Program *program, int output, int errors, pid_t *pid, GError **error)
{
    const char *name = program->arguments[0];
    g_autofree char *path = search_path();
    g_autofree char *file = find_program(program->file != NULL ? program->file : name, path);
    g_auto(GStrv) environment = environment_for(program, path);
    g_auto(Fd) input = memory_file(program->input);
    int fds[MAX_FDS] = {input, output, errors};

    if (file == NULL) {
        error_set(error, REASON_UNSUPPORTED, "%s is not installed", name);
        return -1;
    }
    int code = input < 0 || output < 0 || errors < 0
                   ? errno
                   : spawn_program(program, file, environment, fds, pid);
    int handle = code == 0 ? (int)syscall(SYS_pidfd_open, *pid, 0) : -1;
    if (code == 0 && handle < 0) {
        code = errno;
        if (kill(-*pid, SIGKILL) == 0)
            (void)waitpid(*pid, NULL, 0); /* the first error is the one to report */
    }
    if (code != 0)
        error_set(error, REASON_OTHER, "cannot run %s: %s",
                  program->inherited != NULL ? file : name, g_strerror(code));
    return handle;
}

int program_start(const Program *program, int log, pid_t *pid, GError **error)
{
    return launch(program, log, log, pid, error);
}

static bool ends_in_time(int handle, const Program *program, const Watch *watch)
{
    struct pollfd ended = {.fd = handle, .events = POLLIN};

    while (poll(&ended, 1, CANCEL_CHECK_MS) <= 0) {
        if (watch_is_over(watch) ||
            (program->deadline != 0 && g_get_monotonic_time() >= program->deadline))
            return false;
    }
    return true;
}

bool program_run(const Program *program, const Watch *watch, Output *output, GError **error)
{
    const char *name = program->arguments[0];
    g_auto(Fd) out = memory_file(NULL);
    g_auto(Fd) errors = memory_file(NULL);
    pid_t pid = 0;
    int status = 0;
    g_auto(Fd) handle =
        launch(program, out, program->whole_environment ? STDERR_FILENO : errors, &pid, error);

    if (handle < 0)
        return false;
    output->started = true;
    bool in_time = ends_in_time(handle, program, watch);
    if (!in_time && kill(-pid, SIGKILL) < 0)
        return error_set_errno(error, errno, "cannot stop %s", name);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_set_errno(error, errno, "cannot wait for %s", name);
    output->output = read_back(out);
    output->errors = read_back(errors);
    if (!in_time)
        return error_set(error, REASON_OTHER, "%s did not finish in time, and was killed", name);
    if (WIFSIGNALED(status))
        return error_set(error, REASON_OTHER, "%s crashed: %s", name,
                         g_strsignal(WTERMSIG(status)));
    output->status = WEXITSTATUS(status);
    return true;
}

bool program_report_failure(const Program *program, const Output *output, GError **error)
{
    g_autofree char *words = g_strdup(output->errors[0] != '\0' ? output->errors : output->output);
    char *usage = strstr(words, "Usage:");

    if (usage != NULL)
        *usage = '\0';
    g_strstrip(g_strdelimit(words, "\n\t", ' '));
    size_t length = strlen(words);
    return error_set(error, REASON_OTHER, "%s exited with %d%s%s", program->arguments[0],
                     output->status, length > 0 ? ": " : "",
                     words + length - MIN(length, MAX_QUOTED_BYTES));
}

bool program_check(const Program *program, const Watch *watch, GError **error)
{
    g_auto(Output) output = {0};

    return program_run(program, watch, &output, error) &&
           (output.status == 0 || program_report_failure(program, &output, error));
}
