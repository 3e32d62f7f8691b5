/* SPDX-License-Identifier: MIT */
#include "bench.h"

#include "base/each.h"
#include "leftovers.h"
#include "mount/fd.h"
#include "mount/tree.h"
#include "plugin/helper-files.h"
#include "plugin/isolation.h"
#include "watchdog.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

/*
 * The default is /var/tmp, since images go here and /tmp is often in memory. The path is resolved,
 * since a mount point's may hold no link.
 */
static bool make_scratch(Bench *bench, GError **error)
{
    const char *given = g_getenv("TMPDIR");
    const char *folder = given != NULL && given[0] != '\0' ? given : "/var/tmp";
    g_autofree char *real = realpath(folder, NULL);
    g_autofree char *path =
        real != NULL ? g_build_filename(real, "berth-driver.XXXXXX", NULL) : NULL;

    if (path == NULL || mkdtemp(path) == NULL)
        return error_set_errno(error, errno, "cannot make a scratch folder in %s", folder);
    bench->scratch = g_steal_pointer(&path);
    bench->volumes = g_build_filename(bench->scratch, "volumes", NULL);
    bench->state_dir = g_build_filename(bench->scratch, "state", NULL);
    return true;
}

static bool populate_scratch(const Bench *bench, GError **error)
{
    g_auto(Fd) top = open(bench->scratch, O_DIRECTORY | O_CLOEXEC);

    /* An agent that is killed leaves the folder of its program's sockets behind. */
    isolation_use_scratch(bench->scratch);
    return (top >= 0 && mkdirat(top, "state", 0700) == 0 && mkdirat(top, "volumes", 0700) == 0 &&
            mkdirat(top, "empty", 0755) == 0) ||
           error_set_errno(error, errno, "cannot fill %s", bench->scratch);
}

/*
 * A driver may have a daemon of its own mount or unmount, and that is outside the suite's
 * namespace. So the folder of the targets is a mount that the two namespaces share.
 */
static bool share_volumes(const Bench *bench, GError **error)
{
    return (mount("berth-driver-test", bench->volumes, "tmpfs", 0, "mode=0700") == 0 &&
            mount(NULL, bench->volumes, NULL, MS_SHARED, NULL) == 0) ||
           error_set_errno(error, errno, "cannot mount on %s, which takes root", bench->volumes);
}

bool bench_open(Bench *bench, const char *file, GError **error)
{
    bench->agent.file = file;
    return make_scratch(bench, error) && populate_scratch(bench, error) &&
           share_volumes(bench, error);
}

/* Every other mount only follows the machine's. A clone taken beforehand stays shared. */
static bool make_namespace(const Bench *bench)
{
    g_auto(Fd) shared = unshare(CLONE_NEWNS) == 0 ? open_tree(AT_FDCWD, bench->volumes,
                                                              OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)
                                                  : -1;

    return shared >= 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
           umount2(bench->volumes, MNT_DETACH) == 0 &&
           move_mount(shared, "", AT_FDCWD, bench->volumes, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool bench_enter(Bench *bench, GError **error)
{
    if (!make_namespace(bench))
        return error_set_errno(error, errno, "cannot make a mount namespace");
    /* As a subreaper, the suite can wait for the children of a killed driver. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_set_errno(error, errno, "cannot adopt the driver's programs");
    return leftovers_take_baseline(bench, error);
}

void bench_leave(Bench *bench)
{
    agent_stop(&bench->agent);
    if (bench->mounts != NULL)
        leftovers_unmount(bench, "/");
    g_clear_pointer(&bench->mounts, g_hash_table_unref);
    g_clear_pointer(&bench->secrets, g_ptr_array_unref);
    g_clear_pointer(&bench->bad_habit, g_free);
    g_clear_pointer(&bench->leak, g_free);
}

static void stop_helpers(const Bench *bench)
{
    g_autoptr(GPtrArray) volumes = helper_list_volumes(bench->state_dir, NULL);

    FOR_EACH(const char, volume, volumes) {
        g_autoptr(GPtrArray) helpers = helper_list(bench->state_dir, volume, NULL);

        FOR_EACH(const Helper, helper, helpers)
            (void)helper_ask_to_stop(helper, true,
                                     NULL); /* the failed clean-up has been reported */
    }
}

static bool remove_scratch(const char *path, GError **error)
{
    Watch watch = {.deadline = g_get_monotonic_time() + G_TIME_SPAN_HOUR};
    g_auto(Fd) top = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (top >= 0 && !tree_empty(top, &watch, error))
        return false;
    return rmdir(path) == 0 || error_set_errno(error, errno, "cannot remove %s", path);
}

bool bench_close(const Bench *bench, bool keep, GError **error)
{
    watchdog_reset("unmounting %s", bench->volumes);
    stop_helpers(bench);
    /* These three errors say that it was never mounted. */
    if (umount2(bench->volumes, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL &&
        errno != EPERM && errno != ENOENT)
        return error_set_errno(error, errno, "cannot unmount %s", bench->volumes);
    watchdog_pause();
    return keep || remove_scratch(bench->scratch, error);
}

void bench_clear(Bench *bench)
{
    g_clear_pointer(&bench->scratch, g_free);
    g_clear_pointer(&bench->volumes, g_free);
    g_clear_pointer(&bench->state_dir, g_free);
}
