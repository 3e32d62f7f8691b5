/* SPDX-License-Identifier: MIT */
/*
 * Block mode: the plugin stages and publishes within the folder `target`, and Berth is given the
 * device's own node in /dev, by which it finds the device's holders.
 */
#include "node.h"

#include "../lib/device.h"
#include "../lib/sysfs.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static Paths paths_of(berth_call *call, const char *target)
{
    return (Paths){berth->print(call, "%s/staging", target),
                   berth->print(call, "%s/device", target)};
}

/* The node of the device that is published at `path`; NULL if none is. */
static const char *find_device(berth_call *call, const char *path)
{
    char folder[PATH_MAX];
    struct stat published;
    struct stat node;

    if (stat(path, &published) < 0 || !S_ISBLK(published.st_mode))
        return NULL;
    if (realpath(berth->print(call, "/sys/dev/block/%u:%u", major(published.st_rdev),
                              minor(published.st_rdev)),
                 folder) == NULL)
        return path;

    const char *device = berth->print(call, "/dev/%s", sysfs_name(folder));
    return stat(device, &node) == 0 && S_ISBLK(node.st_mode) && node.st_rdev == published.st_rdev
               ? device
               : path;
}

static const char *record_key(berth_call *call, const struct berth_volume *volume)
{
    return berth->print(call, "read-only-%s", volume->tag);
}

/*
 * Most plugins publish a device read-only by its bind mount, which stops no write. The kernel's
 * flag does, but may outlast the device's use, so a record says that it must be cleared again.
 */
static berth_status protect(berth_call *call, const struct berth_volume *volume, const char *device)
{
    bool read_only = false;
    berth_status status = device_is_read_only(call, device, &read_only);

    if (status != BERTH_DONE || read_only)
        return status;
    status = berth->write_record(call, record_key(call, volume), device);
    return status == BERTH_DONE ? device_set_read_only(call, device, true) : status;
}

static berth_status unprotect(berth_call *call, const struct berth_volume *volume,
                              const char *device)
{
    const char *record = NULL;
    berth_status status = berth->read_record(call, record_key(call, volume), &record);

    if (status != BERTH_DONE || record == NULL)
        return status;
    if (device != NULL)
        status = device_set_read_only(call, device, false);
    return status == BERTH_DONE ? berth->write_record(call, record_key(call, volume), NULL)
                                : status;
}

static int make_folder(berth_call *call, const char *path)
{
    const char *parent = berth->print(call, "%.*s", (int)(strrchr(path, '/') - path), path);

    if ((mkdir(parent, 0700) < 0 && errno != EEXIST) || (mkdir(path, 0700) < 0 && errno != EEXIST))
        return errno;
    return 0;
}

berth_status open_device(const struct berth_attacher *self, berth_call *call,
                         const struct berth_request *request)
{
    const Paths paths = paths_of(call, request->target);
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    int code = make_folder(call, request->target);

    (void)self;
    if (code != 0)
        return BERTH_OUTCOME(berth->fail_errno(call, code, "cannot make %s", request->target));

    berth_status status = node_publish(&plugin, request->facts, &paths);
    if (status != BERTH_DONE) {
        bool clean = BERTH_OUTCOME(status) != BERTH_UNCERTAIN && rmdir(request->target) == 0;

        return clean ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
    }

    const char *device = find_device(call, paths.published);
    if (device == NULL)
        return berth->fail(call, BERTH_UNCERTAIN,
                           "the CSI plugin at %s says that it has published a device at %s, but "
                           "Berth sees none there; a plugin in a container needs that folder's "
                           "parent bound at the same path, with shared propagation",
                           plugin_socket(request->volume, SERVICE_NODE), paths.published);
    berth->set_text(call, BERTH_KEY_DEVICE, device);
    if ((request->volume->flags & BERTH_VOLUME_READ_ONLY) != 0)
        status = protect(call, request->volume, device);
    return plugin_outcome(&plugin, status);
}

berth_status close_device(const struct berth_attacher *self, berth_call *call,
                          const struct berth_request *request)
{
    const Paths paths = paths_of(call, request->target);
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = unprotect(call, request->volume, find_device(call, paths.published));

    (void)self;
    if (status == BERTH_DONE)
        status = node_unpublish(&plugin, &paths);
    return status == BERTH_DONE ? node_remove(&plugin, request->target) : status;
}
