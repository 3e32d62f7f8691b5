/* SPDX-License-Identifier: MIT */
#include "bench.h"

#include "leftovers.h"
#include "mount/fd.h"
#include "mount/tree.h"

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
    bench->state_dir = g_build_filename(bench->scratch, "state", NULL);
    return true;
}

static bool populate_scratch(const Bench *bench, const char *file, GError **error)
{
    g_auto(Fd) top = open(bench->scratch, O_DIRECTORY | O_CLOEXEC);

    return (top >= 0 && mkdirat(top, "state", 0700) == 0 && mkdirat(top, "volumes", 0700) == 0 &&
            mkdirat(top, "drivers", 0700) == 0 && symlinkat(file, top, "drivers/driver.so") == 0) ||
           error_set_errno(error, errno, "cannot fill %s", bench->scratch);
}

bool bench_open(Bench *bench, const char *file, GError **error)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_set_errno(error, errno, "cannot make a mount namespace, which takes root");
    /* Become a subreaper, so that the suite can wait for the children of a killed driver. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_set_errno(error, errno, "cannot adopt the driver's programs");
    bench->agent.file = file;
    return make_scratch(bench, error) && populate_scratch(bench, file, error) &&
           leftovers_take_baseline(bench, error);
}

static bool remove_scratch(const char *path, GError **error)
{
    Watch watch = {.deadline = g_get_monotonic_time() + G_TIME_SPAN_HOUR};
    g_auto(Fd) top = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (top >= 0 && !tree_empty(top, &watch, error))
        return false;
    return rmdir(path) == 0 || error_set_errno(error, errno, "cannot remove %s", path);
}

bool bench_close(Bench *bench, bool keep, GError **error)
{
    g_autofree char *scratch = bench->scratch;

    agent_stop(&bench->agent);
    if (bench->mounts != NULL)
        leftovers_unmount(bench, "/");
    g_clear_pointer(&bench->mounts, g_hash_table_unref);
    g_clear_pointer(&bench->state_dir, g_free);
    bench->scratch = NULL;
    return scratch == NULL || keep || remove_scratch(scratch, error);
}
