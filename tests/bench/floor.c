/* SPDX-License-Identifier: MIT */
/*
 * floor mount|unmount COUNT SOURCES TARGETS   the bare system calls for COUNT volumes
 * floor time COMMAND...                       one whole process, with its output dropped
 * floor stall FILE COMMAND...                 a database's writes to FILE, while COMMAND runs
 *
 * Each prints the microseconds that it took; stall prints those of the slowest write.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct Paths {
    char source[PATH_MAX], folder[PATH_MAX], target[PATH_MAX];
} Paths;

static long long now(void)
{
    struct timespec time;

    if (clock_gettime(CLOCK_MONOTONIC, &time) < 0)
        err(1, "clock_gettime");
    return (long long)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void mount_one(const Paths *paths)
{
    if (mkdir(paths->folder, 0755) < 0 || mkdir(paths->target, 0755) < 0)
        err(1, "mkdir %s", paths->target);

    int tree = open_tree(AT_FDCWD, paths->source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (tree < 0 || move_mount(tree, "", AT_FDCWD, paths->target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        err(1, "mount %s", paths->target);
    close(tree);
}

static void unmount_one(const Paths *paths)
{
    if (umount2(paths->target, 0) < 0 || rmdir(paths->target) < 0 || rmdir(paths->folder) < 0)
        err(1, "unmount %s", paths->target);
}

static void repeat(void (*action)(const Paths *paths), char *const *arguments)
{
    Paths paths;

    for (long i = 1, count = strtol(arguments[0], NULL, 10); i <= count; i++) {
        if (snprintf(paths.source, PATH_MAX, "%s/%ld", arguments[1], i) >= PATH_MAX ||
            snprintf(paths.folder, PATH_MAX, "%s/w%ld", arguments[2], i) >= PATH_MAX ||
            snprintf(paths.target, PATH_MAX, "%s/m", paths.folder) >= PATH_MAX)
            errx(1, "a path is too long");
        action(&paths);
    }
}

static pid_t start(char *const *command)
{
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;

    if (posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) != 0 ||
        posix_spawnp(&pid, command[0], &actions, NULL, command, environ) != 0 ||
        posix_spawn_file_actions_destroy(&actions) != 0)
        errx(1, "cannot run %s", command[0]);
    return pid;
}

/* `options` are waitpid's. A command that failed ends this program. */
static bool has_ended(pid_t pid, int options)
{
    int status = 0;
    pid_t ended = waitpid(pid, &status, options);

    if (ended < 0 || status != 0)
        errx(1, "the command failed");
    return ended == pid;
}

/* Overwrites and syncs one page after another, all over the file, until the command has ended. */
static long long slowest_write(const char *file, char *const *command)
{
    enum { PAGE = 4096, STRIDE = 7919 };
    static const char page[PAGE] = "a row";
    int fd = open(file, O_WRONLY | O_DSYNC | O_CLOEXEC);
    off_t pages = lseek(fd, 0, SEEK_END) / PAGE;
    long long slowest = 0;

    if (pages <= 0)
        errx(1, "%s is missing or empty", file);

    pid_t pid = start(command);
    for (off_t i = 0; !has_ended(pid, WNOHANG); i++) {
        long long began = now();

        if (pwrite(fd, page, PAGE, i * STRIDE % pages * PAGE) != PAGE)
            err(1, "write %s", file);

        long long took = now() - began;
        slowest = took > slowest ? took : slowest;
    }
    return slowest;
}

int main(int argc, char **argv)
{
    long long began = now();

    if (argc > 3 && strcmp(argv[1], "stall") == 0)
        return printf("%lld\n", slowest_write(argv[2], argv + 3)) < 0;
    if (argc > 2 && strcmp(argv[1], "time") == 0)
        (void)has_ended(start(argv + 2), 0);
    else if (argc == 5 && strcmp(argv[1], "mount") == 0)
        repeat(mount_one, argv + 2);
    else if (argc == 5 && strcmp(argv[1], "unmount") == 0)
        repeat(unmount_one, argv + 2);
    else
        errx(2, "usage: floor mount|unmount COUNT SOURCES TARGETS, floor time COMMAND..., "
                "or floor stall FILE COMMAND...");
    return printf("%lld\n", now() - began) < 0;
}
