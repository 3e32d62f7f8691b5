/* SPDX-License-Identifier: MIT */
#include "lun.h"

#include "../lib/device.h"
#include "../lib/sysfs.h"
#include "disk.h"
#include "fence.h"
#include "login.h"
#include "multipath.h"

#include <inttypes.h>
#include <string.h>

static const struct berth_volume *volume_of(const Paths *paths)
{
    return paths->each[0].volume;
}

/* The map if there is one, even over a single path: its members cannot be mounted. */
static const char *device_of(berth_call *call, Paths *paths)
{
    const char *map = multipath_find(call, paths);

    return map != NULL || paths->count > 1 ? map : paths->each[0].disk;
}

/* ---- Closing ---- */

static berth_status close_path(berth_call *call, Path *path)
{
    Marks marks;

    berth_status status = marks_load(call, path, &marks);
    if (status != BERTH_DONE)
        return status;

    bool last = !marks_have_other_users(call, &marks);
    bool own_disk = path->unit != NULL && marks_have(call, &marks, MARK_DISK);
    /* Deleting a disk waits for a lost target to come back; logging out does not. */
    bool goes_anyway = last && marks_own_session(call, &marks) && !path_is_connected(call, path);
    if (own_disk && path->disk != NULL && disk_is_claimed(call, path->disk))
        return berth->fail(call, BERTH_FAILED | BERTH_IN_USE, "/dev/%s is still in use",
                           path->disk);
    if (own_disk && !goes_anyway)
        status = disk_delete(call, path);
    if (status == BERTH_DONE)
        status = marks_drop(call, &marks, MARK_DISK);
    if (status == BERTH_DONE)
        status = marks_drop(call, &marks, MARK_READ_ONLY);
    if (status == BERTH_DONE)
        status = marks_drop(call, &marks, MARK_FENCED);
    if (status != BERTH_DONE)
        return status;
    return last ? login_end(call, path, &marks) : marks_drop(call, &marks, MARK_USER);
}

/* A map is Berth's to remove if Berth made one of its disks appear. */
static berth_status give_back_device(berth_call *call, Paths *paths)
{
    const char *device = device_of(call, paths);
    const char *map = multipath_find(call, paths);
    bool made_read_only = false;
    bool own = false;

    berth_status status = marks_any(call, paths, MARK_READ_ONLY, &made_read_only);
    if (status == BERTH_DONE)
        status = marks_any(call, paths, MARK_DISK, &own);
    if (status != BERTH_DONE || device == NULL)
        return status;
    if (!own)
        return made_read_only ? device_set_read_only(call, disk_node(call, device), false)
                              : BERTH_DONE;
    return map != NULL ? multipath_remove(call, map) : BERTH_DONE;
}

berth_status lun_close(berth_call *call, Paths *paths)
{
    berth_status status = give_back_device(call, paths);

    FOR_EACH(path, paths) {
        if (status == BERTH_DONE)
            status = close_path(call, path);
    }
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

/* ---- Opening ---- */

static berth_status open_path(berth_call *call, Path *path)
{
    Marks marks;

    berth_status status = marks_load(call, path, &marks);
    if (status == BERTH_DONE)
        status = marks_add(call, &marks, MARK_USER);
    if (status == BERTH_DONE)
        status = login_begin(call, path, &marks);
    if (status != BERTH_DONE)
        return status;
    if (!path_is_connected(call, path))
        return path_fail(call, path, 0, "unreachable: its session has lost the connection");
    if (path->unit == NULL)
        status = marks_add(call, &marks, MARK_DISK);
    return status == BERTH_DONE ? disk_scan(call, path) : status;
}

static berth_status open_paths(berth_call *call, Paths *paths, uint64_t needed)
{
    const char *problems = "";
    berth_status failure = BERTH_FAILED;
    uint32_t working = 0;

    FOR_EACH(path, paths) {
        berth_status status = open_path(call, path);

        if (status == BERTH_DONE) {
            working++;
            continue;
        }
        if (path->problem == NULL)
            return status;
        failure = status;
        problems = berth->print(call, "%s; %s", problems, path->problem);
    }
    if (working < needed && paths->count == 1)
        return failure;
    if (working < needed)
        return berth->fail(call, failure, "%u of %u paths work, and min_paths is %" PRIu64 "%s",
                           working, paths->count, needed, problems);
    if (working < paths->count)
        berth->log(call, BERTH_LOG_WARNING, "going on with %u of %u paths%s", working, paths->count,
                   problems);
    return BERTH_DONE;
}

/* Gives the WWID that all the disks share, which must be the one that the volume had before. */
static berth_status identify(berth_call *call, Paths *paths, const char **identity)
{
    const char *known = berth->text(volume_of(paths)->memory, "wwid");
    const char *first = NULL;

    FOR_EACH(path, paths) {
        const char *wwid = path->disk != NULL ? sysfs_read(call, path->unit, "wwid") : NULL;

        if (wwid == NULL && path->disk != NULL && path->problem == NULL)
            return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                               "LUN %" PRIu64 " has no WWID to tell it from another disk",
                               path->lun);
        if (wwid == NULL)
            continue;
        if (known != NULL && strcmp(wwid, known) != 0)
            return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                               "portal %s: LUN %" PRIu64 " is another disk (wwid %s) than it was "
                               "(wwid %s); put that one back, or run `berthctl forget %s`",
                               path->portal, path->lun, wwid, known, path->volume->name);
        if (first != NULL && strcmp(wwid, first) != 0)
            return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                               "the portals lead to different disks, with wwid %s and %s", first,
                               wwid);
        first = wwid;
    }
    *identity = first != NULL ? first : known;
    return BERTH_DONE;
}

/* Whoever scanned a LUN through Berth's session, its disk must go before the session can. */
static berth_status adopt_disks(berth_call *call, Paths *paths)
{
    FOR_EACH(path, paths) {
        Marks marks;

        berth_status status = marks_load(call, path, &marks);
        if (status == BERTH_DONE && path->unit != NULL && marks_own_session(call, &marks))
            status = marks_add(call, &marks, MARK_DISK);
        if (status != BERTH_DONE)
            return status;
    }
    return BERTH_DONE;
}

static berth_status set_access(berth_call *call, Paths *paths, const char *device)
{
    bool wanted = volume_of(paths)->flags & BERTH_VOLUME_READ_ONLY;
    Marks marks;

    if (disk_is_read_only(call, device) == wanted)
        return BERTH_DONE;
    if (!wanted)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "the LUN is read-only; make it writable, or give the volume "
                           "read_only = true");

    berth_status status = marks_load(call, &paths->each[0], &marks);
    if (status == BERTH_DONE)
        status = marks_add(call, &marks, MARK_READ_ONLY);
    return status == BERTH_DONE ? device_set_read_only(call, disk_node(call, device), true)
                                : status;
}

static berth_status bring_up(berth_call *call, Paths *paths, bool is_open, bool has_grant)
{
    /* min_paths is a condition for starting. What is mounted already stays, whatever is lost. */
    bool stays = is_open && device_of(call, paths) != NULL;
    uint64_t needed = stays ? 0 : berth->number(volume_of(paths)->params, "min_paths");
    bool writes = !(volume_of(paths)->flags & BERTH_VOLUME_READ_ONLY);
    const char *wwid = NULL;
    bool fenced = false;

    /* A path that joined a fenced device could not safely be registered; see fence.c. */
    berth_status status = marks_any(call, paths, MARK_FENCED, &fenced);
    if (status == BERTH_DONE && !(fenced && stays))
        status = open_paths(call, paths, needed);
    if (status == BERTH_DONE)
        status = identify(call, paths, &wwid);
    if (status == BERTH_DONE && paths->count > 1 && !stays)
        status = multipath_assemble(call, paths);
    if (status != BERTH_DONE)
        return status;

    const char *device = device_of(call, paths);
    if (device == NULL || wwid == NULL)
        return berth->fail(call, BERTH_FAILED, "the LUN's disk has vanished");
    if (!is_open && disk_is_claimed(call, device))
        return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                           "the LUN is in use elsewhere on this machine; see `lsblk /dev/%s`",
                           device);
    status = adopt_disks(call, paths);
    if (status == BERTH_DONE && !is_open && writes && !has_grant)
        status = fence_check_absent(call, paths);
    if (status == BERTH_DONE)
        status = set_access(call, paths, device);
    if (status != BERTH_DONE)
        return status;
    berth->set_text(call, BERTH_KEY_DEVICE, disk_node(call, device));
    berth->set_text(call, BERTH_KEY_IDENTITY, berth->print(call, "wwid %s", wwid));
    berth->remember(call, "wwid", wwid);
    return BERTH_DONE;
}

berth_status lun_open(berth_call *call, Paths *paths, const berth_values *facts)
{
    bool is_user = false;

    berth_status status = marks_any(call, paths, MARK_USER, &is_user);
    if (status != BERTH_DONE)
        return status;

    bool is_open = is_user && berth->text(facts, BERTH_KEY_DEVICE) != NULL;
    status = bring_up(call, paths, is_open, berth->number(facts, BERTH_KEY_GRANT) != 0);
    if (status == BERTH_DONE)
        return status;
    /* A workload may have an open device, and only Berth can tell, so that is left to close. */
    if (is_open || lun_close(call, paths) != BERTH_DONE)
        return BERTH_UNCERTAIN | BERTH_REASON(status);
    return status;
}

/* ---- While it is open ---- */

static bool has_write_cache(berth_call *call, const char *name)
{
    return sysfs_is(call, berth->print(call, "/sys/block/%s", name), "queue/write_cache",
                    "write back");
}

/*
 * A target may refuse to tell a path that is not yet registered of its write cache. The kernel then
 * takes it that there is none, and sends no flush.
 */
static berth_status learn_cache(berth_call *call, Paths *paths)
{
    const char *map = multipath_find(call, paths);
    bool cached = false;

    FOR_EACH(path, paths) {
        if (!path_works(call, path))
            continue;
        berth_status status = has_write_cache(call, path->disk)
                                  ? BERTH_DONE
                                  : sysfs_write(call, path->unit, "rescan", "1");
        if (status != BERTH_DONE)
            return status;
        cached = cached || has_write_cache(call, path->disk);
    }
    return cached && map != NULL && !has_write_cache(call, map) ? multipath_reload(call, map)
                                                                : BERTH_DONE;
}

berth_status lun_fence(berth_call *call, Paths *paths, const berth_values *facts)
{
    const char *device = device_of(call, paths);
    const char *wwid = NULL;

    if (device == NULL)
        return berth->fail(call, BERTH_FAILED, "the LUN is not open");
    berth_status status = identify(call, paths, &wwid);
    if (status == BERTH_DONE)
        status = fence_take(call, paths, device, berth->number(facts, BERTH_KEY_GRANT),
                            berth->number(facts, BERTH_KEY_UNFENCE) != 0);
    if (status != BERTH_DONE)
        return status;
    return learn_cache(call, paths) == BERTH_DONE ? BERTH_DONE : BERTH_UNCERTAIN;
}

berth_status lun_refresh(berth_call *call, Paths *paths)
{
    const char *map = multipath_find(call, paths);
    const char *wwid = NULL;

    if (device_of(call, paths) == NULL)
        return berth->fail(call, BERTH_FAILED, "the LUN is not open");
    FOR_EACH(path, paths) {
        if (path->disk == NULL)
            continue;
        /* A map whose members differ in size is refused by the kernel. */
        if (!path_works(call, path))
            return berth->fail(call, BERTH_TRY_AGAIN,
                               "portal %s is unreachable, and growing takes every path",
                               path->portal);

        berth_status status = sysfs_write(call, path->unit, "rescan", "1");
        if (status != BERTH_DONE)
            return status;
    }

    berth_status status = identify(call, paths, &wwid);
    return status == BERTH_DONE && map != NULL ? multipath_resize(call, map) : status;
}

/* A member of a fenced map that is none of the paths is not registered. */
static const char *find_unregistered(berth_call *call, Paths *paths)
{
    bool fenced = false;

    return marks_any(call, paths, MARK_FENCED, &fenced) == BERTH_DONE && fenced
               ? multipath_find_stranger(call, paths)
               : NULL;
}

void lun_report_health(berth_call *call, Paths *paths)
{
    const char *stranger = find_unregistered(call, paths);
    const char *lost = NULL;
    uint32_t working = 0;

    FOR_EACH(path, paths) {
        if (path_works(call, path))
            working++;
        else
            lost = lost != NULL ? berth->print(call, "%s, %s", lost, path->portal) : path->portal;
    }
    if (device_of(call, paths) == NULL)
        berth->health(call, BERTH_MISSING, "its session or its disk has been removed");
    else if (lost != NULL && working == 0)
        berth->health(call, BERTH_UNREACHABLE, "no answer from %s", lost);
    else if (stranger != NULL)
        berth->health(call, BERTH_DEGRADED,
                      "the multipath map has gained /dev/%s, which is not registered, so writes "
                      "through it fail; delete that disk",
                      stranger);
    else if (lost != NULL)
        berth->health(call, BERTH_DEGRADED, "%u of %u paths work; none through %s", working,
                      paths->count, lost);
}
