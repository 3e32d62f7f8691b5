/* SPDX-License-Identifier: MIT */
#include "multipath.h"

#include "../lib/sysfs.h"
#include "disk.h"
#include "program.h"

#include <string.h>
#include <unistd.h>

#define UUID_START "mpath-"

enum { ROUNDS = 8, ROUND_MS = 2000, REMOVE_MS = 250 };

static const char *map_over(berth_call *call, const Path *path)
{
    if (path->disk == NULL)
        return NULL;

    const char *holder =
        sysfs_match(call, berth->print(call, "/sys/block/%s/holders/dm-*", path->disk), 0);
    const char *uuid = holder != NULL ? sysfs_read(call, holder, "dm/uuid") : NULL;
    return uuid != NULL && strncmp(uuid, UUID_START, strlen(UUID_START)) == 0 ? sysfs_name(holder)
                                                                              : NULL;
}

const char *multipath_find(berth_call *call, Paths *paths)
{
    FOR_EACH(path, paths) {
        const char *map = map_over(call, path);

        if (map != NULL)
            return map;
    }
    return NULL;
}

const char *multipath_find_stranger(berth_call *call, Paths *paths)
{
    const char *map = multipath_find(call, paths);
    const char *member = NULL;

    for (size_t i = 0; map != NULL; i++) {
        member = sysfs_match(call, berth->print(call, "/sys/block/%s/slaves/*", map), i);
        if (member == NULL)
            break;

        bool strange = access(member, F_OK) == 0; /* a deleted disk stays listed for a moment */
        FOR_EACH(path, paths)
            strange =
                strange && (path->disk == NULL || strcmp(path->disk, sysfs_name(member)) != 0);
        if (strange)
            return sysfs_name(member);
    }
    return NULL;
}

/* A map holds its disks from the moment its table is loaded, but has no size until that is live. */
static const Path *find_stray(berth_call *call, Paths *paths)
{
    FOR_EACH(path, paths) {
        if (path->problem != NULL || path->disk == NULL)
            continue;

        const char *map = map_over(call, path);
        const char *folder = berth->print(call, "/sys/block/%s", map != NULL ? map : "");
        if (map == NULL || sysfs_is(call, folder, "size", "0") ||
            !sysfs_is(call, folder, "dm/suspended", "0") || access(disk_node(call, map), F_OK) < 0)
            return path;
    }
    return NULL;
}

berth_status multipath_assemble(berth_call *call, Paths *paths)
{
    Exit result = {.words = ""};

    for (int round = 0;; round++) {
        uint32_t left_ms = ROUND_MS;
        const Path *stray = NULL;

        do
            stray = find_stray(call, paths);
        while (stray != NULL && sysfs_wait(call, &left_ms));
        if (stray == NULL)
            return BERTH_DONE;
        if (round == ROUNDS)
            return berth->fail(call, BERTH_FAILED,
                               "no multipath map has taken /dev/%s (%s); several portals need "
                               "multipathd and udev running, and the disk not blacklisted",
                               stray->disk, result.words);

        /* With find_multipaths, multipathd leaves a new disk alone unless it is named. */
        berth_status status =
            program_run(call, ARGUMENTS("multipath", disk_node(call, stray->disk)), &result);
        if (status != BERTH_DONE)
            return status;
    }
}

static const char *name_of(berth_call *call, const char *map)
{
    return sysfs_read(call, berth->print(call, "/sys/block/%s", map), "dm/name");
}

static berth_status tell_daemon(berth_call *call, const char *verb, const char *map)
{
    const char *name = name_of(call, map);

    if (name == NULL)
        return berth->fail(call, BERTH_FAILED, "the multipath map %s has gone", map);
    return program_require(call, ARGUMENTS("multipathd", verb, "map", name),
                           berth->print(call, "%s the multipath map %s", verb, name));
}

berth_status multipath_resize(berth_call *call, const char *map)
{
    return tell_daemon(call, "resize", map);
}

berth_status multipath_reload(berth_call *call, const char *map)
{
    return tell_daemon(call, "reload", map);
}

berth_status multipath_remove(berth_call *call, const char *map)
{
    const char *name = name_of(call, map);
    uint32_t left_ms = REMOVE_MS;
    Exit result = {0};

    if (name == NULL)
        return BERTH_DONE;
    /* udev opens a device to look at it just after it was closed. */
    do {
        berth_status status = program_run(call, ARGUMENTS("multipath", "-f", name), &result);

        if (status != BERTH_DONE || result.status == 0 || name_of(call, map) == NULL)
            return status;
    } while (sysfs_wait(call, &left_ms));
    return berth->fail(call, BERTH_FAILED | BERTH_IN_USE, "cannot remove the multipath map %s: %s",
                       name, result.words);
}
