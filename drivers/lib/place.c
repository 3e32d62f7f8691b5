/* SPDX-License-Identifier: MIT */
/*
 * An alias is two symbolic links in the pool: .berth-alias-ALIAS names the entry, and
 * .berth-aliased-ENTRY names the alias, so that a delete need not list the pool.
 */
#include "place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Throw-away clones. The name tells whether the folder is a pool, as a volume's params cannot. */
#define CLONE_IN_POOL ".berth-clone-"
#define CLONE_ELSEWHERE ".berth-copy-"

void close_scoped(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

void place_close(const Place *place)
{
    close_scoped(&place->folder);
}

const char *path_parent(berth_call *call, const char *path)
{
    int length = (int)(strrchr(path, '/') - path);

    return length == 0 ? "/" : berth->print(call, "%.*s", length, path);
}

bool path_is_mount_point(const char *path)
{
    struct statx found;

    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &found) == 0 &&
           (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

const char *path_mount_point(berth_call *call, const char *path)
{
    while (strcmp(path, "/") != 0 && !path_is_mount_point(path))
        path = path_parent(call, path);
    return strcmp(path, "/") != 0 ? path : NULL;
}

berth_status path_check_no_mount_within(berth_call *call, const char *path)
{
    char real[PATH_MAX];
    char line[3 * PATH_MAX];
    struct mntent entry;
    berth_status status = BERTH_DONE;

    if (realpath(path, real) == NULL)
        return errno == ENOENT ? BERTH_DONE
                               : berth->fail_errno(call, errno, "cannot reach %s", path);

    FILE *table = setmntent("/proc/self/mounts", "re");
    size_t length = strlen(real);
    if (table == NULL)
        return berth->fail_errno(call, errno, "cannot read the mount table");
    while (status == BERTH_DONE && getmntent_r(table, &entry, line, sizeof line) != NULL) {
        if (strncmp(entry.mnt_dir, real, length) == 0 && entry.mnt_dir[length] == '/')
            status =
                berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                            "%s is mounted within the volume; unmount it first", entry.mnt_dir);
    }
    endmntent(table);
    return status;
}

int root_finish(int fd, const struct berth_volume *volume, mode_t fallback)
{
    mode_t mode = volume->root_mode == BERTH_UNSET ? fallback : volume->root_mode;
    int error = 0;

    if (fd < 0)
        return errno;
    if (fchown(fd, volume->root_uid, volume->root_gid) < 0 || fchmod(fd, mode) < 0 || fsync(fd) < 0)
        error = errno;
    close(fd);
    return error;
}

static berth_status open_pool(berth_call *call, const char *pool, Place *place)
{
    int32_t fd = -1;
    berth_status status = berth->open_pool(call, pool, &fd, &place->path);

    if (status != BERTH_DONE)
        return status;
    place->pooled = true;
    place->folder = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return place->folder >= 0 ? BERTH_DONE
                              : berth->fail_errno(call, errno, "cannot open %s", place->path);
}

berth_status place_open(berth_call *call, const struct berth_volume *volume, const char *path,
                        Place *place)
{
    place->name = strrchr(path, '/') + 1;
    place->path = path_parent(call, path);
    if ((volume->flags & BERTH_VOLUME_PROVISIONED) != 0 &&
        strncmp(place->name, CLONE_ELSEWHERE, strlen(CLONE_ELSEWHERE)) != 0)
        return open_pool(call, place->path, place);
    place->folder = open(place->path, O_DIRECTORY | O_CLOEXEC);
    return place->folder >= 0 ? BERTH_DONE
                              : berth->fail_errno(call, errno, "cannot open %s", place->path);
}

berth_status place_open_in_pool(berth_call *call, const char *pool, const char *name, Place *place)
{
    berth_status status = open_pool(call, pool, place);

    place->name = name;
    return status == BERTH_DONE ? place_follow_alias(call, place) : status;
}

Place place_for_clone(berth_call *call, const Place *source, const char *name)
{
    Place clone = *source;

    clone.name = berth->print(call, "%s%s", source->pooled ? CLONE_IN_POOL : CLONE_ELSEWHERE, name);
    return clone;
}

const char *place_path(berth_call *call, const Place *place)
{
    return berth->print(call, "%s/%s", strcmp(place->path, "/") == 0 ? "" : place->path,
                        place->name);
}

int place_fill(const Place *place, int folder, const char *name)
{
    /* Network filesystems do not know the flag. */
    if (renameat2(folder, name, place->folder, place->name, RENAME_NOREPLACE) < 0 &&
        (errno != EINVAL || renameat(folder, name, place->folder, place->name) < 0))
        return errno;
    return fsync(place->folder) < 0 ? errno : 0;
}

static const char *alias_link(berth_call *call, const char *alias)
{
    return berth->print(call, ".berth-alias-%s", alias);
}

static const char *back_link(berth_call *call, const Place *place)
{
    return berth->print(call, ".berth-aliased-%s", place->name);
}

/* Gives the name that the link holds; NULL if there is no link, or it does not hold a name. */
static berth_status read_link(berth_call *call, const Place *place, const char *link,
                              const char **name)
{
    char text[NAME_MAX + 1] = "";
    ssize_t length = readlinkat(place->folder, link, text, NAME_MAX);

    if (length < 0 && errno != ENOENT && errno != ENAMETOOLONG)
        return berth->fail_errno(call, errno, "cannot read %s/%s", place->path, link);
    bool is_name = length > 0 && text[0] != '.' && strchr(text, '/') == NULL;
    *name = is_name ? berth->print(call, "%s", text) : NULL;
    return BERTH_DONE;
}

static berth_status drop_alias(berth_call *call, const Place *place)
{
    const char *alias = NULL;
    const char *entry = NULL;
    berth_status status = read_link(call, place, back_link(call, place), &alias);

    if (status != BERTH_DONE || alias == NULL)
        return status;
    status = read_link(call, place, alias_link(call, alias), &entry);
    /* The alias may have passed to another entry since. */
    if (status == BERTH_DONE && entry != NULL && strcmp(entry, place->name) == 0)
        status = berth->remove_tree(call, place->folder, alias_link(call, alias));
    return status == BERTH_DONE ? berth->remove_tree(call, place->folder, back_link(call, place))
                                : status;
}

berth_status place_remove(berth_call *call, const Place *place)
{
    berth_status status = berth->remove_tree(call, place->folder, place->name);

    return status == BERTH_DONE ? drop_alias(call, place) : status;
}

berth_status place_set_alias(berth_call *call, const Place *place, const char *alias)
{
    const char *link = alias_link(call, alias);
    berth_status status = drop_alias(call, place);

    if (status == BERTH_DONE)
        status = berth->remove_tree(call, place->folder, link);
    if (status != BERTH_DONE)
        return status;
    if (symlinkat(alias, place->folder, back_link(call, place)) == 0 &&
        symlinkat(place->name, place->folder, link) == 0 && fsync(place->folder) == 0)
        return BERTH_DONE;
    return BERTH_UNCERTAIN |
           BERTH_REASON(berth->fail_errno(call, errno, "cannot make %s/%s", place->path, link));
}

berth_status place_follow_alias(berth_call *call, Place *place)
{
    const char *entry = NULL;
    berth_status status = read_link(call, place, alias_link(call, place->name), &entry);

    if (status != BERTH_DONE || entry == NULL)
        return status;
    if (fstatat(place->folder, entry, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        place->name = entry;
    else if (errno != ENOENT)
        return berth->fail_errno(call, errno, "cannot reach %s/%s", place->path, entry);
    return BERTH_DONE;
}
