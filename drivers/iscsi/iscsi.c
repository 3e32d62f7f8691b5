/* SPDX-License-Identifier: MIT */
/*
 * iscsi: a LUN as a block device, through open-iscsi. Berth itself formats and mounts it.
 *
 * A volume has one path for each portal, and the volumes of one target share their sessions. What
 * exists is always read from sysfs (path.c); whose it is, from the driver's records (marks.c). All
 * that changes either runs under one lock for each target.
 */
#include "lun.h"

#include <ctype.h>
#include <inttypes.h>

static berth_status check_pair(berth_call *call, const berth_values *params, const char *given,
                               const char *needed)
{
    if (berth->text(params, given) == NULL || berth->text(params, needed) != NULL)
        return BERTH_DONE;
    return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "%s needs %s", given, needed);
}

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    static const char *const pairs[][2] = {
        {"chap_user", "chap_secret_file"},
        {"chap_secret_file", "chap_user"},
        {"mutual_chap_user", "mutual_chap_secret_file"},
        {"mutual_chap_secret_file", "mutual_chap_user"},
        {"mutual_chap_user", "chap_user"},
    };
    uint64_t min_paths = berth->number(volume->params, "min_paths");
    Paths paths;

    if (volume->flags & BERTH_VOLUME_CLASS)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "iscsi cannot make LUNs");
    berth_status status = paths_parse(call, volume, &paths);
    for (size_t i = 0; status == BERTH_DONE && i < sizeof pairs / sizeof *pairs; i++)
        status = check_pair(call, volume->params, pairs[i][0], pairs[i][1]);
    if (status == BERTH_DONE && (min_paths == 0 || min_paths > paths.count))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "min_paths must be from 1 to %u, the number of portals", paths.count);
    return status;
}

/* Without the portals: a target's name is unique, and any of them leads to the same LUN. */
static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    const char *given = berth->text(volume->params, "iqn");
    char name[LONGEST_NAME + 1] = "";

    for (size_t i = 0; i < LONGEST_NAME && given[i] != '\0'; i++)
        name[i] = (char)tolower((unsigned char)given[i]); /* iSCSI names have no case */
    berth->set_text(
        call, BERTH_KEY_ID,
        berth->print(call, "%s lun %" PRIu64, name, berth->number(volume->params, "lun")));
    return BERTH_DONE;
}

static berth_status survey(berth_call *call, const struct berth_volume *volume, Paths *paths)
{
    berth_status status = paths_parse(call, volume, paths);

    if (status != BERTH_DONE)
        return status;
    FOR_EACH(path, paths)
        path_look(call, path);
    return BERTH_DONE;
}

static berth_status lock_and_survey(berth_call *call, const struct berth_volume *volume,
                                    Paths *paths)
{
    berth_status status = berth->lock(call, berth->text(volume->params, "iqn"));

    return status == BERTH_DONE ? survey(call, volume, paths) : status;
}

static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    Paths paths;

    (void)self;
    berth_status status = lock_and_survey(call, request->volume, &paths);
    return status == BERTH_DONE ? lun_open(call, &paths, request->facts) : status;
}

static berth_status fence(const struct berth_attacher *self, berth_call *call,
                          const struct berth_request *request)
{
    Paths paths;

    (void)self;
    berth_status status = lock_and_survey(call, request->volume, &paths);
    return status == BERTH_DONE ? lun_fence(call, &paths, request->facts) : status;
}

static berth_status refresh_device(const struct berth_attacher *self, berth_call *call,
                                   const struct berth_request *request)
{
    Paths paths;

    (void)self;
    berth_status status = lock_and_survey(call, request->volume, &paths);
    return status == BERTH_DONE ? lun_refresh(call, &paths) : status;
}

static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    Paths paths;

    (void)self;
    berth_status status = lock_and_survey(call, request->volume, &paths);
    return status == BERTH_DONE ? lun_close(call, &paths) : status;
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher initiator = {
        .size = sizeof initiator,
        .open_device = open_device,
        .refresh_device = refresh_device,
        .fence = fence,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &initiator;
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    Paths paths;

    berth_status status = survey(call, request->volume, &paths);
    if (status == BERTH_DONE)
        lun_report_health(call, &paths);
    return status;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("portals", BERTH_LIST, BERTH_REQUIRED, NULL,
                "the target's addresses, each HOST[:PORT]; several are joined by multipath"),
    BERTH_PARAM("iqn", BERTH_TEXT, BERTH_REQUIRED, NULL, "the target's name"),
    BERTH_PARAM("lun", BERTH_NUMBER, BERTH_REQUIRED, NULL, "the disk's number on the target"),
    BERTH_PARAM("chap_user", BERTH_TEXT, 0, NULL, "the name that this machine logs in with"),
    BERTH_PARAM("chap_secret_file", BERTH_SECRET_FILE, 0, NULL, "holds chap_user's secret"),
    BERTH_PARAM("mutual_chap_user", BERTH_TEXT, 0, NULL, "the name that the target must prove"),
    BERTH_PARAM("mutual_chap_secret_file", BERTH_SECRET_FILE, 0, NULL, "holds the target's secret"),
    BERTH_PARAM("iface", BERTH_TEXT, 0, "default", "the open-iscsi interface to log in through"),
    BERTH_PARAM("min_paths", BERTH_NUMBER, 0, "1", "how many portals must work to open the LUN"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_NETWORK,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS | BERTH_MANY_NODES,
    .name = "iscsi",
    .version = PACKAGE_VERSION,
    .summary = "a LUN of an iSCSI target",
    .volume_params = volume_params,
    .can_support = can_support,
    .volume_id = volume_id,
    .new_attacher = new_attacher,
    .check_health = check_health,
};

BERTH_DRIVER(driver)
