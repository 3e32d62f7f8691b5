/* SPDX-License-Identifier: MIT */
/* host-path: a file, folder, socket or device of this machine. It stages nothing. */
#include "host-path.h"

#include "../lib/callbacks.h"
#include "../lib/place.h"
#include "../lib/pool.h"
#include "quota.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0755, FILE_MODE = 0644, PROVISIONED_MODE = 0750 };

typedef struct Kind {
    const char *name;
    mode_t format; /* 0 matches all */
    bool create;
} Kind;

static const Kind kinds[] = {
    {"directory", S_IFDIR, false},    {"directory-or-create", S_IFDIR, true},
    {"file", S_IFREG, false},         {"file-or-create", S_IFREG, true},
    {"socket", S_IFSOCK, false},      {"char-device", S_IFCHR, false},
    {"block-device", S_IFBLK, false}, {"any", 0, false},
};

static const Kind *kind_of(const struct berth_volume *volume)
{
    const char *name = berth->text(volume->params, "kind");
    const Kind *kind = kinds;

    /* Berth has checked the name against the declared choices, of which "any" is the last. */
    while (kind->format != 0 && strcmp(kind->name, name) != 0)
        kind++;
    return kind;
}

static const char *describe(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFDIR:
        return "a directory";
    case S_IFREG:
        return "a regular file";
    case S_IFSOCK:
        return "a socket";
    case S_IFCHR:
        return "a character device";
    case S_IFBLK:
        return "a block device";
    case S_IFIFO:
        return "a FIFO";
    default:
        return "a symbolic link";
    }
}

/*
 * Makes the folder under another name first, so that a crash never leaves a root with the wrong
 * owner, which a later call would take for one that the admin made. Returns an errno.
 */
static int make_root(berth_call *call, int parent, const char *name,
                     const struct berth_volume *volume, mode_t fallback)
{
    const char *draft = berth->print(call, ".berth-%s", volume->tag);

    if (mkdirat(parent, draft, 0700) < 0 && errno != EEXIST)
        return errno;
    int error =
        root_finish(openat(parent, draft, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), volume, fallback);
    if (error == 0)
        error = place_fill(&(Place){.folder = parent, .name = name}, parent, draft);
    if (error != 0)
        (void)unlinkat(parent, draft, AT_REMOVEDIR); /* the first error is the one to report */
    return error;
}

static int create_folder(berth_call *call, const char *path, const struct berth_volume *volume)
{
    for (const char *end = strchr(path + 1, '/'); end != NULL; end = strchr(end + 1, '/')) {
        const char *above = berth->print(call, "%.*s", (int)(end - path), path);

        if (mkdir(above, FOLDER_MODE) < 0 && errno != EEXIST)
            return errno;
    }
    int parent = open(path_parent(call, path), O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return errno;
    int error = make_root(call, parent, strrchr(path, '/') + 1, volume, FOLDER_MODE);
    close(parent);
    return error;
}

berth_status check_disk(berth_call *call, const struct berth_volume *volume)
{
    const char *disk = berth->text(volume->memory, "disk");

    if (disk == NULL || path_is_mount_point(disk))
        return BERTH_DONE;
    return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                       "%s was on a filesystem at %s, which is not mounted; mount it, or if the "
                       "data has moved, run `berthctl forget %s`",
                       berth->text(volume->params, "path"), disk, volume->name);
}

static uint64_t root_mount;

static berth_status init(berth_call *call)
{
    struct statx root;

    if (statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root) < 0)
        return berth->fail_errno(call, errno, "cannot examine /");
    root_mount = root.stx_mnt_id;
    return BERTH_DONE;
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *path = berth->text(volume->params, "path");
    const Kind *kind = kind_of(volume);
    berth_status status = check_disk(call, volume);
    struct statx found;

    (void)self;
    if (status != BERTH_DONE)
        return status;
    if (kind->create && lstat(path, &(struct stat){0}) < 0 && errno == ENOENT) {
        int error = kind->format == S_IFDIR
                        ? create_folder(call, path, volume)
                        : root_finish(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                                      volume, FILE_MODE);
        if (error != 0 && error != EEXIST)
            return berth->fail_errno(call, error, "cannot create %s", path);
    }
    if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_MNT_ID, &found) < 0) {
        if (errno == ENOENT)
            return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "%s does not exist", path);
        return berth->fail_errno(call, errno, "cannot reach %s", path);
    }
    if (kind->format != 0 && (found.stx_mode & S_IFMT) != kind->format)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "%s is %s, but kind is \"%s\"", path,
                           describe(found.stx_mode), kind->name);
    const char *disk = found.stx_mnt_id != root_mount ? path_mount_point(call, path) : NULL;
    if (disk != NULL)
        berth->remember(call, "disk", disk);
    berth->set_text(call, BERTH_KEY_PATH, path);
    return has_quota(volume) ? quota_apply(call, path, volume->bytes, &(uint64_t){0}) : BERTH_DONE;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter given = {
        .size = sizeof given,
        .attributes = BERTH_MOUNTER_EXISTING_PATH,
        .set_up = set_up,
    };
    static const struct berth_mounter provisioned = {
        .size = sizeof provisioned,
        .attributes = BERTH_MOUNTER_EXISTING_PATH | BERTH_MOUNTER_MANAGED,
        .set_up = set_up,
    };

    (void)call;
    *mounter = volume->flags & BERTH_VOLUME_PROVISIONED ? &provisioned : &given;
    return BERTH_DONE;
}

berth_status open_class_place(berth_call *call, const struct berth_volume *class, Place *place)
{
    berth_status status =
        place_open_in_pool(call, berth->text(class->params, "pool"), class->name, place);

    return status == BERTH_DONE && has_quota(class)
               ? quota_check_filesystem(call, place->folder, place->path)
               : status;
}

berth_status finish_volume(berth_call *call, const struct berth_volume *class, const char *path)
{
    uint64_t limit = class->bytes;
    berth_status status = BERTH_DONE;

    berth->set_text(call, "path", path);
    if (has_quota(class) && (class->flags & BERTH_VOLUME_TEMPORARY) == 0) {
        berth->set_number(call, "quota", 1);
        status = quota_apply(call, path, class->bytes, &limit);
    }
    berth->set_number(call, BERTH_KEY_BYTES, limit);
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

static berth_status provision(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    SCOPED_PLACE(place);
    struct stat found;

    berth_status status = open_class_place(call, volume, &place);
    if (status != BERTH_DONE)
        return status;

    const char *path = place_path(call, &place);
    bool existed = fstatat(place.folder, place.name, &found, AT_SYMLINK_NOFOLLOW) == 0;
    if (!existed && errno != ENOENT)
        return berth->fail_errno(call, errno, "cannot reach %s", path);
    if (existed && !S_ISDIR(found.st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_EXISTS, "%s is %s, not a directory", path,
                           describe(found.st_mode));
    int error = existed ? 0 : make_root(call, place.folder, place.name, volume, PROVISIONED_MODE);
    if (error != 0)
        return berth->fail_errno(call, error, "cannot create %s", path);

    berth->set_number(call, BERTH_KEY_EXISTED, existed);
    return finish_volume(call, volume, path);
}

static berth_status expand(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    uint64_t limit = volume->bytes;
    berth_status status = check_disk(call, volume);

    if (status == BERTH_DONE && has_quota(volume))
        status = quota_apply(call, berth->text(volume->params, "path"), volume->bytes, &limit);
    berth->set_number(call, BERTH_KEY_BYTES, limit);
    return status;
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const char *path = berth->text(request->volume->params, "path");
    SCOPED_PLACE(place);

    if (!(request->volume->flags & BERTH_VOLUME_PROVISIONED))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s was not provisioned, so it is never deleted", path);
    berth_status status = place_open(call, request->volume, path, &place);
    if (status == BERTH_DONE && has_quota(request->volume))
        quota_release(call, &place, quota_find_project(&place));
    return status == BERTH_DONE ? place_remove(call, &place) : status;
}

static berth_status recycle(berth_call *call, const struct berth_request *request)
{
    const char *path = berth->text(request->volume->params, "path");
    berth_status status = check_disk(call, request->volume);

    if (status != BERTH_DONE)
        return status;

    int fd = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && (errno == ENOTDIR || errno == ELOOP))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s is a link or a file; only a directory can be recycled", path);
    if (fd < 0)
        return berth->fail_errno(call, errno, "cannot open %s", path);
    status = berth->empty_tree(call, fd);
    close(fd);
    return status;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    const char *path = berth->text(request->volume->params, "path");
    struct stat found;

    if (stat(path, &found) == 0)
        return has_quota(request->volume) ? quota_check_health(call, request->volume) : BERTH_DONE;
    if (errno != ENOENT)
        return berth->fail_errno(call, errno, "cannot reach %s", path);
    berth->health(call, BERTH_MISSING, "%s no longer exists", path);
    return BERTH_DONE;
}

static berth_status pool_usage(berth_call *call, const struct berth_request *request,
                               struct berth_pool *pool)
{
    pool->flags = BERTH_POOL_THIN;
    return pool_measure_local(call, request->volume, "path", pool);
}

static const struct berth_param settings[] = {
    BERTH_RECYCLE_SETTINGS("60s"),
    BERTH_PARAMS_END,
};

static const struct berth_param class_params[] = {
    BERTH_PARAM("pool", BERTH_PATH, BERTH_SOURCE, NULL, "the folder that holds the volumes"),
    BERTH_PARAM("quota", BERTH_FLAG, BERTH_LIMITS_SIZE, "false",
                "enforce the size with a project quota, on XFS or ext4"),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM("path", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL, "what to mount"),
    BERTH_PARAM_CHOICE("kind",
                       "directory|directory-or-create|file|file-or-create|socket|char-device|"
                       "block-device|any",
                       0, "directory", "what must be at the path"),
    BERTH_PARAM("quota", BERTH_FLAG, BERTH_LIMITS_SIZE, "false",
                "enforce the size with a project quota, on XFS or ext4"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_ENFORCES_SIZE,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS,
    .name = "host-path",
    .version = PACKAGE_VERSION,
    .summary = "a file, folder, socket or device of this machine",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .init = init,
    .new_mounter = new_mounter,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .expand = expand,
    .usage = quota_usage,
    .check_health = check_health,
    SNAPSHOT_CALLBACKS,
    .pool_usage = pool_usage,
};

BERTH_DRIVER(driver)
