/* SPDX-License-Identifier: MIT */
#include "disks.h"

#include "../lib/sysfs.h"
#include "tool.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static const char *number_text(berth_call *call, dev_t number)
{
    return berth->print(call, "%u:%u", major(number), minor(number));
}

/* Whether the physical volume is the device, or a partition of it. */
static bool lies_on(berth_call *call, const char *pv, dev_t device)
{
    struct stat found;

    if (stat(pv, &found) < 0 || !S_ISBLK(found.st_mode))
        return false; /* lvm names a missing disk "[unknown]", and cannot write to it */

    const char *folder = berth->print(call, "/sys/dev/block/%s", number_text(call, found.st_rdev));

    return found.st_rdev == device || (sysfs_read(call, folder, "partition") != NULL &&
                                       sysfs_is(call, folder, "../dev", number_text(call, device)));
}

/* Whether the mount gives a workload a block device to write to; if so, which. */
static bool lends_device(const struct mntent *entry, dev_t *device)
{
    struct stat found;

    /* A container's own /dev is made of such mounts. No other kind of mount is asked: it may hang.
     */
    if ((strcmp(entry->mnt_type, "devtmpfs") != 0 && strcmp(entry->mnt_type, "tmpfs") != 0) ||
        strncmp(entry->mnt_dir, "/dev/", strlen("/dev/")) == 0 || hasmntopt(entry, "ro") != NULL ||
        stat(entry->mnt_dir, &found) < 0 || !S_ISBLK(found.st_mode))
        return false;
    *device = found.st_rdev;
    return true;
}

static berth_status check_mount(berth_call *call, const char *vg, const char *pvs,
                                const char *target, dev_t device)
{
    while (*pvs != '\0') {
        const char *pv = report_field(call, &pvs);

        if (lies_on(call, pv, device))
            return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                               "the volume group \"%s\" is on %s, which a workload has at %s, and "
                               "no block may be written through two volumes; remove one of them",
                               vg, pv, target);
    }
    return BERTH_DONE;
}

berth_status disks_check_not_lent(berth_call *call, const char *vg)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    char line[3 * PATH_MAX];
    struct mntent entry;
    const char *pvs = NULL;
    berth_status status = BERTH_DONE;

    if (table == NULL)
        return BERTH_OUTCOME(berth->fail_errno(call, errno, "cannot read the mount table"));
    while (status == BERTH_DONE && getmntent_r(table, &entry, line, sizeof line) != NULL) {
        dev_t device = 0;

        if (!lends_device(&entry, &device))
            continue;
        if (pvs == NULL)
            status = lvm_report(call, "vgs", vg, vg, "pv_name", &pvs);
        if (status == BERTH_DONE)
            status = check_mount(call, vg, pvs, entry.mnt_dir, device);
    }
    endmntent(table);
    return status;
}
