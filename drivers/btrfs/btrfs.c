/* SPDX-License-Identifier: MIT */
/*
 * btrfs: a subvolume of a filesystem that is mounted already. It stages nothing.
 *
 * Quotas slow a whole filesystem down, so turning them on is left to the admin. A limit is set
 * again before each mount and in each health check, so it needs no commit of its own, and takes
 * hold soon after quotas do.
 */
#include "../lib/bundled.h"
#include "../lib/callbacks.h"
#include "../lib/pool.h"
#include "qgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROVISIONED_MODE = 0750 };

static const char *path_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "path");
}

static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    berth->set_text(call, BERTH_KEY_ID, path_of(volume));
    return BERTH_DONE;
}

/* Opens the volume, and sees that it has its limit. */
static berth_status open_limited(berth_call *call, const struct berth_volume *volume,
                                 Subvolume *subvolume, Qgroup *qgroup)
{
    berth_status status = subvolume_open_volume(call, volume, subvolume);
    bool is_written = (volume->flags & BERTH_VOLUME_READ_ONLY) == 0;

    return status == BERTH_DONE
               ? qgroup_raise_limit(call, subvolume, is_written ? volume->bytes : 0, qgroup)
               : status;
}

/* Why the volume's size is not enforced; NULL if it is, or needs not be. */
static const char *trouble_of(berth_call *call, const struct berth_volume *volume,
                              const Qgroup *qgroup)
{
    if (qgroup->limit == 0 || (qgroup->enabled && !qgroup->inconsistent))
        return NULL;

    const char *top = path_mount_point(call, path_of(volume));

    top = top != NULL ? top : "/";
    if (qgroup->enabled)
        return berth->print(call,
                            "its size is not enforced, as the quotas of its btrfs are "
                            "inconsistent; run `btrfs quota rescan %s`",
                            top);
    return berth->print(call,
                        "its size is not enforced, as quotas are off on its btrfs; `btrfs quota "
                        "enable %s` turns them on for that whole filesystem",
                        top);
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    SCOPED_SUBVOLUME(subvolume);
    Qgroup qgroup = {0};
    berth_status status = open_limited(call, request->volume, &subvolume, &qgroup);
    const char *trouble = status == BERTH_DONE ? trouble_of(call, request->volume, &qgroup) : NULL;

    (void)self;
    if (trouble != NULL)
        berth->log(call, BERTH_LOG_WARNING, "%s", trouble);
    berth->set_text(call, BERTH_KEY_PATH, subvolume.path);
    return status;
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
    *mounter = (volume->flags & BERTH_VOLUME_PROVISIONED) != 0 ? &provisioned : &given;
    return BERTH_DONE;
}

/*
 * Under another name first, so that a crash never leaves a root with the wrong owner. Transactions
 * reach the disk in order, so the one sync after the rename covers all.
 */
static berth_status make_subvolume(berth_call *call, const struct berth_volume *class,
                                   const Place *place)
{
    const Place draft = {place->folder, place->path, berth->print(call, ".berth-%s", class->tag),
                         true};
    mode_t mode = class->root_mode == BERTH_UNSET ? PROVISIONED_MODE : class->root_mode;
    SCOPED_SUBVOLUME(subvolume);
    int error = subvolume_create(&draft);

    if (error != 0 && error != EEXIST)
        return berth->fail_errno(call, error, "cannot create %s", place_path(call, place));

    berth_status status = subvolume_open(call, &draft, &subvolume);

    if (status == BERTH_DONE)
        status = qgroup_raise_limit(call, &subvolume, class->bytes, &(Qgroup){0});
    if (status != BERTH_DONE)
        return BERTH_UNCERTAIN | BERTH_REASON(status);
    if (fchown(subvolume.fd, class->root_uid, class->root_gid) < 0 ||
        fchmod(subvolume.fd, mode) < 0)
        error = errno;
    else
        error = place_fill(place, draft.folder, draft.name);
    if (error == 0)
        return BERTH_DONE;
    return BERTH_UNCERTAIN | BERTH_REASON(berth->fail_errno(call, error, "cannot create %s",
                                                            place_path(call, place)));
}

static berth_status provision(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *class = request->volume;
    SCOPED_PLACE(place);
    SCOPED_SUBVOLUME(subvolume);
    Qgroup qgroup = {.limit = class->bytes};
    berth_status status = subvolume_open_pool(call, class, &place);

    if (status != BERTH_DONE)
        return status;
    status = subvolume_open(call, &place, &subvolume);
    berth->set_text(call, "path", subvolume.path);
    berth->set_number(call, BERTH_KEY_EXISTED, status == BERTH_DONE);
    if (status == BERTH_DONE)
        status = qgroup_raise_limit(call, &subvolume, class->bytes, &qgroup);
    else if (BERTH_REASON(status) == BERTH_NOT_FOUND)
        status = make_subvolume(call, class, &place);
    berth->set_number(call, BERTH_KEY_BYTES, qgroup.limit);
    return status;
}

static berth_status expand(berth_call *call, const struct berth_request *request)
{
    SCOPED_SUBVOLUME(subvolume);
    Qgroup qgroup = {0};
    berth_status status = subvolume_open_volume(call, request->volume, &subvolume);

    if (status == BERTH_DONE)
        status = qgroup_raise_limit(call, &subvolume, request->volume->bytes, &qgroup);
    berth->set_number(call, BERTH_KEY_BYTES, qgroup.limit);
    return status;
}

static berth_status recycle(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);
    SCOPED_SUBVOLUME(subvolume);
    Qgroup qgroup = {0};
    berth_status status = place_open(call, request->volume, path_of(request->volume), &place);

    if (status == BERTH_DONE)
        status = subvolume_open(call, &place, &subvolume);
    /* The flag on a provisioned volume is its last workload's; on a declared one, the admin's. */
    if (status == BERTH_DONE && (request->volume->flags & BERTH_VOLUME_PROVISIONED) != 0)
        status = subvolume_make_writable(call, &subvolume);
    if (status == BERTH_DONE)
        status = qgroup_read(call, &subvolume, &qgroup);
    /* At its limit, a subvolume has no room even to remove a file. */
    if (status == BERTH_DONE && qgroup.limit != 0)
        status = qgroup_set_limit(call, &subvolume, 0);
    if (status != BERTH_DONE)
        return status;
    status = berth->empty_tree(call, subvolume.fd);
    /* The space counts as free only after a commit. */
    if (status == BERTH_DONE)
        status = filesystem_commit(call, subvolume.fd, subvolume.path);
    if (qgroup.limit != 0 && qgroup_set_limit(call, &subvolume, qgroup.limit) != BERTH_DONE)
        return BERTH_UNCERTAIN;
    return status;
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    SCOPED_PLACE(place);

    if ((volume->flags & BERTH_VOLUME_PROVISIONED) == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s was not provisioned, so it is never deleted", path_of(volume));

    berth_status status = place_open(call, volume, path_of(volume), &place);

    if (status == BERTH_DONE)
        status = subvolume_remove(call, &place);
    /* btrfs deletes no subvolume out of a read-only one, so such a tree goes file by file. */
    if (BERTH_OUTCOME(status) == BERTH_UNCERTAIN) {
        status = recycle(call, request);
        status = status == BERTH_DONE ? subvolume_remove(call, &place)
                                      : BERTH_UNCERTAIN | BERTH_REASON(status);
    }
    if (status == BERTH_DONE)
        status = place_remove(call, &place); /* only its alias is left */
    return status == BERTH_DONE ? filesystem_commit(call, place.folder, place.path) : status;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    SCOPED_SUBVOLUME(subvolume);
    Qgroup qgroup = {0};
    berth_status status = open_limited(call, request->volume, &subvolume, &qgroup);
    const char *trouble = status == BERTH_DONE ? trouble_of(call, request->volume, &qgroup) : NULL;

    if (BERTH_REASON(status) == BERTH_NOT_FOUND) {
        berth->health(call, BERTH_MISSING, "%s no longer exists", subvolume.path);
        return BERTH_DONE;
    }
    if (trouble != NULL)
        berth->health(call, BERTH_DEGRADED, "%s", trouble);
    return status;
}

static berth_status usage(berth_call *call, const struct berth_request *request,
                          struct berth_usage *figures)
{
    SCOPED_SUBVOLUME(subvolume);
    Qgroup qgroup = {0};

    /* check_health has told of any failure. */
    if (subvolume_open_volume(call, request->volume, &subvolume) != BERTH_DONE ||
        qgroup_read(call, &subvolume, &qgroup) != BERTH_DONE || !qgroup.enabled ||
        qgroup.inconsistent)
        return BERTH_FAILED | BERTH_UNSUPPORTED;
    figures->capacity = qgroup.limit;
    figures->used = qgroup.used + qgroup_pending(call, &subvolume);
    return pool_complete_usage(call, subvolume.fd, subvolume.path, figures);
}

static berth_status pool_usage(berth_call *call, const struct berth_request *request,
                               struct berth_pool *pool)
{
    const char *path = path_of(request->volume);

    pool->flags = BERTH_POOL_THIN;
    if (path == NULL || !path_is_mount_point(path))
        return pool_measure_local(call, request->volume, "path", pool);

    /* The folder above a mount point is on another filesystem. */
    SCOPED_SUBVOLUME(subvolume);
    berth_status status = subvolume_open_volume(call, request->volume, &subvolume);

    return status == BERTH_DONE ? pool_measure(call, subvolume.fd, path, pool) : status;
}

static const struct berth_param settings[] = {
    BERTH_RECYCLE_SETTINGS("60s"),
    BERTH_PARAMS_END,
};

static const struct berth_param class_params[] = {
    BERTH_PARAM("pool", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL,
                "the folder on btrfs that holds the subvolumes"),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM("path", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL, "the subvolume"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_ENFORCES_SIZE | BERTH_DRIVER_ATOMIC_SNAPSHOTS | BERTH_DRIVER_YIELDS,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS,
    .name = "btrfs",
    .version = PACKAGE_VERSION,
    .summary = "a subvolume of a btrfs filesystem",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .volume_id = volume_id,
    .new_mounter = new_mounter,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .expand = expand,
    .usage = usage,
    .check_health = check_health,
    SNAPSHOT_CALLBACKS,
    .pool_usage = pool_usage,
};

BERTH_DRIVER(driver)
