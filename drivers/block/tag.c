/* SPDX-License-Identifier: MIT */
#include "tag.h"

#include "../lib/sysfs.h"

#include <blkid.h>
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { UUID_LIMIT = 64 };

/* The devices that have a tag. */
typedef struct Matches {
    unsigned count;
    const char *first, *second;
} Matches;

bool is_tag(const char *device)
{
    return device[0] != '/';
}

static const char *name_of(berth_call *call, const char *tag)
{
    return berth->print(call, "%.*s", (int)strcspn(tag, "="), tag);
}

bool tag_is_unique(const char *device)
{
    return strncmp(device, "UUID=", strlen("UUID=")) == 0 ||
           strncmp(device, "PARTUUID=", strlen("PARTUUID=")) == 0;
}

const char *tag_normalise(berth_call *call, const char *tag)
{
    char value[UUID_LIMIT + 1] = "";
    const char *given = strchr(tag, '=') + 1;

    if (!tag_is_unique(tag) || strlen(given) > UUID_LIMIT)
        return tag;
    for (size_t i = 0; given[i] != '\0'; i++)
        value[i] = (char)tolower((unsigned char)given[i]);
    return berth->print(call, "%s=%s", name_of(call, tag), value);
}

static bool has_tag(berth_call *call, blkid_dev device, const char *tag)
{
    blkid_tag_iterate tags = device != NULL ? blkid_tag_iterate_begin(device) : NULL;
    const char *wanted = strchr(tag, '=') + 1;
    const char *name = NULL;
    const char *value = NULL;
    bool found = false;

    while (!found && tags != NULL && blkid_tag_next(tags, &name, &value) == 0)
        found = strcmp(name, name_of(call, tag)) == 0 &&
                (tag_is_unique(tag) ? strcasecmp : strcmp)(value, wanted) == 0;
    blkid_tag_iterate_end(tags);
    return found;
}

/* A path of a multipath device, or a half of a mirror, shows the tag of the device above it. */
static bool belongs_to_another(berth_call *call, const char *path)
{
    struct stat found;

    return stat(path, &found) == 0 &&
           sysfs_match(call,
                       berth->print(call, "/sys/dev/block/%u:%u/holders/*", major(found.st_rdev),
                                    minor(found.st_rdev)),
                       0) != NULL;
}

static void add_match(Matches *matches, const char *path)
{
    if (matches->count++ == 0)
        matches->first = path;
    else
        matches->second = path;
}

static berth_status search(berth_call *call, blkid_cache cache, const char *tag, const char **path)
{
    blkid_dev_iterate devices = blkid_probe_all(cache) == 0 ? blkid_dev_iterate_begin(cache) : NULL;
    blkid_dev device = NULL;
    Matches own = {0};
    Matches held = {0};

    if (devices == NULL)
        return berth->fail(call, BERTH_FAILED, "cannot search the devices for %s", tag);
    while (blkid_dev_next(devices, &device) == 0) {
        const char *name = berth->print(call, "%s", blkid_dev_devname(device));

        if (has_tag(call, device, tag))
            add_match(belongs_to_another(call, name) ? &held : &own, name);
    }
    blkid_dev_iterate_end(devices);

    const Matches *matches = own.count > 0 ? &own : &held;
    if (matches->count == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                           "no device has %s; `lsblk -f` shows those that are there", tag);
    if (matches->count > 1)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%u devices have %s, among them %s and %s; name the right one by its "
                           "path in /dev/disk/by-id or, for a btrfs on several disks, use type "
                           "\"mount\"",
                           matches->count, tag, matches->first, matches->second);
    *path = matches->first;
    return BERTH_DONE;
}

berth_status tag_find(berth_call *call, const char *tag, const char *known, const char **path)
{
    blkid_cache cache = NULL;
    berth_status status = BERTH_DONE;

    /* The machine's cache file may be out of date, and would hide a second match. */
    if (blkid_get_cache(&cache, "/dev/null") != 0)
        return berth->fail_errno(call, ENOMEM, "cannot search the devices for %s", tag);
    if (known != NULL && has_tag(call, blkid_get_dev(cache, known, BLKID_DEV_NORMAL), tag))
        *path = known;
    else
        status = search(call, cache, tag, path);
    blkid_put_cache(cache);
    return status;
}
