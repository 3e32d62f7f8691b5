/* SPDX-License-Identifier: MIT */
/* Snapshots of a folder: copies of its tree, in the folder above it. */
#include "../lib/callbacks.h"
#include "../lib/snapshot.h"
#include "host-path.h"
#include "quota.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const char *path_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "path");
}

static berth_status open_source(berth_call *call, const struct berth_request *request, Place *place)
{
    const struct berth_volume *source = request->snapshot->source;

    return place_open(call, source, path_of(source), place);
}

/* Opens the source's place if it is fit to be copied, or replaced. */
static berth_status open_checked(berth_call *call, const struct berth_request *request,
                                 Place *place)
{
    const char *path = path_of(request->volume);
    berth_status status = check_disk(call, request->volume);
    struct stat found;

    if (status != BERTH_DONE)
        return status;
    if (lstat(path, &found) == 0 && S_ISLNK(found.st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is a link; to have snapshots, declare the path that it leads to",
                           path);
    if (lstat(path, &found) == 0 && !S_ISDIR(found.st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is not a directory, so it can have no snapshots", path);
    if (path_is_mount_point(path))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is a mount point, so its filesystem has no place for a snapshot "
                           "outside the volume; declare a folder within it instead",
                           path);
    return open_source(call, request, place);
}

berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                               struct berth_estimate *estimate)
{
    SCOPED_PLACE(source);
    berth_status status = open_checked(call, request, &source);

    return status == BERTH_DONE ? snapshot_estimate(call, &source, false, estimate) : status;
}

berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    berth_status status = open_checked(call, request, &source);

    return status == BERTH_DONE ? snapshot_create(call, request, &source, false) : status;
}

berth_status finish_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    berth_status status = open_source(call, request, &source);

    return status == BERTH_DONE ? snapshot_finish(call, request, &source) : status;
}

berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    return snapshot_delete_at(call, request, path_of(request->snapshot->source));
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    bool temporary = (volume->flags & BERTH_VOLUME_TEMPORARY) != 0;
    SCOPED_PLACE(source);
    SCOPED_PLACE(pooled);
    berth_status status = open_source(call, request, &source);

    if (status == BERTH_DONE && !temporary)
        status = open_class_place(call, volume, &pooled);
    if (status != BERTH_DONE)
        return status;

    const Place target = temporary ? place_for_clone(call, &source, volume->name) : pooled;
    status = snapshot_clone(call, request, &source, &target, NULL);
    return status == BERTH_DONE ? finish_volume(call, volume, place_path(call, &target)) : status;
}

berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    const char *path = path_of(request->volume);
    SCOPED_PLACE(source);

    if (strcmp(path, path_of(request->snapshot->source)) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it is no snapshot of %s", path);

    berth_status status = open_checked(call, request, &source);
    if (status == BERTH_DONE)
        status = path_check_no_mount_within(call, path);
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    if (status != BERTH_DONE)
        return status;

    uint32_t project = has_quota(request->volume) ? quota_find_project(&source) : 0;

    status = snapshot_roll_back(call, request, &source, NULL);
    /* The folder is a new one, and gets its project and limit before it is next mounted. */
    if (status == BERTH_DONE)
        quota_release(call, &source, project);
    return status;
}

berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);
    berth_status status = place_open(call, request->volume, path_of(request->volume), &place);

    return status == BERTH_DONE ? place_set_alias(call, &place, request->alias) : status;
}
