/* SPDX-License-Identifier: MIT */
#include "daemon/folders.h"

#include "base/fd.h"

#include <glib-unix.h>
#include <pthread.h>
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
    pthread_barrier_t meeting; /* of the keeper and the main thread: once taken, and to release */
    int fd;                    /* in the keeper's table */
    int error;                 /* why the keeper has no table of its own */
    struct stat file;
} Lock;

static struct {
    Daemon *daemon;
    Lock *state, *run;
    int inotify_fd; /* inotify, for removals from the run folder */
    guint source;
    Timer repair;
} folders;

static void *keep_lock(void *data)
{
    Lock *lock = data;
    unsigned fd = (unsigned)lock->fd;

    if (close_range(fd + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0 ||
        (fd > STDERR_FILENO + 1 && close_range(STDERR_FILENO + 1, fd - 1, 0) < 0))
        lock->error = errno;
    (void)pthread_barrier_wait(&lock->meeting); /* it fails only on a barrier that is not one */
    (void)pthread_barrier_wait(&lock->meeting);
    if (lock->error == 0)
        (void)close_range(fd, fd, 0); /* now, not when the thread exits */
    return NULL;
}

static void lock_free(Lock *lock)
{
    (void)pthread_barrier_wait(&lock->meeting);
    if (pthread_join(lock->keeper, NULL) == 0)
        g_free(lock);
}

/* Sets `*place`, for lock_free, once the keeper runs. Returns an errno. */
static int hand_to_keeper(int fd, Lock **place)
{
    g_autofree Lock *lock = g_new0(Lock, 1);
    int code = fstat(fd, &lock->file) < 0 ? errno : pthread_barrier_init(&lock->meeting, NULL, 2);

    lock->fd = fd;
    if (code != 0 || (code = pthread_create(&lock->keeper, NULL, keep_lock, lock)) != 0)
        return code;
    (void)pthread_barrier_wait(&lock->meeting);
    *place = g_steal_pointer(&lock);
    return (*place)->error;
}

static bool lock_folder(const char *folder, const char *name, Lock **lock, GError **error)
{
    g_autofree char *file = g_build_filename(folder, name, NULL);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    g_auto(Fd) fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s%s", file,
                               errno == EACCES ? " (berthd must run as root)" : "");
    /* Retry briefly: a daemon that was just killed may still hold the lock. */
    for (unsigned tries = 0; fcntl(fd, F_OFD_SETLK, &whole) < 0; tries++) {
        if (errno != EAGAIN && errno != EACCES)
            return error_set_errno(error, errno, "cannot lock %s", file);
        if (tries == 8)
            return error_set(error, REASON_IN_USE, "another berthd is already running on %s",
                             folder);
        g_usleep(1000UL << tries);
    }

    int code = hand_to_keeper(fd, lock);
    if (code != 0)
        g_clear_pointer(lock, lock_free);
    return code == 0 || error_set_errno(error, code, "cannot keep the lock on %s", file);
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

static bool keep_run_lock(GError **error)
{
    const char *run_dir = folders.daemon->setup.run_dir;
    g_autofree char *file = g_build_filename(run_dir, DAEMON_LOCK, NULL);
    struct stat found;

    if (folders.run != NULL && lstat(file, &found) == 0 &&
        found.st_dev == folders.run->file.st_dev && found.st_ino == folders.run->file.st_ino)
        return true;
    g_clear_pointer(&folders.run, lock_free);
    return lock_folder(run_dir, DAEMON_LOCK, &folders.run, error);
}

static bool populate_run_dir(GError **error)
{
    const char *run_dir = folders.daemon->setup.run_dir;
    g_autofree char *workloads = g_build_filename(run_dir, "workloads", NULL);
    g_autofree char *volumes = g_build_filename(run_dir, "volumes", NULL);

    /* If this fails, as when inotify watches run out, only the automatic repair is lost. */
    (void)inotify_add_watch(folders.inotify_fd, run_dir, IN_DELETE | IN_MOVED_FROM);
    /* `volumes` is 0700, so that workloads reach their own mounts but not the staged volumes. */
    return keep_run_lock(error) && make_folder(workloads, 0755, error) &&
           make_folder(volumes, 0700, error);
}

static void repair(Timer *timer G_GNUC_UNUSED)
{
    Daemon *daemon = folders.daemon;
    g_autoptr(GError) error = NULL;

    if (make_folder(daemon->setup.run_dir, 0755, &error) && populate_run_dir(&error) &&
        server_repair(daemon->server, &error))
        return;
    g_prefix_error(&error,
                   "files were removed from %s, and cannot be made again: ", daemon->setup.run_dir);
    server_warn(daemon->server, error->message);
}

static gboolean on_removal(int fd, GIOCondition condition G_GNUC_UNUSED,
                           gpointer data G_GNUC_UNUSED)
{
    char events[4096];

    if (read(fd, events, sizeof events) > 0)
        timer_set(&folders.repair,
                  g_get_monotonic_time() + REPAIR_DELAY_MS * G_TIME_SPAN_MILLISECOND);
    return G_SOURCE_CONTINUE;
}

bool folders_acquire(Daemon *daemon, GError **error)
{
    EngineSetup *setup = &daemon->setup;

    folders.daemon = daemon;
    folders.repair.fire = repair;
    folders.inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (folders.inotify_fd >= 0)
        folders.source = g_unix_fd_add(folders.inotify_fd, G_IO_IN, on_removal, NULL);
    return make_folder(setup->run_dir, 0755, error) && make_real(&setup->run_dir, error) &&
           make_folder(setup->state_dir, 0700, error) && make_real(&setup->state_dir, error) &&
           lock_folder(setup->state_dir, "journal.lock", &folders.state, error) &&
           populate_run_dir(error);
}

void folders_release(void)
{
    timer_cancel(&folders.repair);
    g_clear_handle_id(&folders.source, g_source_remove);
    fd_clear(&folders.inotify_fd);
    g_clear_pointer(&folders.run, lock_free);
    g_clear_pointer(&folders.state, lock_free);
}
