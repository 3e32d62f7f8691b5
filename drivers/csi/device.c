/* SPDX-License-Identifier: MIT */
/* Block mode: the plugin publishes the device as a file, which is what Berth opens. */
#include "node.h"

#include "../lib/device.h"

#include <sys/stat.h>

/* The path, if a device is published there; else NULL. */
static const char *find_device(const char *path)
{
    struct stat published;

    return stat(path, &published) == 0 && S_ISBLK(published.st_mode) ? path : NULL;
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

berth_status open_device(const struct berth_attacher *self, berth_call *call,
                         const struct berth_request *request)
{
    const Paths paths = node_paths(call, request);
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = node_publish(&plugin, request->facts, &paths);

    (void)self;
    if (status != BERTH_DONE)
        return status;

    const char *device = find_device(paths.published);
    if (device == NULL)
        return berth->fail(
            call, BERTH_UNCERTAIN,
            "the CSI plugin at %s says that it has published a device at %s, but "
            "Berth sees none there; a plugin in a container needs the folder volumes "
            "of Berth's run folder at the same path, with shared propagation",
            plugin_socket(request->volume, SERVICE_NODE), paths.published);
    berth->set_text(call, BERTH_KEY_DEVICE, device);
    if ((request->volume->flags & BERTH_VOLUME_READ_ONLY) != 0)
        status = protect(call, request->volume, device);
    return plugin_outcome(&plugin, status);
}

berth_status close_device(const struct berth_attacher *self, berth_call *call,
                          const struct berth_request *request)
{
    const Paths paths = node_paths(call, request);
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = unprotect(call, request->volume, find_device(paths.published));

    (void)self;
    return status == BERTH_DONE ? node_unpublish(&plugin, &paths) : status;
}
