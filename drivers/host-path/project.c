/* SPDX-License-Identifier: MIT */
/*
 * A folder's id is one of a few that follow from its name, far above those that admins count up
 * from 1. So Berth knows its own with no record, also after a reinstall.
 */
#include "project.h"

#include "../lib/hash.h"
#include "../lib/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/dqblk_xfs.h>
#include <linux/fs.h>
#include <linux/quota.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FIRST_ID = 1 << 30, CHOICES = 64, LOCKS = 251, DEPTH_LIMIT = 512 };

static int control(int fd, uint32_t command, uint32_t project, void *argument)
{
    return syscall(SYS_quotactl_fd, fd, QCMD(command, PRJQUOTA), project, argument) < 0 ? errno : 0;
}

int project_is_enforced(int fd, bool *enforced)
{
    struct fs_quota_statv state = {.qs_version = FS_QSTATV_VERSION1};
    int error = control(fd, Q_XGETQSTATV, 0, &state);

    *enforced = error == 0 && (state.qs_flags & FS_QUOTA_PDQ_ENFD) != 0;
    /* These say that the kernel, the filesystem or the mount has no project quotas. */
    return error == ENOSYS || error == EINVAL || error == ESRCH ? 0 : error;
}

int project_of(int fd, uint32_t *project)
{
    struct fsxattr attributes = {0};
    int error = ioctl(fd, FS_IOC_FSGETXATTR, &attributes) < 0 ? errno : 0;

    *project = attributes.fsx_projid;
    return error;
}

int project_read_quota(int fd, uint32_t project, Quota *quota)
{
    struct if_dqblk block = {0};
    int error = control(fd, Q_GETQUOTA, project, &block);

    *quota = (Quota){
        .limit = block.dqb_bhardlimit * QIF_DQBLKSIZE,
        .used = block.dqb_curspace,
        .inodes_used = block.dqb_curinodes,
        .in_use = (block.dqb_curspace | block.dqb_curinodes | block.dqb_bhardlimit |
                   block.dqb_bsoftlimit | block.dqb_ihardlimit | block.dqb_isoftlimit) != 0,
    };
    return error == ENOENT ? 0 : error; /* XFS has no record of an id that was never used */
}

int project_set_limit(int fd, uint32_t project, uint64_t bytes)
{
    struct if_dqblk block = {.dqb_bhardlimit = (bytes + QIF_DQBLKSIZE - 1) / QIF_DQBLKSIZE,
                             .dqb_valid = QIF_BLIMITS};

    return control(fd, Q_SETQUOTA, project, &block);
}

static uint32_t first_choice(const char *name)
{
    return FIRST_ID + (uint32_t)(hash_text(name) % (FIRST_ID / CHOICES)) * CHOICES;
}

bool project_is_for(uint32_t project, const char *name)
{
    return project - first_choice(name) < CHOICES;
}

/* Whether the id is a field of a line in the file, as in "NAME:ID" and "ID:PATH". */
static berth_status is_listed(berth_call *call, const char *path, uint32_t project, bool *listed)
{
    FILE *file = fopen(path, "re");
    char line[PATH_MAX];

    if (file == NULL)
        return errno == ENOENT ? BERTH_DONE
                               : berth->fail_errno(call, errno, "cannot read %s", path);
    while (fgets(line, sizeof line, file) != NULL) {
        const char *colon = strchr(line, ':');

        if (colon != NULL &&
            (strtoull(line, NULL, 10) == project || strtoull(colon + 1, NULL, 10) == project))
            *listed = true;
    }

    bool failed = ferror(file) != 0;

    (void)fclose(file); /* it was only read */
    return failed ? berth->fail(call, BERTH_FAILED, "cannot read %s", path) : BERTH_DONE;
}

berth_status project_choose(berth_call *call, int fd, const char *path, uint32_t *project)
{
    uint32_t first = first_choice(strrchr(path, '/') + 1);
    berth_status status =
        berth->lock(call, berth->print(call, "project-%" PRIu32, first / CHOICES % LOCKS));

    for (uint32_t id = first; status == BERTH_DONE && id < first + CHOICES; id++) {
        Quota quota = {0};
        int error = project_read_quota(fd, id, &quota);

        if (error != 0)
            return berth->fail_errno(call, error, "cannot read the quotas of %s", path);
        status = is_listed(call, "/etc/projid", id, &quota.in_use);
        if (status == BERTH_DONE)
            status = is_listed(call, "/etc/projects", id, &quota.in_use);
        if (status == BERTH_DONE && !quota.in_use) {
            *project = id;
            return BERTH_DONE;
        }
    }
    if (status != BERTH_DONE)
        return status;
    return berth->fail(call, BERTH_FAILED | BERTH_EXISTS,
                       "the project ids %" PRIu32 " to %" PRIu32 ", of which %s needs one, are all "
                       "in use; free one, or choose another name",
                       first, first + CHOICES - 1, path);
}

/* A walk either looks for other projects, or assigns this one. */
typedef struct Walk {
    berth_call *call;
    const char *path; /* of the root */
    uint32_t project, inherited;
    bool assigns;
    uint64_t count;
} Walk;

static berth_status visit(Walk *walk, int fd, const char *name, bool is_folder)
{
    struct fsxattr attributes = {0};

    berth->progress(walk->call, ++walk->count, 0);
    if (ioctl(fd, FS_IOC_FSGETXATTR, &attributes) < 0)
        return berth->fail_errno(walk->call, errno, "cannot read the project of \"%s\" in %s", name,
                                 walk->path);

    uint32_t found = attributes.fsx_projid;

    if (!walk->assigns && found != 0 && found != walk->inherited &&
        !project_is_for(found, strrchr(walk->path, '/') + 1))
        return berth->fail(walk->call, BERTH_FAILED | BERTH_EXISTS,
                           "\"%s\" in %s is in project %" PRIu32 ", which is not this volume's; to "
                           "hand it over, run `chattr -R -p 0 %s`",
                           name, walk->path, found, walk->path);
    attributes.fsx_projid = walk->project;
    attributes.fsx_xflags |= is_folder ? FS_XFLAG_PROJINHERIT : 0;
    if (walk->assigns && ioctl(fd, FS_IOC_FSSETXATTR, &attributes) < 0)
        return berth->fail_errno(walk->call, errno, "cannot set the project of \"%s\" in %s", name,
                                 walk->path);
    return BERTH_DONE;
}

static berth_status walk_folder(Walk *walk, int fd, unsigned depth);

/* Only files and folders take the ioctl, and opening anything else may have effects. */
static berth_status walk_entry(Walk *walk, int parent, const char *name, unsigned depth)
{
    struct statx found;
    int error =
        statx(parent, name, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, STATX_TYPE, &found) < 0
            ? errno
            : 0;

    if (berth->cancelled(walk->call))
        return berth->fail(walk->call, BERTH_FAILED, "there was no time to walk %s", walk->path);
    if (error == 0 && ((found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
                       (!S_ISDIR(found.stx_mode) && !S_ISREG(found.stx_mode))))
        return BERTH_DONE;

    SCOPED_FD int fd =
        error == 0 ? openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                   : -1;

    if (fd < 0 && errno == ENOENT)
        return BERTH_DONE;
    if (fd < 0)
        return berth->fail_errno(walk->call, errno, "cannot open \"%s\" in %s", name, walk->path);

    berth_status status = visit(walk, fd, name, S_ISDIR(found.stx_mode));

    return status == BERTH_DONE && S_ISDIR(found.stx_mode) ? walk_folder(walk, fd, depth + 1)
                                                           : status;
}

static berth_status walk_folder(Walk *walk, int fd, unsigned depth)
{
    if (depth > DEPTH_LIMIT)
        return berth->fail(walk->call, BERTH_FAILED, "%s has folders nested more than %d deep",
                           walk->path, DEPTH_LIMIT);

    int own = openat(fd, ".", O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own >= 0 ? fdopendir(own) : NULL;
    berth_status status = BERTH_DONE;

    if (listing == NULL) {
        status = berth->fail_errno(walk->call, errno, "cannot list a folder in %s", walk->path);
        close_scoped(&own);
        return status;
    }
    while (status == BERTH_DONE) {
        errno = 0;
        const struct dirent *entry = readdir(listing);

        if (entry == NULL && errno != 0)
            status = berth->fail_errno(walk->call, errno, "cannot list a folder in %s", walk->path);
        if (entry == NULL)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = walk_entry(walk, own, entry->d_name, depth);
    }
    closedir(listing);
    return status;
}

berth_status project_assign(berth_call *call, int fd, const char *path, uint32_t project,
                            uint32_t inherited)
{
    Walk walk = {.call = call, .path = path, .project = project, .inherited = inherited};
    berth_status status = visit(&walk, fd, ".", true);

    if (status == BERTH_DONE)
        status = walk_folder(&walk, fd, 0);
    walk.assigns = true;
    if (status == BERTH_DONE)
        status = walk_folder(&walk, fd, 0);
    return status == BERTH_DONE ? visit(&walk, fd, ".", true) : status;
}
