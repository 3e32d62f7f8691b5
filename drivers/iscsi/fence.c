/* SPDX-License-Identifier: MIT */
/*
 * A holder's key is a prefix and its grant. Its paths are registered with that key, and one of them
 * holds a reservation under which only registered paths write. A holder removes smaller keys and
 * yields to a larger one, so of any that race the latest wins. Closing leaves all this in place.
 *
 * A target lets anyone register, also a node that was shut out between its look and its command.
 * So paths are registered only while nothing can write to the device. Later they only change one
 * key for another, which the target refuses once the key has been removed.
 */
#include "fence.h"

#include "disk.h"
#include "marks.h"
#include "multipath.h"
#include "reservation.h"

#include <inttypes.h>

#define KEY_PREFIX UINT64_C(0xbe27000000000000)
#define GRANT_BITS UINT64_C(0x0000ffffffffffff)
#define DENIED (BERTH_FAILED | BERTH_DENIED)
#define HOW_TO_CLEAR "berth-iscsi(7) says how to clear it"

enum { MOST_ROUNDS = 64 };

typedef struct Fence {
    Paths *paths;
    const Path *lead; /* the path that is asked, and that takes the reservation */
    uint64_t key;
    Reservation reservation; /* from look */
    Keys keys;               /* likewise */
} Fence;

static bool is_berths(uint64_t key)
{
    return (key & ~GRANT_BITS) == KEY_PREFIX;
}

static const Path *find_working(berth_call *call, Paths *paths)
{
    FOR_EACH(path, paths) {
        if (path_works(call, path))
            return path;
    }
    return NULL;
}

static berth_status judge(berth_call *call, const Fence *fence, uint64_t key)
{
    if (!is_berths(key))
        return berth->fail(call, DENIED,
                           "something other than Berth has reserved or registered with LUN %" PRIu64
                           ", by the key 0x%" PRIx64 "; " HOW_TO_CLEAR,
                           fence->lead->lun, key);
    if (key > fence->key)
        return berth->fail(call, DENIED,
                           "a later holder has LUN %" PRIu64 ": its grant is %" PRIu64
                           ", and this node's is %" PRIu64,
                           fence->lead->lun, key & GRANT_BITS, fence->key & GRANT_BITS);
    return BERTH_DONE;
}

/* Reads the LUN's state, and fails if this holder must yield. */
static berth_status look(berth_call *call, Fence *fence)
{
    const Reservation *reservation = &fence->reservation;

    berth_status status = reservation_read(call, fence->lead, &fence->reservation);
    if (status == BERTH_DONE)
        status = reservation_read_keys(call, fence->lead, &fence->keys);
    for (uint32_t i = 0; status == BERTH_DONE && i < fence->keys.count; i++)
        status = judge(call, fence, fence->keys.each[i]);
    if (status != BERTH_DONE || reservation->type == 0)
        return status;
    if (reservation->type != REGISTRANTS_WRITE)
        return berth->fail(call, DENIED,
                           "LUN %" PRIu64 " has a reservation of type %u, which Berth did not "
                           "make; " HOW_TO_CLEAR,
                           fence->lead->lun, reservation->type);
    return judge(call, fence, reservation->holder);
}

static bool holds(const Fence *fence)
{
    return fence->reservation.type != 0 && fence->reservation.holder == fence->key;
}

/* The holder's key first; 0 if there is none but this one's. */
static uint64_t find_rival(const Fence *fence)
{
    if (fence->reservation.type != 0 && !holds(fence))
        return fence->reservation.holder;
    for (uint32_t i = 0; i < fence->keys.count; i++) {
        if (fence->keys.each[i] != fence->key)
            return fence->keys.each[i];
    }
    return 0;
}

/* Done once a look shows no other key. A conflict means that the state has changed since one. */
static berth_status seize(berth_call *call, Fence *fence)
{
    for (int round = 0; round < MOST_ROUNDS && !berth->cancelled(call); round++) {
        berth_status status = look(call, fence);
        uint64_t rival = find_rival(fence);

        if (status != BERTH_DONE || (holds(fence) && rival == 0))
            return status;
        status =
            fence->reservation.type == 0
                ? reservation_act(call, fence->lead, ACTION_RESERVE, fence->key, 0)
                : reservation_act(call, fence->lead, ACTION_PREEMPT_AND_ABORT, fence->key, rival);
        if (status != BERTH_DONE && status != CONFLICT)
            return status;
    }
    return berth->fail(call, BERTH_UNCERTAIN,
                       "the target does not let this node reserve LUN %" PRIu64, fence->lead->lun);
}

/* Multipath would use a path that came back without the key, and each write on it would fail. */
static berth_status drop_lost_paths(berth_call *call, Paths *paths)
{
    FOR_EACH(path, paths) {
        Marks marks;

        if (path->unit == NULL || path_works(call, path))
            continue;
        berth_status status = marks_load(call, path, &marks);
        if (status == BERTH_DONE && !marks_have(call, &marks, MARK_DISK))
            status = berth->fail(call, BERTH_TRY_AGAIN,
                                 "portal %s is unreachable, and its disk is not Berth's to remove",
                                 path->portal);
        if (status == BERTH_DONE)
            status = disk_delete(call, path);
        if (status != BERTH_DONE)
            return status;
        berth->log(call, BERTH_LOG_WARNING, "going on without portal %s", path->portal);
    }
    return BERTH_DONE;
}

static berth_status register_paths(berth_call *call, Fence *fence)
{
    berth_status status = reservation_act(call, fence->lead, ACTION_REGISTER, 0, fence->key);

    /* This sheds the registrations of sessions that an earlier open had with the same grant. */
    if (status == BERTH_DONE && holds(fence))
        status = reservation_act(call, fence->lead, ACTION_PREEMPT, fence->key, fence->key);
    if (status == BERTH_DONE)
        status = seize(call, fence);
    FOR_EACH(path, fence->paths) {
        if (status == BERTH_DONE && path != fence->lead && path->disk != NULL)
            status = reservation_act(call, path, ACTION_REGISTER, 0, fence->key);
    }
    return status;
}

/* No command tells which key a path has, so each is tried. */
static berth_status renew_path(berth_call *call, const Fence *fence, const Path *path)
{
    for (uint32_t i = 0; i < fence->keys.count; i++) {
        berth_status status =
            reservation_act(call, path, ACTION_CHANGE_KEY, fence->keys.each[i], fence->key);

        if (status != CONFLICT)
            return status;
    }
    return berth->fail(call, DENIED,
                       "portal %s: this node was shut out of LUN %" PRIu64 " while it had it open, "
                       "so the volume must be unmounted and closed first",
                       path->portal, path->lun);
}

static berth_status renew_paths(berth_call *call, Fence *fence)
{
    berth_status status = BERTH_DONE;

    FOR_EACH(path, fence->paths) {
        if (status == BERTH_DONE && path_works(call, path))
            status = renew_path(call, fence, path);
    }
    return status;
}

static berth_status check_unused(berth_call *call, Paths *paths, const char *device)
{
    const char *stranger = multipath_find_stranger(call, paths);

    if (stranger != NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "the multipath map also has /dev/%s, through a session that the volume "
                           "does not name; add its portal, or log out of it",
                           stranger);
    if (disk_is_claimed(call, device))
        return berth->fail(call, DENIED, "/dev/%s is in use already, and so cannot be let in",
                           device);
    return BERTH_DONE;
}

static berth_status take(berth_call *call, Fence *fence, const char *device)
{
    bool fenced = false;

    berth_status status = look(call, fence);
    if (status == BERTH_DONE)
        status = marks_any(call, fence->paths, MARK_FENCED, &fenced);
    if (status == BERTH_DONE && !fenced)
        status = check_unused(call, fence->paths, device);
    if (status == BERTH_DONE && !(fenced && holds(fence)))
        status = drop_lost_paths(call, fence->paths);
    if (status != BERTH_DONE)
        return status;
    /* Without a reservation everyone can write, so registering lets nobody in. */
    status = fenced && fence->reservation.type != 0 ? renew_paths(call, fence)
                                                    : register_paths(call, fence);
    return status == BERTH_DONE ? seize(call, fence) : status;
}

/*
 * Takes out a key that was registered a moment too late, and gives the refusal again. The holder's
 * key stays, for the later holder to preempt: the reservation would end with it.
 */
static berth_status withdraw(berth_call *call, Fence *fence)
{
    bool registered = false;

    berth_status status = look(call, fence);
    for (uint32_t i = 0; i < fence->keys.count; i++)
        registered = registered || fence->keys.each[i] == fence->key;
    if (status != DENIED || !registered || holds(fence))
        return status == BERTH_DONE ? DENIED : status;
    FOR_EACH(path, fence->paths) {
        if (!path_works(call, path))
            continue;
        status = reservation_act(call, path, ACTION_CHANGE_KEY, fence->key, 0);
        if (status != BERTH_DONE && status != CONFLICT)
            return status;
    }
    status = look(call, fence);
    return status == BERTH_DONE ? DENIED : status;
}

static berth_status mark_paths(berth_call *call, Paths *paths, bool fenced)
{
    berth_status status = BERTH_DONE;

    FOR_EACH(path, paths) {
        Marks marks;

        if (status == BERTH_DONE)
            status = marks_load(call, path, &marks);
        if (status == BERTH_DONE)
            status = (fenced ? marks_add : marks_drop)(call, &marks, MARK_FENCED);
    }
    return status;
}

berth_status fence_take(berth_call *call, Paths *paths, const char *device, uint64_t grant,
                        bool lift)
{
    Fence fence = {.paths = paths, .lead = find_working(call, paths), .key = KEY_PREFIX | grant};

    if (grant == 0 || grant > GRANT_BITS)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "the grant %" PRIu64 " does not fit a reservation key", grant);
    if (fence.lead == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN, "cannot reserve the LUN: no path works");

    berth_status status = take(call, &fence, device);
    if (status == DENIED)
        return withdraw(call, &fence);
    if (status == BERTH_DONE && lift)
        status = reservation_act(call, fence.lead, ACTION_CLEAR, fence.key, 0);
    return status == BERTH_DONE ? mark_paths(call, paths, !lift) : status;
}

berth_status fence_check_absent(berth_call *call, Paths *paths)
{
    const Path *path = find_working(call, paths);
    Reservation reservation = {0};

    /* A target that cannot tell has no such reservation, or will fail the next step too. */
    if (path == NULL || reservation_read(call, path, &reservation) != BERTH_DONE ||
        !is_berths(reservation.holder))
        return BERTH_DONE;
    return berth->fail(call, DENIED,
                       "a Berth cluster has reserved LUN %" PRIu64 " for one writer; if it has "
                       "left that cluster, " HOW_TO_CLEAR,
                       path->lun);
}
