/* SPDX-License-Identifier: MIT */
/*
 * Preloaded into berthd, this kills it at a chosen point: before any call that changes the machine,
 * or before or after a commit of the journal.
 *
 * While the file $BERTH_TRAP holds a number, each point counts it down. The one that reaches 0 adds
 * its name to $BERTH_TRAP.sprung, and raises SIGKILL. If the file holds a name, the first point of
 * that name does so. With $BERTH_TRAP_MAIN set, only the main thread has points. With
 * $BERTH_TRAP_FILL set, berthd lives, and that file is made to take all the room on its disk.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/loop.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static char counter[PATH_MAX], sprung[PATH_MAX], filler[PATH_MAX];
static bool main_only;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool committing; /* SQLite's own calls are no points then */

__attribute__((constructor)) static void set_up(void)
{
    const char *file = getenv("BERTH_TRAP");

    if (file == NULL || snprintf(counter, sizeof counter, "%s", file) < 0 ||
        snprintf(sprung, sizeof sprung, "%s.sprung", file) < 0 || unsetenv("LD_PRELOAD") < 0)
        abort();
    if (getenv("BERTH_TRAP_FILL") != NULL &&
        snprintf(filler, sizeof filler, "%s", getenv("BERTH_TRAP_FILL")) < 0)
        abort();
    main_only = getenv("BERTH_TRAP_MAIN") != NULL;
}

static void fill_disk(void)
{
    int fd = open(filler, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    off_t end = 0;

    for (off_t size = 1 << 20; size >= 1024; size /= 4) {
        while (REAL(fallocate)(fd, 0, end, size) == 0)
            end += size;
    }
    close(fd);
}

static void spring(const char *name)
{
    int fd = open(sprung, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

    if (filler[0] != '\0')
        fill_disk();
    if (dprintf(fd, "%s\n", name) < 0 || truncate(counter, 0) < 0 ||
        (filler[0] == '\0' && raise(SIGKILL) != 0))
        abort();
    close(fd);
}

static void pass(const char *name)
{
    char wanted[32] = "";
    int fd =
        committing || (main_only && gettid() != getpid()) ? -1 : open(counter, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return;
    pthread_mutex_lock(&lock);
    long left = pread(fd, wanted, sizeof wanted - 1, 0) > 0 ? strtol(wanted, NULL, 10) : 0;
    wanted[strcspn(wanted, "\n")] = '\0';
    if (left == 1 || strcmp(wanted, name) == 0)
        spring(name);
    if (left > 1 && dprintf(fd, "%-8ld", left - 1) < 0)
        abort();
    pthread_mutex_unlock(&lock);
    close(fd);
}

static bool begin_commit(const char *sql)
{
    if (committing || sql == NULL || strncmp(sql, "COMMIT", strlen("COMMIT")) != 0)
        return false;
    pass("before-commit");
    committing = true;
    return true;
}

static int end_commit(bool begun, int status)
{
    if (begun) {
        committing = false;
        pass("after-commit");
    }
    return status;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
int sqlite3_exec(sqlite3 *database, const char *sql, sqlite3_callback callback, void *data,
                 char **message)
{
    bool begun = begin_commit(sql);

    return end_commit(begun, REAL(sqlite3_exec)(database, sql, callback, data, message));
}

int sqlite3_step(sqlite3_stmt *statement)
{
    bool begun = begin_commit(REAL(sqlite3_sql)(statement));

    return end_commit(begun, REAL(sqlite3_step)(statement));
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == LOOP_CONFIGURE)
        pass("loop-attach");
    else if (request == LOOP_CLR_FD)
        pass("loop-detach");
    else if (request == LOOP_SET_CAPACITY)
        pass("loop-resize");
    return REAL(ioctl)(fd, request, argument);
}

#define POINT(name, parameters, ...)                                                               \
    int name parameters                                                                            \
    {                                                                                              \
        pass(#name);                                                                               \
        return REAL(name)(__VA_ARGS__);                                                            \
    }

/* clang-format off */
POINT(mkdirat, (int at, const char *path, mode_t mode), at, path, mode)
POINT(link, (const char *from, const char *to), from, to)
POINT(linkat, (int at, const char *from, int in, const char *to, int how), at, from, in, to, how)
POINT(rename, (const char *from, const char *to), from, to)
POINT(renameat, (int at, const char *from, int in, const char *to), at, from, in, to)
POINT(renameat2, (int at, const char *from, int in, const char *to, unsigned how), at, from, in, to, how)
POINT(symlinkat, (const char *text, int at, const char *path), text, at, path)
POINT(unlink, (const char *path), path)
POINT(unlinkat, (int at, const char *path, int how), at, path, how)
POINT(ftruncate, (int fd, off_t size), fd, size)
POINT(fallocate, (int fd, int how, off_t start, off_t size), fd, how, start, size)
POINT(fchown, (int fd, uid_t user, gid_t group), fd, user, group)
POINT(fchmod, (int fd, mode_t mode), fd, mode)
POINT(fsync, (int fd), fd)
POINT(syncfs, (int fd), fd)
POINT(mount, (const char *from, const char *to, const char *type, unsigned long how, const void *data), from, to, type, how, data)
POINT(move_mount, (int at, const char *from, int in, const char *to, unsigned how), at, from, in, to, how)
POINT(umount2, (const char *path, int how), path, how)
/* clang-format on */

/* The second point leaves a mkfs or a resize at work, with no daemon. */
int posix_spawn(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[],
                char *const environment[])
{
    pass(arguments[0]);

    int code = REAL(posix_spawn)(pid, file, actions, attributes, arguments, environment);
    pass("program-running");
    return code;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
