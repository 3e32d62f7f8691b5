/* SPDX-License-Identifier: MIT */
/* The checks of what a mounted volume is like: busy, read-only, its options, its size, its root. */
#include "base/text.h"
#include "base/units.h"
#include "checks.h"
#include "content.h"
#include "mount/device.h"
#include "mount/point.h"
#include "steps.h"
#include "watchdog.h"

#include <inttypes.h>
#include <sys/statvfs.h>

/* A filesystem may round its size up, and a quota may let a little more through. */
#define SIZE_SLACK (16 * MIB)
#define MOST_TO_WRITE (1024 * MIB)

/* With BERTH_MOUNTER_EXISTING_PATH, the only mounts are Berth's own. */
static bool driver_mounts(const Subject *subject)
{
    return spec_has(subject->spec, TRAIT_MOUNTER) &&
           (subject->attributes & BERTH_MOUNTER_EXISTING_PATH) == 0;
}

/*
 * Whether the subject's mount has that ST_* flag. A remount does not propagate, so what a driver's
 * own daemon has set shows only in the machine's namespace, where this process's parent is.
 */
static bool has_mount_flag(const Subject *subject, unsigned long flag)
{
    g_autofree char *outside = g_strdup_printf("/proc/%d/root%s", getppid(), subject->target);
    struct statvfs mount;

    return (statvfs(subject->target, &mount) == 0 && (mount.f_flag & flag) != 0) ||
           (statvfs(outside, &mount) == 0 && (mount.f_flag & flag) != 0);
}

static bool tear_down_while_held(Subject *subject, GError **error)
{
    g_auto(Fd) held = open(subject->target, O_PATH | O_CLOEXEC);
    MountId before = {0};
    MountId after = {0};
    bool mounted = false;

    if (held < 0)
        return error_set_errno(error, errno, "cannot open %s", subject->target);
    if (!point_inspect(subject->target, &mounted, &before, error) ||
        !subject_try(subject, OP_TEAR_DOWN, NULL, error) ||
        !point_inspect(subject->target, &mounted, &after, error))
        return false;
    if (!mounted || after.number != before.number)
        return error_set(error, REASON_OTHER,
                         "tear_down has detached the mount while it was in use, so the storage "
                         "could be closed or deleted under its user");
    if (subject_refusal(subject) == NULL)
        return error_set(error, REASON_OTHER,
                         "tear_down is done, but the busy mount is still there");
    return fstatvfs(held, &(struct statvfs){0}) == 0 ||
           error_set_errno(error, errno, "tear_down has broken the mount for its user");
}

bool check_busy(Subject *subject, GError **error)
{
    if (!subject_up(subject, error))
        return false;
    if (driver_mounts(subject) &&
        (!content_write_if_able(subject, error) || !tear_down_while_held(subject, error) ||
         !content_verify(subject, error) || !content_erase(subject, error)))
        return false;
    return subject_down(subject, error);
}

/* Sets the varied volume up. A driver may refuse what it cannot do, and then the check is skipped.
 */
static bool up_if_supported(Subject *subject, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if ((subject->class != NULL || subject_call(subject, OP_CAN_SUPPORT, &failure)) &&
        subject_up(subject, &failure))
        return true;
    if (subject_was_refused(subject, REASON_UNSUPPORTED) ||
        subject_was_refused(subject, REASON_INVALID) || subject_was_refused(subject, REASON_DENIED))
        return subject_down(subject, error) && contract_skip(error, failure->message);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool refuses_writes(const Subject *subject, GError **error)
{
    g_autofree char *file = g_build_filename(subject->target, subject->token, NULL);
    /* A FUSE server may refuse writes without that flag. */
    g_auto(Fd) fd = has_mount_flag(subject, ST_RDONLY)
                        ? -1
                        : open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return true;
    fd_clear(&fd);
    if (unlink(file) < 0)
        return error_set_errno(error, errno, "the volume is read-only, but has taken %s", file);
    /* Such a volume is empty at each set_up, and release 1's scaffold wrote such drivers. */
    if (!subject_keeps_data(subject) && get_flag(subject->bench->driver, "first_release"))
        return contract_skip(error, "set_up ignores BERTH_VOLUME_READ_ONLY, which is a failure "
                                    "once the driver is built on this release's header");
    return error_set(error, REASON_OTHER,
                     "the volume is read-only, but set_up mounted it writable");
}

/* steps_up() checks a device. Afterwards the volume must be writable as before. */
bool check_read_only(Subject *subject, GError **error)
{
    if (spec_uses_core_mounter(subject->spec) && subject->history.state != FORMAT_SEEN &&
        !(subject_up(subject, error) && subject_down(subject, error)))
        return false;

    g_autoptr(Spec) original = subject_vary(subject);
    g_autoptr(GError) failure = NULL;
    subject->spec->as.volume.read_only = true;
    if (up_if_supported(subject, &failure) && driver_mounts(subject))
        (void)refuses_writes(subject, &failure);

    bool down = subject_down(subject, failure == NULL ? &failure : NULL);
    spec_replace(&subject->spec, original);
    if (!down || failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return (subject_up(subject, error) && content_write_if_able(subject, error) &&
            content_erase(subject, error) && subject_down(subject, error)) ||
           error_prefix(error, "after it has been read-only once: ");
}

static bool has_noexec(const Subject *subject, GError **error)
{
    return has_mount_flag(subject, ST_NOEXEC) ||
           error_set(error, REASON_OTHER,
                     "the driver has BERTH_DRIVER_MOUNT_OPTIONS, but set_up ignores noexec");
}

bool check_mount_options(Subject *subject, GError **error)
{
    g_autoptr(Spec) original = subject_vary(subject);
    GPtrArray *options = g_ptr_array_new();

    for (char **option = original->mount_options; option != NULL && *option != NULL; option++)
        g_ptr_array_add(options, g_strdup(*option));
    g_ptr_array_add(options, g_strdup("noexec"));
    g_strfreev(subject->spec->mount_options);
    subject->spec->mount_options = text_vector(options);

    bool passed = up_if_supported(subject, error) &&
                  (!driver_mounts(subject) || has_noexec(subject, error)) &&
                  subject_down(subject, error);
    spec_replace(&subject->spec, original);
    return passed;
}

/* Random data, since a filesystem may compress. Returns whether all of it was taken. */
static bool takes_data(int fd, uint64_t bytes)
{
    g_autofree guint32 *block = g_malloc(MIB);

    if (fallocate(fd, 0, 0, (off_t)bytes) == 0)
        return true;
    if (errno != EOPNOTSUPP)
        return false;
    for (size_t i = 0; i < MIB / sizeof *block; i++)
        block[i] = g_random_int();
    for (uint64_t written = 0; written < bytes; written += MIB) {
        watchdog_reset("filling the volume");
        if (write(fd, block, MIB) != MIB)
            return false;
    }
    return fsync(fd) == 0;
}

/* A quota need not show as the filesystem's size, so then only a write can tell. */
static bool is_limited(const Subject *subject, GError **error)
{
    uint64_t too_much = 2 * subject->granted + SIZE_SLACK;
    g_autofree char *file = g_build_filename(subject_path(subject), subject->token, NULL);
    struct statvfs disk;

    if (statvfs(subject_path(subject), &disk) < 0)
        return error_set_errno(error, errno, "cannot examine %s", subject_path(subject));
    if ((disk.f_blocks > 0 && (uint64_t)disk.f_blocks * disk.f_frsize < too_much) ||
        content_skip_reason(subject) != NULL)
        return true;
    if (too_much > MOST_TO_WRITE)
        return contract_skip(error, "the volume is too large to be filled");

    g_auto(Fd) fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot write to %s", file);

    bool taken = takes_data(fd, too_much);
    fd_clear(&fd);
    if (unlink(file) < 0)
        return error_set_errno(error, errno, "cannot remove %s", file);
    return !taken || error_set(error, REASON_OTHER,
                               "the driver has BERTH_DRIVER_ENFORCES_SIZE, but a volume of %" PRIu64
                               " bytes takes %" PRIu64,
                               subject->granted, too_much);
}

bool expect_device_size(const Subject *subject, uint64_t least, GError **error)
{
    g_auto(Device) device = DEVICE_CLOSED;

    if (subject_device(subject) == NULL)
        return true;
    if (!device_open(subject_device(subject), &device, error))
        return false;
    return device.size >= least ||
           error_set(error, REASON_OTHER, "%s has %" PRIu64 " bytes, not %" PRIu64, device.path,
                     device.size, least);
}

bool check_size(Subject *subject, GError **error)
{
    /* A driver may round down to its block size. */
    uint64_t least = subject->spec->size / (4 * KIB) * (4 * KIB);

    return spec_has(subject->spec, TRAIT_MOUNTER) ? is_limited(subject, error)
                                                  : expect_device_size(subject, least, error);
}

bool check_root_owner(Subject *subject, GError **error)
{
    const Spec *wanted = subject->provision_spec;
    struct stat root;

    if (stat(subject_path(subject), &root) < 0)
        return error_set_errno(error, errno, "cannot examine %s", subject_path(subject));
    return ((wanted->root_uid == ID_UNSET || root.st_uid == wanted->root_uid) &&
            (wanted->root_gid == ID_UNSET || root.st_gid == wanted->root_gid) &&
            (wanted->root_mode == ID_UNSET || (root.st_mode & ALLPERMS) == wanted->root_mode)) ||
           error_set(error, REASON_OTHER, "its root has the owner %u:%u and the mode %04o",
                     root.st_uid, root.st_gid, root.st_mode & ALLPERMS);
}
