/* SPDX-License-Identifier: MIT */
#include "leftovers.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/device.h"
#include "mount/fd.h"
#include "mount/table.h"
#include "watchdog.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

enum { RELEASE_TRIES = 10, MOUNT_TRIES = 4 };

static GHashTable *read_mounts(GError **error)
{
    return mount_table_read("/proc/self/mountinfo", error);
}

/* NULL if the disk has no such attribute. */
static char *read_attribute(const char *disk, const char *name)
{
    g_autofree char *path = g_build_filename("/sys/block", disk, name, NULL);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

static uint64_t sequence_of(const char *disk)
{
    g_autofree char *text = read_attribute(disk, "diskseq");

    return text != NULL ? g_ascii_strtoull(text, NULL, 10) : 0;
}

bool leftovers_take_baseline(Bench *bench, GError **error)
{
    g_autoptr(GDir) disks = g_dir_open("/sys/block", 0, NULL); /* a container may have none */

    for (const char *disk = NULL; disks != NULL && (disk = g_dir_read_name(disks)) != NULL;) {
        uint64_t sequence = sequence_of(disk);

        bench->last_disk = MAX(bench->last_disk, sequence);
    }
    bench->mounts = read_mounts(error);
    return bench->mounts != NULL;
}

bool leftovers_count_mounts(const char *target, unsigned *count, GError **error)
{
    g_autoptr(GHashTable) table = read_mounts(error);

    if (table == NULL)
        return false;
    *count = 0;
    FOR_EACH_VALUE(const MountEntry, entry, table)
        *count += strcmp(entry->target, target) == 0;
    return true;
}

/* The table of the machine's namespace, where the parent of this process has stayed. */
static GHashTable *read_outer_mounts(GError **error)
{
    g_autofree char *file = g_strdup_printf("/proc/%d/mountinfo", getppid());

    return mount_table_read(file, error);
}

static char *identify(const MountEntry *entry)
{
    return g_strdup_printf("%" PRIu64 " %s", entry->device, entry->root);
}

void leftovers_note_staged(Subject *subject)
{
    g_autoptr(GHashTable) table = read_mounts(NULL);

    FOR_EACH_VALUE(const MountEntry, entry, table) {
        if (g_strcmp0(entry->target, subject_path(subject)) == 0) {
            g_free(subject->staged);
            subject->staged = identify(entry);
        }
    }
}

/*
 * Whether the mount is new. Its id alone cannot tell, since ids are reused; nor can its target,
 * which changes when a folder is renamed.
 */
static bool is_new(const Bench *bench, const MountEntry *entry)
{
    const MountEntry *old = mount_table_find(bench->mounts, entry->number);

    return old == NULL || old->device != entry->device ||
           (path_within(entry->target, bench->scratch) &&
            strcmp(entry->target, bench->volumes) != 0);
}

/* Whether the mount has come in from the machine, where any program may have made it. */
static bool is_foreign(const Bench *bench, const MountEntry *entry)
{
    g_autoptr(GHashTable) outer =
        path_within(entry->target, bench->scratch) ? NULL : read_outer_mounts(NULL);

    FOR_EACH_VALUE(const MountEntry, other, outer) {
        if (other->device == entry->device && strcmp(other->target, entry->target) == 0)
            return true;
    }
    return false;
}

/* Sets `target` to that of a mount that the subject's driver has left, if there is one. */
static bool find_mount(const Subject *subject, char **target, GError **error)
{
    g_autoptr(GHashTable) table = read_mounts(error);

    FOR_EACH_VALUE(const MountEntry, entry, table) {
        g_autofree char *shown = is_new(subject->bench, entry) ? identify(entry) : NULL;

        if (shown != NULL &&
            (g_strcmp0(shown, subject->staged) == 0 || !is_foreign(subject->bench, entry)))
            text_set(target, entry->target);
    }
    return table != NULL;
}

static bool is_subjects_file(const Subject *subject, const char *file)
{
    for (char **source = subject->spec->sources; source != NULL && *source != NULL; source++) {
        if (strcmp(file, *source) == 0)
            return true;
    }
    return path_within(file, subject->bench->scratch);
}

bool leftovers_has_device(const Subject *subject)
{
    g_auto(Device) device = DEVICE_CLOSED;

    return subject->device != NULL && device_open(subject->device, &device, NULL) &&
           device.sequence == subject->sequence && device.size > 0;
}

/* A killed open_device names no device, but a loop device can be traced to its file. */
static char *find_device(const Subject *subject)
{
    uint64_t last_disk = subject->bench->last_disk;
    g_autoptr(GDir) disks = g_dir_open("/sys/block", 0, NULL);

    for (const char *disk = NULL; disks != NULL && (disk = g_dir_read_name(disks)) != NULL;) {
        g_autofree char *file = read_attribute(disk, "loop/backing_file");

        if (file != NULL && is_subjects_file(subject, file) && sequence_of(disk) > last_disk)
            return g_strconcat("/dev/", disk, NULL);
    }
    /* A disk that was there before the test is not the driver's to take away. */
    return subject->sequence > last_disk && leftovers_has_device(subject)
               ? g_strdup(subject->device)
               : NULL;
}

/*
 * It looks several times. A device goes away only after its last user, and udev opens each one
 * briefly; and another program's mount may just have been on its way out.
 */
bool leftovers_absent(const Subject *subject, GError **error)
{
    for (unsigned tries = 0; !subject->bench->crowded; tries++) {
        g_autofree char *device = find_device(subject);
        g_autofree char *target = NULL;

        if (!find_mount(subject, &target, error))
            return false;
        if (target == NULL && device == NULL)
            break;
        if (target != NULL && tries >= MOUNT_TRIES)
            return error_set(error, REASON_OTHER, "%s is still mounted", target);
        if (tries == RELEASE_TRIES)
            return error_set(error, REASON_OTHER, "%s is still open; close it by hand", device);
        watchdog_reset("looking for what is left of the volume");
        g_usleep(1000UL << tries);
    }
    return true;
}

void leftovers_unmount(const Bench *bench, const char *folder)
{
    for (bool progress = true; progress;) {
        g_autoptr(GHashTable) table = read_mounts(NULL);

        progress = false;
        FOR_EACH_VALUE(const MountEntry, entry, table) {
            if (!progress && is_new(bench, entry) && path_within(entry->target, folder) &&
                !is_foreign(bench, entry))
                progress = umount2(entry->target, MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
        }
    }
}
