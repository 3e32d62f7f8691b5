/* SPDX-License-Identifier: MIT */
/* Starts and directs the freezers of a freeze (mount/freezer.h), and thaws what a dead one has
 * left. */
#include "mount/freeze.h"

#include "base/each.h"
#include "base/units.h"
#include "mount/beneath.h"
#include "mount/fd.h"
#include "mount/freezer.h"
#include "mount/proc.h"
#include "mount/program.h"
#include "mount/table.h"

#include <errno.h>
#include <linux/fs.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define RECORDS "frozen"

enum { CANCEL_CHECK_MS = 100, FREEZER_DIED = -1 };

/* One filesystem of a freeze. */
typedef struct Freezer {
    char *path;
    uint64_t device; /* as in the mount table */
    char *record_path;
    Fd filesystem, record, socket;
    pid_t pid; /* 0 unless it has yet to be waited for */
} Freezer;

struct Freeze {
    GPtrArray *freezers;
    int64_t limit, deadline;
};

static char *record_name(uint64_t device)
{
    return g_strdup_printf("%u:%u", major(device), minor(device));
}

/* Opens and locks a record. Fails with EWOULDBLOCK if a freeze is using it. */
static int record_open(const char *path, int flags)
{
    g_auto(Fd) fd = open(path, O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    struct stat found;

    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &found) < 0)
        return -1;
    errno = EWOULDBLOCK; /* if it has no name, that freeze has only just ended */
    return found.st_nlink > 0 ? fd_steal(&fd) : -1;
}

/* Whether a record says that a freezer left its filesystem frozen in this boot. Returns an errno.
 */
static int record_read(const char *path, bool *frozen)
{
    g_autofree char *recorded = NULL;
    g_autofree char *boot_id = NULL;
    int code = proc_read_file(path, &recorded);

    if (code == 0)
        code = proc_read_file(BOOT_ID_FILE, &boot_id);
    *frozen = code == 0 && strcmp(recorded, boot_id) == 0;
    return code;
}

/* Thaws the filesystem if its locked record says so, and empties the record. Returns an errno. */
static int thaw_if_recorded(const Freezer *freezer)
{
    bool frozen = false;
    int code = record_read(freezer->record_path, &frozen);

    if (frozen && ioctl(freezer->filesystem, FITHAW, 0) < 0 && errno != EINVAL)
        code = errno;
    return code == 0 && ftruncate(freezer->record, 0) < 0 ? errno : code;
}

static void freezer_free(gpointer data)
{
    Freezer *freezer = data;

    fd_clear(&freezer->filesystem);
    fd_clear(&freezer->record);
    fd_clear(&freezer->socket);
    g_free(freezer->path);
    g_free(freezer->record_path);
    g_free(freezer);
}

/* Adds the filesystem that has `path`, unless the freeze has it already. */
static bool add_filesystem(Freeze *freeze, const char *path, GError **error)
{
    g_auto(Fd) fd = open(path, O_DIRECTORY | O_CLOEXEC);
    uint64_t device = 0;

    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s", path);
    if (!filesystem_of(fd, &device, error))
        return false;
    FOR_EACH(const Freezer, known, freeze->freezers) {
        if (known->device == device)
            return true;
    }
    Freezer *freezer = g_new(Freezer, 1);
    *freezer = (Freezer){.path = g_strdup(path),
                         .device = device,
                         .filesystem = fd_steal(&fd),
                         .record = -1,
                         .socket = -1};
    g_ptr_array_add(freeze->freezers, freezer);
    return true;
}

static bool check_spared(const Freeze *freeze, const char *spared, GError **error)
{
    FOR_EACH(const Freezer, freezer, freeze->freezers) {
        bool beneath = false;

        if (!filesystem_is_beneath(freezer->filesystem, spared, &beneath, error))
            return false;
        if (beneath)
            return error_set(error, REASON_INVALID,
                             "cannot freeze %s: %s is stored on it, and has to stay writable",
                             freezer->path, spared);
    }
    return true;
}

static bool choose_filesystems(Freeze *freeze, const FreezeRequest *request, GError **error)
{
    for (const char *const *path = request->paths; *path != NULL; path++) {
        if (!add_filesystem(freeze, *path, error))
            return false;
    }
    for (const char *const *path = request->spared; path != NULL && *path != NULL; path++) {
        if (!check_spared(freeze, *path, error))
            return false;
    }
    return check_spared(freeze, "/", error) && check_spared(freeze, request->run_dir, error);
}

/* Sets the error for what a freezer reported, or for FREEZER_DIED. */
static bool fail_to_freeze(const Freeze *freeze, const Freezer *freezer, int code, GError **error)
{
    g_autofree char *limit = duration_format((uint64_t)freeze->limit / 1000);

    switch (code) {
    case EBUSY:
    case EWOULDBLOCK:
        return error_set(error, REASON_IN_USE, "%s is frozen already", freezer->path);
    case ETIMEDOUT:
        return error_set(error, REASON_OTHER, "%s could not be flushed and frozen within %s",
                         freezer->path, limit);
    case FREEZER_DIED:
        return error_set(error, REASON_OTHER, "cannot freeze %s: " FREEZER_PROGRAM " has died",
                         freezer->path);
    default:
        return error_set_errno(error, code, "cannot freeze %s", freezer->path);
    }
}

static bool start_freezer(const Freeze *freeze, Freezer *freezer, const char *run_dir,
                          GError **error)
{
    g_autofree char *folder = g_build_filename(run_dir, RECORDS, NULL);
    g_autofree char *name = record_name(freezer->device);
    int ends[2];

    freezer->record_path = g_build_filename(folder, name, NULL);
    if (mkdir(folder, S_IRWXU) == 0 || errno == EEXIST)
        freezer->record = record_open(freezer->record_path, O_CREAT);
    if (freezer->record < 0 && errno != EWOULDBLOCK)
        return error_set_errno(error, errno, "cannot write %s", freezer->record_path);

    int code = freezer->record < 0 ? errno : thaw_if_recorded(freezer);
    if (code != 0)
        return fail_to_freeze(freeze, freezer, code, error);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_to_freeze(freeze, freezer, errno, error);
    freezer->socket = ends[0];

    /* systemd spares a process whose name starts with "@" when it kills all others at shutdown. */
    g_auto(Fd) other_end = ends[1];
    g_autofree char *file = program_helper(FREEZER_PROGRAM);
    const int inherited[] = {other_end, freezer->filesystem, freezer->record};
    const Program program = {.arguments =
                                 (const char *const[]){"@" FREEZER_PROGRAM, "--serve", NULL},
                             .file = file,
                             .inherited = inherited,
                             .inherited_count = G_N_ELEMENTS(inherited)};
    pid_t pid = 0;
    g_auto(Fd) handle = program_start(&program, STDERR_FILENO, &pid, error);
    freezer->pid = handle >= 0 ? pid : 0;
    return handle >= 0;
}

/* Waits for a freezer's next message. Returns its errno, or why there was none. */
static int receive(const Freeze *freeze, const Freezer *freezer, const Watch *watch)
{
    struct pollfd message = {.fd = freezer->socket, .events = POLLIN};
    int64_t code = 0;

    while (poll(&message, 1, CANCEL_CHECK_MS) <= 0) {
        if (watch_is_over(watch))
            return ECANCELED;
        if (freeze->deadline != 0 && g_get_monotonic_time() >= freeze->deadline)
            return ETIMEDOUT;
    }
    return recv(freezer->socket, &code, sizeof code, 0) == sizeof code ? (int)code : FREEZER_DIED;
}

static bool receive_from_all(const Freeze *freeze, const Watch *watch, GError **error)
{
    FOR_EACH(const Freezer, freezer, freeze->freezers) {
        int code = receive(freeze, freezer, watch);

        if (code != 0)
            return fail_to_freeze(freeze, freezer, code, error);
    }
    return true;
}

static bool freeze_all(Freeze *freeze, const char *run_dir, const Watch *watch, GError **error)
{
    FOR_EACH(Freezer, freezer, freeze->freezers) {
        if (!start_freezer(freeze, freezer, run_dir, error))
            return false;
    }
    if (!receive_from_all(freeze, watch, error))
        return false;

    freeze->deadline = g_get_monotonic_time() + freeze->limit;
    FOR_EACH(const Freezer, freezer, freeze->freezers) {
        if (send(freezer->socket, &freeze->deadline, sizeof freeze->deadline, MSG_NOSIGNAL) < 0)
            return fail_to_freeze(freeze, freezer, FREEZER_DIED, error);
    }
    return receive_from_all(freeze, watch, error);
}

Freeze *freeze_begin(const FreezeRequest *request, const Watch *watch, GError **error)
{
    Freeze *freeze = g_new(Freeze, 1);

    *freeze =
        (Freeze){.freezers = g_ptr_array_new_with_free_func(freezer_free), .limit = request->limit};
    if (choose_filesystems(freeze, request, error) &&
        freeze_all(freeze, request->run_dir, watch, error))
        return freeze;
    (void)freeze_end(freeze, NULL); /* the first error is the one to report */
    return NULL;
}

int64_t freeze_deadline(const Freeze *freeze)
{
    return freeze->deadline;
}

/* Waits for a freezer that has been released, and thaws in its place if it was killed. */
static bool finish_freezer(const Freeze *freeze, const Freezer *freezer, GError **error)
{
    g_autofree char *limit = duration_format((uint64_t)freeze->limit / 1000);
    int64_t verdict = FREEZER_DIED;

    if (freezer->record < 0)
        return true;
    if (freezer->pid != 0 && TEMP_FAILURE_RETRY(waitpid(freezer->pid, NULL, 0)) < 0)
        return error_set_errno(error, errno, "cannot wait for " FREEZER_PROGRAM);
    if (recv(freezer->socket, &verdict, sizeof verdict, MSG_DONTWAIT) != sizeof verdict)
        verdict = FREEZER_DIED;

    int code = thaw_if_recorded(freezer);
    if (code != 0)
        return error_set_errno(error, code, "cannot thaw %s; try `fsfreeze --unfreeze`",
                               freezer->path);
    (void)unlink(freezer->record_path); /* an empty record does no harm */

    if (verdict == ETIMEDOUT)
        return error_set(
            error, REASON_OTHER,
            "%s was thawed too early, as it had been frozen for %s, which is the limit",
            freezer->path, limit);
    if (verdict == EINVAL)
        return error_set(error, REASON_OTHER, "%s was thawed too early, by another program",
                         freezer->path);
    return verdict == 0 || fail_to_freeze(freeze, freezer, (int)verdict, error);
}

bool freeze_end(Freeze *freeze, GError **error)
{
    bool held = true;

    /* Neither call can fail on a child that has not been waited for. It may have been stopped. */
    FOR_EACH(const Freezer, freezer, freeze->freezers) {
        if (freezer->pid != 0) {
            (void)shutdown(freezer->socket, SHUT_WR);
            (void)kill(freezer->pid, SIGCONT);
        }
    }
    FOR_EACH(const Freezer, freezer, freeze->freezers)
        held = finish_freezer(freeze, freezer, held ? error : NULL) && held;
    g_ptr_array_unref(freeze->freezers);
    g_free(freeze);
    return held;
}

/* Thaws the filesystem that a record is named after, through any mount that can be reached. */
static bool thaw_by_name(const char *name, GPtrArray *thawed, GError **error)
{
    g_autoptr(GHashTable) table = mount_table_get(error);
    const char *unreachable = NULL;

    FOR_EACH_VALUE(const MountEntry, mount, table) {
        g_autofree char *device = record_name(mount->device);
        struct statx found;

        if (strcmp(device, name) != 0)
            continue;
        unreachable = mount->target;

        g_auto(Fd) fd = open(mount->target, O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || fd_stat(fd, "", &found) != 0 || found.stx_mnt_id != mount->number)
            continue;
        if (ioctl(fd, FITHAW, 0) < 0)
            return errno == EINVAL ||
                   error_set_errno(error, errno, "cannot thaw %s", mount->target);
        if (thawed != NULL)
            g_ptr_array_add(thawed, g_strdup(mount->target));
        return true;
    }
    if (unreachable != NULL)
        return error_set(error, REASON_IN_USE, "cannot thaw %s: another mount covers it",
                         unreachable);
    return table != NULL;
}

static bool recover_one(const char *folder, const char *name, GPtrArray *thawed, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_auto(Fd) record = record_open(path, 0);
    bool frozen = false;
    int code = record < 0 ? errno : record_read(path, &frozen);

    if (code != 0)
        return code == EWOULDBLOCK || code == ENOENT ||
               error_set_errno(error, code, "cannot read %s", path);
    if (frozen && !thaw_by_name(name, thawed, error))
        return false;
    return unlink(path) == 0 || error_set_errno(error, errno, "cannot remove %s", path);
}

bool freeze_recover(const char *run_dir, GPtrArray *thawed, GError **error)
{
    g_autofree char *folder = g_build_filename(run_dir, RECORDS, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    int code = proc_list(folder, names);
    bool fine =
        code == 0 || code == ENOENT || error_set_errno(error, code, "cannot list %s", folder);

    FOR_EACH(const char, name, names)
        fine = recover_one(folder, name, thawed, fine ? error : NULL) && fine;
    return fine;
}
