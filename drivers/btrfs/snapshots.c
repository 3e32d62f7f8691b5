/* SPDX-License-Identifier: MIT */
/*
 * A snapshot is a read-only subvolume in its home, which is beside the source. A clone is a
 * writable snapshot of that, and btrfs remembers whose. A restore makes one in the home, and
 * exchanges it with the volume.
 */
#include "../lib/callbacks.h"
#include "../lib/snapshot.h"
#include "qgroup.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define RESTORED "restored"

static const char *path_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "path");
}

static berth_status uncertain(berth_status status)
{
    return BERTH_UNCERTAIN | BERTH_REASON(status);
}

static berth_status open_source(berth_call *call, const struct berth_request *request, Place *place)
{
    const struct berth_volume *source = request->snapshot->source;

    return place_open(call, source, path_of(source), place);
}

/* The entry of the snapshot's home in which a restore is made. It shares the home's folder. */
static Place restored_in(const Place *home)
{
    return (Place){.folder = home->folder, .path = home->path, .name = RESTORED};
}

/* Opens the source, which must be fit to be taken, or replaced. */
static berth_status open_checked(berth_call *call, const Place *place, Subvolume *subvolume)
{
    const char *path = place_path(call, place);

    if (path_is_mount_point(path))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is a mount point, so there is no place for a snapshot beside it; "
                           "mount the subvolume above it, and declare its path in that",
                           path);

    berth_status status = subvolume_open(call, place, subvolume);

    return status == BERTH_DONE ? subvolume_check_whole(call, subvolume) : status;
}

berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                               struct berth_estimate *estimate)
{
    SCOPED_PLACE(source);
    SCOPED_SUBVOLUME(subvolume);
    Qgroup qgroup = {0};
    berth_status status = open_source(call, request, &source);

    if (status == BERTH_DONE)
        status = open_checked(call, &source, &subvolume);
    if (status == BERTH_DONE)
        status = qgroup_read(call, &subvolume, &qgroup);
    estimate->used = qgroup.used;
    return status;
}

berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    SCOPED_PLACE(home);
    SCOPED_SUBVOLUME(subvolume);
    berth_status status = open_source(call, request, &source);

    if (status == BERTH_DONE)
        status = open_checked(call, &source, &subvolume);
    if (status == BERTH_DONE)
        status = snapshot_make_home(call, request, &source, &home);
    if (status != BERTH_DONE)
        return status;

    int error = subvolume_snapshot(&subvolume, &home, true);

    if (error == 0 || error == EEXIST)
        return BERTH_DONE;
    if (error == ETXTBSY)
        return berth->fail(call, BERTH_UNCERTAIN | BERTH_IN_USE,
                           "%s holds a swap file, so btrfs takes no snapshot of it",
                           subvolume.path);
    return uncertain(
        berth->fail_errno(call, error, "cannot take a snapshot of %s", subvolume.path));
}

static berth_status open_snapshot(berth_call *call, const struct berth_request *request,
                                  const Place *source, Place *home, Subvolume *snapshot)
{
    berth_status status = snapshot_open_home(call, request, source, home);

    return status == BERTH_DONE ? subvolume_open(call, home, snapshot) : status;
}

berth_status finish_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    SCOPED_PLACE(home);
    SCOPED_SUBVOLUME(snapshot);
    Qgroup qgroup = {0};
    berth_status status = open_source(call, request, &source);

    if (status == BERTH_DONE)
        status = open_snapshot(call, request, &source, &home, &snapshot);
    if (status == BERTH_DONE)
        status = qgroup_read(call, &snapshot, &qgroup);
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    berth->set_number(call, BERTH_KEY_USED, qgroup.used);
    return status;
}

berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    SCOPED_PLACE(home);
    berth_status status = BERTH_DONE;

    /* snapshot_delete_at judges a home that cannot be opened. */
    if (open_source(call, request, &source) == BERTH_DONE &&
        snapshot_open_home(call, request, &source, &home) == BERTH_DONE) {
        const Place restored = restored_in(&home);

        status = subvolume_remove(call, &restored);
        if (status == BERTH_DONE)
            status = subvolume_remove(call, &home);
    }
    return status == BERTH_DONE
               ? snapshot_delete_at(call, request, path_of(request->snapshot->source))
               : status;
}

/* Makes a writable snapshot. */
static berth_status make_clone(berth_call *call, const Subvolume *snapshot, const Place *target)
{
    int error = subvolume_snapshot(snapshot, target, false);

    if (error == EXDEV)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is on another filesystem than the snapshot", target->path);
    return error == 0
               ? BERTH_DONE
               : berth->fail_errno(call, error, "cannot create %s", place_path(call, target));
}

static berth_status clone_to(berth_call *call, const struct berth_request *request,
                             const Place *source, const Place *target)
{
    SCOPED_PLACE(home);
    SCOPED_SUBVOLUME(snapshot);
    SCOPED_SUBVOLUME(clone);
    Qgroup qgroup = {0};
    berth_status status = subvolume_open(call, target, &clone);
    bool is_missing = BERTH_REASON(status) == BERTH_NOT_FOUND;

    if (status != BERTH_DONE && !is_missing)
        return status;
    status = open_snapshot(call, request, source, &home, &snapshot);
    if (status == BERTH_DONE && is_missing)
        status = make_clone(call, &snapshot, target);
    /* Without the snapshot, storage that has the name is still reported. */
    if (status != BERTH_DONE && (is_missing || BERTH_REASON(status) != BERTH_NOT_FOUND))
        return status;

    bool has_snapshot = status == BERTH_DONE;

    status = is_missing ? subvolume_open(call, target, &clone) : BERTH_DONE;
    if (status == BERTH_DONE)
        status = qgroup_raise_limit(call, &clone, request->volume->bytes, &qgroup);
    berth->set_text(call, "path", clone.path);
    berth->set_number(call, BERTH_KEY_BYTES, qgroup.limit);
    berth->set_number(call, BERTH_KEY_EXISTED,
                      !has_snapshot ||
                          memcmp(clone.parent_uuid, snapshot.uuid, sizeof snapshot.uuid) != 0);
    return status == BERTH_DONE ? status : uncertain(status);
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    SCOPED_PLACE(source);
    SCOPED_PLACE(pooled);
    berth_status status = open_source(call, request, &source);

    if (status != BERTH_DONE)
        return status;
    if ((volume->flags & BERTH_VOLUME_TEMPORARY) != 0) {
        const Place beside = place_for_clone(call, &source, volume->name);

        return clone_to(call, request, &source, &beside);
    }
    status = subvolume_open_pool(call, volume, &pooled);
    return status == BERTH_DONE ? clone_to(call, request, &source, &pooled) : status;
}

/* Puts the restored subvolume in the source's place, and the source, if any, in the home. */
static berth_status exchange(berth_call *call, const Place *restored, const Place *source)
{
    if (renameat2(restored->folder, restored->name, source->folder, source->name,
                  RENAME_EXCHANGE) == 0 ||
        (errno == ENOENT && renameat2(restored->folder, restored->name, source->folder,
                                      source->name, RENAME_NOREPLACE) == 0))
        return filesystem_commit(call, source->folder, source->path);
    return berth->fail_errno(call, errno, "cannot replace %s", place_path(call, source));
}

static berth_status check_replaceable(berth_call *call, const Place *source)
{
    SCOPED_SUBVOLUME(subvolume);
    berth_status status = open_checked(call, source, &subvolume);

    if (BERTH_REASON(status) == BERTH_NOT_FOUND)
        return BERTH_DONE;
    return status == BERTH_DONE ? path_check_no_mount_within(call, subvolume.path) : status;
}

berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    const char *path = path_of(request->volume);
    SCOPED_PLACE(source);
    SCOPED_PLACE(home);
    SCOPED_SUBVOLUME(snapshot);

    if (strcmp(path, path_of(request->snapshot->source)) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it is no snapshot of %s", path);

    berth_status status = open_source(call, request, &source);

    if (status == BERTH_DONE)
        status = check_replaceable(call, &source);
    if (status == BERTH_DONE)
        status = open_snapshot(call, request, &source, &home, &snapshot);
    if (status != BERTH_DONE)
        return status;

    const Place restored = restored_in(&home);

    status = subvolume_remove(call, &restored);
    if (status == BERTH_DONE)
        status = make_clone(call, &snapshot, &restored);
    if (status == BERTH_DONE)
        status = exchange(call, &restored, &source);
    /* The volume is right by now, so this failure must not keep it from being mounted. */
    if (status == BERTH_DONE && subvolume_remove(call, &restored) != BERTH_DONE)
        berth->log(call, BERTH_LOG_WARNING, "its old files stay in %s until that is deleted",
                   home.path);
    /* set_up raises the snapshot's limit to the volume's. */
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    return status;
}

berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);
    berth_status status = place_open(call, request->volume, path_of(request->volume), &place);

    return status == BERTH_DONE ? place_set_alias(call, &place, request->alias) : status;
}
