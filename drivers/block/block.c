/* SPDX-License-Identifier: MIT */
/*
 * block: a local disk, partition or logical volume. Berth itself formats and mounts it.
 *
 * The device is there already, so opening it means making sure that it is the right one and is
 * free. What close_device must undo is in records, each written before the change that it is for:
 *
 *   open-TAG       the device that the volume has opened
 *   holder-NUMBER  the volume that has the device, so that none takes it under a second name
 *   read-only-TAG  the volume has made the device read-only
 *
 * The last two start with a stamp, and count only for that disk in that boot.
 */
#include "../lib/device.h"
#include "disk.h"
#include "tag.h"

#include <inttypes.h>
#include <string.h>

static const char *device_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "device");
}

static const char *known_identity(const struct berth_volume *volume)
{
    return berth->text(volume->memory, "identity");
}

static bool same(const char *left, const char *right)
{
    return left != NULL && right != NULL && strcmp(left, right) == 0;
}

static const char *volume_key(berth_call *call, const char *what, const struct berth_volume *volume)
{
    return berth->print(call, "%s-%s", what, volume->tag);
}

static const char *holder_key(berth_call *call, const Disk *disk)
{
    return berth->print(call, "holder-%" PRIx64, (uint64_t)disk->number);
}

static const char *stamp(berth_call *call, const Disk *disk, const char *text)
{
    return berth->print(call, "%s %s: %s", disk_boot_id(call), disk->identity, text);
}

/* Gives what follows the record's stamp; NULL if there is no record, or it is out of date. */
static berth_status read_stamped(berth_call *call, const Disk *disk, const char *key,
                                 const char **text)
{
    const char *start = stamp(call, disk, "");
    const char *record = NULL;

    berth_status status = berth->read_record(call, key, &record);
    if (status != BERTH_DONE)
        return status;
    bool current = record != NULL && strncmp(record, start, strlen(start)) == 0;
    *text = current ? record + strlen(start) : NULL;
    return BERTH_DONE;
}

static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    berth->set_text(call, BERTH_KEY_ID, tag_normalise(call, device_of(volume)));
    return BERTH_DONE;
}

static berth_status find_known_disk(berth_call *call, const struct berth_volume *volume,
                                    const char *path, Disk *disk)
{
    const char *known = known_identity(volume);

    berth_status status = disk_find(call, path, known, disk);
    if (status != BERTH_DONE || known == NULL || same(known, disk->identity))
        return status;
    return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                       "%s is now another disk (%s) than it was (%s); bring that one back, or run "
                       "`berthctl forget %s` to accept this one",
                       device_of(volume), disk->identity, known, volume->name);
}

/* The disk of a volume that is open. A search for its tag would wake every other disk. */
static berth_status find_own_disk(berth_call *call, const struct berth_request *request, Disk *disk)
{
    const char *opened = berth->text(request->facts, BERTH_KEY_DEVICE);
    const char *device = device_of(request->volume);

    if (!is_tag(device))
        return find_known_disk(call, request->volume, device, disk);

    berth_status status = opened == NULL ? tag_find(call, device, NULL, &opened) : BERTH_DONE;
    return status == BERTH_DONE ? find_known_disk(call, request->volume, opened, disk) : status;
}

/* A UUID names the data, which may since have been copied to another disk, or plugged elsewhere. */
static berth_status find_disk_to_open(berth_call *call, const struct berth_request *request,
                                      Disk *disk)
{
    const struct berth_volume *volume = request->volume;
    const char *opened = berth->text(request->facts, BERTH_KEY_DEVICE);
    const char *path = device_of(volume);
    berth_status status = is_tag(path) ? tag_find(call, path, opened, &path) : BERTH_DONE;

    if (status != BERTH_DONE)
        return status;
    return tag_is_unique(device_of(volume)) ? disk_find(call, path, known_identity(volume), disk)
                                            : find_known_disk(call, volume, path, disk);
}

/* The holder is written as the volume's tag, then its name. */
static bool is_holder(const char *holder, const struct berth_volume *volume)
{
    return holder != NULL && strncmp(holder, volume->tag, strlen(volume->tag)) == 0;
}

static berth_status take(berth_call *call, const struct berth_request *request, const Disk *disk)
{
    const struct berth_volume *volume = request->volume;
    const char *live = berth->text(request->facts, BERTH_KEY_ADOPT);
    bool adopts = device_is_mounted_at(disk->path, live);
    const char *holder = NULL;

    berth_status status = berth->lock(call, holder_key(call, disk));
    if (status == BERTH_DONE)
        status = read_stamped(call, disk, holder_key(call, disk), &holder);
    if (status != BERTH_DONE)
        return status;
    if (holder != NULL && !is_holder(holder, volume))
        return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                           "%s is in use: it is the same device as volume \"%s\"",
                           device_of(volume), holder + strnlen(holder, strlen(volume->tag)));

    if (adopts)
        berth->set_text(call, BERTH_KEY_ADOPT, live);
    /* Berth opens a volume again while it is mounted, and then what uses the disk is Berth. */
    if (holder != NULL && (same(berth->text(request->facts, BERTH_KEY_DEVICE), disk->path) ||
                           device_is_mounted_at(disk->path, request->target)))
        return BERTH_DONE;
    status = adopts ? BERTH_DONE : device_check_unused(call, disk->path);
    if (status == BERTH_DONE)
        status = berth->write_record(call, volume_key(call, "open", volume), disk->path);
    if (status != BERTH_DONE)
        return status;
    holder = berth->print(call, "%s%s", volume->tag, volume->name);
    return berth->write_record(call, holder_key(call, disk), stamp(call, disk, holder));
}

static berth_status protect(berth_call *call, const struct berth_volume *volume, const Disk *disk)
{
    berth_status status =
        berth->write_record(call, volume_key(call, "read-only", volume), stamp(call, disk, "set"));

    return status == BERTH_DONE ? device_set_read_only(call, disk->path, true) : status;
}

static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    bool wants_read_only = volume->flags & BERTH_VOLUME_READ_ONLY;
    bool read_only = false;
    Disk disk = {0};

    (void)self;
    berth_status status = find_disk_to_open(call, request, &disk);
    if (status == BERTH_DONE)
        status = device_is_read_only(call, disk.path, &read_only);
    if (status != BERTH_DONE)
        return status;
    if (read_only && !wants_read_only)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s is read-only; make it writable, or give the volume read_only = true",
                           device_of(volume));
    status = take(call, request, &disk);
    if (status != BERTH_DONE)
        return status;
    if (wants_read_only && !read_only && protect(call, volume, &disk) != BERTH_DONE)
        return BERTH_UNCERTAIN;
    berth->set_text(call, BERTH_KEY_DEVICE, disk.path);
    berth->set_text(call, BERTH_KEY_IDENTITY, disk.identity);
    berth->remember(call, "identity", disk.identity);
    return BERTH_DONE;
}

static berth_status give_back(berth_call *call, const struct berth_volume *volume, const Disk *disk)
{
    const char *made_read_only = NULL;
    const char *holder = NULL;

    berth_status status = berth->lock(call, holder_key(call, disk));
    if (status == BERTH_DONE)
        status = read_stamped(call, disk, volume_key(call, "read-only", volume), &made_read_only);
    if (status == BERTH_DONE && made_read_only != NULL)
        status = device_set_read_only(call, disk->path, false);
    if (status == BERTH_DONE)
        status = read_stamped(call, disk, holder_key(call, disk), &holder);
    if (status == BERTH_DONE && is_holder(holder, volume))
        status = berth->write_record(call, holder_key(call, disk), NULL);
    return status;
}

static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *path = NULL;
    Disk disk = {0};

    (void)self;
    berth_status status = berth->read_record(call, volume_key(call, "open", volume), &path);
    if (status != BERTH_DONE || path == NULL)
        return status;
    status = disk_find(call, path, known_identity(volume), &disk);
    if (status == BERTH_DONE)
        status = give_back(call, volume, &disk);
    else if (BERTH_REASON(status) == BERTH_NOT_FOUND)
        status = BERTH_DONE; /* an unplugged disk leaves nothing to undo */
    if (status == BERTH_DONE)
        status = berth->write_record(call, volume_key(call, "read-only", volume), NULL);
    if (status == BERTH_DONE)
        status = berth->write_record(call, volume_key(call, "open", volume), NULL);
    return status;
}

static berth_status refresh_device(const struct berth_attacher *self, berth_call *call,
                                   const struct berth_request *request)
{
    Disk disk = {0};

    (void)self;
    berth_status status = find_own_disk(call, request, &disk);
    return status == BERTH_DONE ? disk_rescan(call, &disk) : status;
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher local = {
        .size = sizeof local,
        .open_device = open_device,
        .refresh_device = refresh_device,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &local;
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    Disk disk = {0};

    berth_status status = find_own_disk(call, request, &disk);
    if (BERTH_REASON(status) != BERTH_NOT_FOUND)
        return status;
    berth->health(call, BERTH_MISSING, "its disk is no longer at %s", device_of(request->volume));
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("device", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE | BERTH_OR_TAG, NULL,
                "the disk, partition or logical volume: a name in /dev/disk/by-id, or UUID=..."),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS,
    .name = "block",
    .version = PACKAGE_VERSION,
    .summary = "a local disk, partition or logical volume",
    .volume_params = volume_params,
    .volume_id = volume_id,
    .new_attacher = new_attacher,
    .check_health = check_health,
};

BERTH_DRIVER(driver)
