/* SPDX-License-Identifier: MIT */
#include "quota.h"

#include "../lib/pool.h"
#include "project.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

bool has_quota(const struct berth_volume *volume)
{
    return berth->number(volume->params, "quota") != 0;
}

static const char *how_to_enable(int folder)
{
    struct statfs disk = {0};

    (void)fstatfs(folder, &disk); /* the last advice fits any filesystem */
    switch ((uint32_t)disk.f_type) {
    case XFS_SUPER_MAGIC:
        return "unmount that XFS, and mount it with the option prjquota; a remount is not enough";
    case EXT4_SUPER_MAGIC:
        return "unmount that ext4, run `tune2fs -O project,quota DEVICE`, and mount it with the "
               "option prjquota";
    case BTRFS_SUPER_MAGIC:
        return "btrfs has none, so use type = \"btrfs\", or XFS or ext4 mounted with prjquota";
    default:
        return "use a folder on XFS or ext4, mounted with the option prjquota";
    }
}

berth_status quota_check_filesystem(berth_call *call, int folder, const char *path)
{
    bool enforced = false;
    int error = project_is_enforced(folder, &enforced);

    if (error != 0)
        return BERTH_OUTCOME(berth->fail_errno(call, error, "cannot read the quotas of %s", path));
    if (enforced)
        return BERTH_DONE;
    return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                       "quota = true, but the filesystem of %s does not enforce project quotas; %s",
                       path, how_to_enable(folder));
}

/* Gives 0 if the folder has no project of Berth's. Returns 0 or an errno. */
static int find_own(int fd, const char *name, uint32_t *project)
{
    int error = project_of(fd, project);

    if (!project_is_for(*project, name))
        *project = 0;
    return error;
}

static berth_status make_project(berth_call *call, int fd, const char *path, uint32_t *project)
{
    SCOPED_FD int parent = openat(fd, "..", O_DIRECTORY | O_CLOEXEC);
    uint32_t inherited = 0;

    /* Above a mount point there may be a filesystem that has no projects. */
    if (parent < 0 || project_of(parent, &inherited) != 0)
        inherited = 0;

    berth_status status = project_choose(call, fd, path, project);

    return status == BERTH_DONE ? project_assign(call, fd, path, *project, inherited) : status;
}

/* It need not be durable, since it is done again before each mount. */
static berth_status raise_limit(berth_call *call, int fd, const char *path, uint32_t project,
                                uint64_t bytes, uint64_t *limit)
{
    Quota quota = {0};
    int error = project_read_quota(fd, project, &quota);

    if (error == 0 && quota.limit < bytes)
        error = project_set_limit(fd, project, bytes);
    if (error != 0)
        return BERTH_OUTCOME(berth->fail_errno(call, error, "cannot set the quota of %s", path));
    *limit = quota.limit > bytes ? quota.limit : bytes;
    return BERTH_DONE;
}

berth_status quota_apply(berth_call *call, const char *path, uint64_t bytes, uint64_t *limit)
{
    SCOPED_FD int fd = open(path, O_DIRECTORY | O_CLOEXEC);
    uint32_t project = 0;

    if (fd < 0 && errno == ENOTDIR)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s is not a directory, so it can have no quota", path);
    if (fd < 0)
        return berth->fail_errno(call, errno, "cannot open %s", path);

    berth_status status = quota_check_filesystem(call, fd, path);
    int error = status == BERTH_DONE ? find_own(fd, strrchr(path, '/') + 1, &project) : 0;

    if (error != 0)
        return berth->fail_errno(call, error, "cannot read the project of %s", path);
    if (status == BERTH_DONE && project == 0)
        status = make_project(call, fd, path, &project);
    return status == BERTH_DONE ? raise_limit(call, fd, path, project, bytes, limit) : status;
}

uint32_t quota_find_project(const Place *place)
{
    SCOPED_FD int fd = openat(place->folder, place->name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    uint32_t project = 0;

    return fd >= 0 && find_own(fd, place->name, &project) == 0 ? project : 0;
}

void quota_release(berth_call *call, const Place *place, uint32_t project)
{
    if (project != 0 && project_set_limit(place->folder, project, 0) != 0)
        berth->log(call, BERTH_LOG_WARNING, "project %" PRIu32 " of %s keeps its limit", project,
                   place->path);
}

/* Opens the volume's folder, and gives its project: 0 if it has none whose quota is enforced. */
static berth_status examine(berth_call *call, const char *path, int *fd, uint32_t *project)
{
    bool enforced = false;

    *fd = open(path, O_DIRECTORY | O_CLOEXEC);

    int error = *fd < 0 ? errno : project_is_enforced(*fd, &enforced);

    if (error == 0 && enforced)
        error = find_own(*fd, strrchr(path, '/') + 1, project);
    return error == 0 ? BERTH_DONE
                      : berth->fail_errno(call, error, "cannot read the quota of %s", path);
}

berth_status quota_check_health(berth_call *call, const struct berth_volume *volume)
{
    const char *path = berth->text(volume->params, "path");
    SCOPED_FD int fd = -1;
    uint32_t project = 0;
    berth_status status = examine(call, path, &fd, &project);

    if (status != BERTH_DONE)
        return status;
    if (project != 0)
        return raise_limit(call, fd, path, project, volume->bytes, &(uint64_t){0});
    berth->health(call, BERTH_DEGRADED,
                  "its size is no longer enforced: %s has left its project, or quotas are off; "
                  "run `berthctl remount %s`",
                  path, volume->name);
    return BERTH_DONE;
}

berth_status quota_usage(berth_call *call, const struct berth_request *request,
                         struct berth_usage *usage)
{
    const char *path = berth->text(request->volume->params, "path");
    SCOPED_FD int fd = -1;
    uint32_t project = 0;
    Quota quota = {0};

    if (!has_quota(request->volume) || examine(call, path, &fd, &project) != BERTH_DONE ||
        project == 0)
        return BERTH_FAILED | BERTH_UNSUPPORTED;

    int error = project_read_quota(fd, project, &quota);

    if (error != 0)
        return berth->fail_errno(call, error, "cannot read the quota of %s", path);
    usage->capacity = quota.limit;
    usage->used = quota.used;
    usage->inodes_used = quota.inodes_used;
    return pool_complete_usage(call, fd, path, usage);
}
