/* SPDX-License-Identifier: MIT */
#include "daemon/folders.h"

#include "base/fd.h"

#include <glib-unix.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/inotify.h>

/* Repair waits this long, so that an `rm -r` of the run folder can finish first. */
enum { REPAIR_DELAY_MS = 100 };

/*
 * A thread that is stuck in the kernel outlives SIGKILL, and keeps open all descriptors that it
 * shares. So a lock belongs to an idle thread with a descriptor table of its own.
 */
typedef struct Lock {
    pthread_t keeper;
    sem_t taken, released;
    int fd;    /* in the keeper's table */
    int error; /* why the keeper has no table of its own */
    struct stat file;
} Lock;

struct Folders {
    Daemon *daemon;
    Lock *state, *run;
    int inotify_fd; /* inotify, for removals from the run folder */
    guint source;
    Timer repair;
};

static void *keep_lock(void *data)
{
    Lock *lock = data;
    unsigned fd = (unsigned)lock->fd;

    if (close_range(fd + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0 ||
        (fd > STDERR_FILENO + 1 && close_range(STDERR_FILENO + 1, fd - 1, 0) < 0))
        lock->error = errno;
    (void)sem_post(&lock->taken); /* fails only on a semaphore that is not one */
    (void)TEMP_FAILURE_RETRY(sem_wait(&lock->released));
    if (lock->error == 0)
        (void)close_range(fd, fd, 0); /* now, not when the thread exits */
    return NULL;
}

static void lock_free(Lock *lock)
{
    if (lock == NULL)
        return;
    if (sem_post(&lock->released) == 0 && pthread_join(lock->keeper, NULL) == 0)
        g_free(lock);
}

static Lock *hand_to_keeper(int fd, const char *file, GError **error)
{
    Lock *lock = g_new(Lock, 1);

    *lock = (Lock){.fd = fd};
    int code = fstat(fd, &lock->file) < 0 || sem_init(&lock->taken, 0, 0) < 0 ||
                       sem_init(&lock->released, 0, 0) < 0
                   ? errno
                   : pthread_create(&lock->keeper, NULL, keep_lock, lock);
    if (code != 0) {
        g_free(lock);
    } else {
        code = TEMP_FAILURE_RETRY(sem_wait(&lock->taken)) < 0 ? errno : lock->error;
        if (code == 0)
            return lock;
        lock_free(lock);
    }
    error_set_errno(error, code, "cannot keep the lock on %s", file);
    return NULL;
}

static Lock *lock_folder(const char *folder, const char *name, GError **error)
{
    g_autofree char *file = g_build_filename(folder, name, NULL);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    g_auto(Fd) fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0) {
        error_set_errno(error, errno, "cannot open %s%s", file,
                        errno == EACCES ? " (berthd must run as root)" : "");
        return NULL;
    }
    /* Retry briefly: a daemon that was just killed may still hold the lock. */
    for (unsigned tries = 0; fcntl(fd, F_OFD_SETLK, &whole) < 0; tries++) {
        if (errno != EAGAIN && errno != EACCES)
            error_set_errno(error, errno, "cannot lock %s", file);
        else if (tries == 8)
            error_set(error, REASON_IN_USE, "another berthd is already running on %s", folder);
        else {
            g_usleep(1000UL << tries);
            continue;
        }
        return NULL;
    }
    return hand_to_keeper(fd, file, error);
}

static bool make_folder(const char *path, mode_t mode, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);

    return (g_mkdir_with_parents(parent, 0755) == 0 &&
            (mkdir(path, mode) == 0 || errno == EEXIST)) ||
           error_set_errno(error, errno, "cannot make the folder %s%s", path,
                           errno == EACCES ? " (berthd must run as root)" : "");
}

static bool make_real(char **path, GError **error)
{
    char *real = realpath(*path, NULL);

    if (real == NULL)
        return error_set_errno(error, errno, "cannot reach %s", *path);
    g_free(*path);
    *path = real;
    /* The journal stores paths as UTF-8, and would record any other path wrongly. */
    return g_utf8_validate(real, -1, NULL) ||
           error_set(error, REASON_INVALID, "the path %s is not UTF-8; choose another folder",
                     real);
}

static bool keep_run_lock(Folders *folders, GError **error)
{
    const char *run_dir = folders->daemon->setup.run_dir;
    g_autofree char *file = g_build_filename(run_dir, DAEMON_LOCK, NULL);
    struct stat found;

    if (folders->run != NULL && lstat(file, &found) == 0 &&
        found.st_dev == folders->run->file.st_dev && found.st_ino == folders->run->file.st_ino)
        return true;
    lock_free(folders->run);
    folders->run = lock_folder(run_dir, DAEMON_LOCK, error);
    return folders->run != NULL;
}

static bool populate_run_dir(Folders *folders, GError **error)
{
    const char *run_dir = folders->daemon->setup.run_dir;
    g_autofree char *workloads = g_build_filename(run_dir, "workloads", NULL);
    g_autofree char *volumes = g_build_filename(run_dir, "volumes", NULL);

    /* If this fails, as when inotify watches run out, only the automatic repair is lost. */
    (void)inotify_add_watch(folders->inotify_fd, run_dir, IN_DELETE | IN_MOVED_FROM);
    /* `volumes` is 0700, so that workloads reach their own mounts but not the staged volumes. */
    return keep_run_lock(folders, error) && make_folder(workloads, 0755, error) &&
           make_folder(volumes, 0700, error);
}

static void repair(Timer *timer)
{
    Folders *folders = CONTAINER_OF(timer, Folders, repair);
    Daemon *daemon = folders->daemon;
    g_autoptr(GError) error = NULL;

    if (make_folder(daemon->setup.run_dir, 0755, &error) && populate_run_dir(folders, &error) &&
        server_repair(daemon->server, &error))
        return;
    g_prefix_error(&error,
                   "files were removed from %s, and cannot be made again: ", daemon->setup.run_dir);
    server_warn(daemon->server, error->message);
}

static gboolean on_removal(int fd, GIOCondition condition, gpointer data)
{
    Folders *folders = data;
    char events[4096];

    (void)condition;
    if (read(fd, events, sizeof events) > 0)
        timer_set(&folders->repair,
                  g_get_monotonic_time() + REPAIR_DELAY_MS * G_TIME_SPAN_MILLISECOND);
    return G_SOURCE_CONTINUE;
}

Folders *folders_acquire(Daemon *daemon, GError **error)
{
    Folders *folders = g_new(Folders, 1);

    *folders = (Folders){.daemon = daemon,
                         .inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                         .repair.fire = repair};
    if (folders->inotify_fd >= 0)
        folders->source = g_unix_fd_add(folders->inotify_fd, G_IO_IN, on_removal, folders);
    if (make_folder(daemon->setup.run_dir, 0755, error) &&
        make_real(&daemon->setup.run_dir, error) &&
        make_folder(daemon->setup.state_dir, 0700, error) &&
        make_real(&daemon->setup.state_dir, error) &&
        (folders->state = lock_folder(daemon->setup.state_dir, "journal.lock", error)) != NULL &&
        populate_run_dir(folders, error))
        return folders;
    folders_release(folders);
    return NULL;
}

void folders_release(Folders *folders)
{
    if (folders == NULL)
        return;
    timer_cancel(&folders->repair);
    g_clear_handle_id(&folders->source, g_source_remove);
    fd_clear(&folders->inotify_fd);
    lock_free(folders->run);
    lock_free(folders->state);
    g_free(folders);
}
