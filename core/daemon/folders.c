/* SPDX-License-Identifier: MIT */
#include "daemon/folders.h"

#include "daemon/engine.h"
#include "mount/fd.h"

#include <errno.h>
#include <glib-unix.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Whoever is removing the whole run folder gets to finish first. */
enum { MEND_DELAY_MS = 100 };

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
    int notices;
    guint source;
    Timer mend;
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
        (void)close_range(fd, fd, 0); /* or else it ends with the thread, a moment later */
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
    /* A daemon that was just killed may have it a moment more. */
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
    /* The journal would keep another path than this one. */
    return g_utf8_validate(real, -1, NULL) ||
           error_set(error, REASON_INVALID, "the path %s is not UTF-8; choose another folder",
                     real);
}

static bool keep_run_lock(Folders *folders, GError **error)
{
    const char *run_dir = folders->daemon->run_dir;
    g_autofree char *file = g_build_filename(run_dir, DAEMON_LOCK, NULL);
    struct stat found;

    if (folders->run != NULL && lstat(file, &found) == 0 &&
        found.st_dev == folders->run->file.st_dev && found.st_ino == folders->run->file.st_ino)
        return true;
    lock_free(folders->run);
    folders->run = lock_folder(run_dir, DAEMON_LOCK, error);
    return folders->run != NULL;
}

static bool furnish_run_dir(Folders *folders, GError **error)
{
    const char *run_dir = folders->daemon->run_dir;
    g_autofree char *workloads = g_build_filename(run_dir, "workloads", NULL);
    g_autofree char *volumes = g_build_filename(run_dir, "volumes", NULL);

    /* Without a watch, as when the user's are used up, only the mending is lost. */
    (void)inotify_add_watch(folders->notices, run_dir, IN_DELETE | IN_MOVED_FROM);
    /* Workloads reach their own mounts, and not the staged volumes behind them. */
    return keep_run_lock(folders, error) && make_folder(workloads, 0755, error) &&
           make_folder(volumes, 0700, error);
}

static void mend(Timer *timer)
{
    Folders *folders = CONTAINER_OF(timer, Folders, mend);
    Daemon *daemon = folders->daemon;
    g_autoptr(GError) error = NULL;

    if (make_folder(daemon->run_dir, 0755, &error) && furnish_run_dir(folders, &error) &&
        wire_mend(daemon->control, &error) && wire_mend(daemon->subscribers, &error))
        return;
    event_log_add(daemon->events, "node", world_node_name(daemon->world), "failed", true,
                  "files were removed from %s, and cannot be made again: %s", daemon->run_dir,
                  error->message);
    engine_wake(daemon);
}

static gboolean hear_removal(int fd, GIOCondition condition, gpointer data)
{
    Folders *folders = data;
    char notices[4096];

    (void)condition;
    if (read(fd, notices, sizeof notices) > 0)
        timer_set(folders->daemon->timers, &folders->mend,
                  g_get_monotonic_time() + MEND_DELAY_MS * G_TIME_SPAN_MILLISECOND);
    return G_SOURCE_CONTINUE;
}

Folders *folders_take(Daemon *daemon, GError **error)
{
    Folders *folders = g_new(Folders, 1);

    *folders = (Folders){
        .daemon = daemon, .notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .mend.fire = mend};
    if (folders->notices >= 0)
        folders->source = g_unix_fd_add(folders->notices, G_IO_IN, hear_removal, folders);
    if (make_folder(daemon->run_dir, 0755, error) && make_real(&daemon->run_dir, error) &&
        make_folder(daemon->state_dir, 0700, error) && make_real(&daemon->state_dir, error) &&
        (folders->state = lock_folder(daemon->state_dir, "journal.lock", error)) != NULL &&
        furnish_run_dir(folders, error))
        return folders;
    folders_release(folders);
    return NULL;
}

void folders_release(Folders *folders)
{
    if (folders == NULL)
        return;
    timer_cancel(&folders->mend);
    g_clear_handle_id(&folders->source, g_source_remove);
    fd_clear(&folders->notices);
    lock_free(folders->run);
    lock_free(folders->state);
    g_free(folders);
}
