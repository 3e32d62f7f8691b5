/* SPDX-License-Identifier: MIT */
/* Checks, mounts and grows a filesystem, and explains why a mount failed. */
#include "mount/filesystem.h"

#include "base/text.h"
#include "base/units.h"
#include "model/feasible.h"
#include "mount/program.h"
#include "mount/selinux.h"
#include "mount/superblock.h"

#include <libmount/libmount.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { FSCK_REPAIRED = 1, FSCK_WANTS_REBOOT = 2 };

bool filesystem_find(Filesystem declared, const Device *device, FilesystemType *type,
                     GError **error)
{
    static const char *const older_ext4[] = {"ext2", "ext3", NULL};
    Contents contents;

    if (declared != FS_AUTO) {
        type->fs = declared;
        g_strlcpy(type->name, filesystem_names[declared], sizeof type->name);
        return true;
    }
    if (!device_probe(device, &contents, error))
        return false;
    if (!contents.is_filesystem)
        return error_set(error, REASON_INVALID, "%s has no filesystem", device->path);

    int known = name_index(older_ext4, contents.type) >= 0
                    ? FS_EXT4
                    : name_index(filesystem_names, contents.type);
    type->fs = known >= 0 ? (Filesystem)known : FS_AUTO;
    g_strlcpy(type->name, contents.type, sizeof type->name);
    return true;
}

bool filesystem_fits(Filesystem fs, uint64_t size, GError **error)
{
    uint64_t least = filesystem_least_size(fs);
    g_autofree char *needed = size_format(least);
    g_autofree char *given = size_format(size);

    return size >= least ||
           error_set(error, REASON_INVALID, "%s needs at least %s, but the volume has %s",
                     filesystem_names[fs], needed, given);
}

bool filesystem_check(Filesystem fs, const Device *device, const Watch *watch, bool *repaired,
                      GError **error)
{
    g_autofree char *name = g_strconcat("fsck.", filesystem_names[fs], NULL);
    const Program fsck = {.arguments = ARGUMENTS(name, "-p", device->path), .keep_fd = device->fd};
    g_auto(Output) output = {0};

    if (!program_run(&fsck, watch, &output, error))
        return false;
    if ((output.status & ~(FSCK_REPAIRED | FSCK_WANTS_REBOOT)) != 0) {
        program_report_failure(&fsck, &output, error);
        return error_prefix(error, "the filesystem is damaged: ");
    }
    *repaired = output.status != 0;
    return true;
}

static int try_mount(struct libmnt_context *context, const char *source, const char *target,
                     const char *type, const char *options)
{
    if (mnt_context_disable_canonicalize(context, 1) != 0 ||
        mnt_context_disable_helpers(context, 1) != 0 || mnt_context_disable_mtab(context, 1) != 0 ||
        mnt_context_set_optsmode(context, MNT_OMODE_NOTAB) != 0 ||
        mnt_context_enable_rwonly_mount(context, 1) != 0 ||
        mnt_context_set_source(context, source) != 0 ||
        mnt_context_set_target(context, target) != 0 ||
        mnt_context_set_fstype(context, type) != 0 ||
        mnt_context_set_options(context, options[0] != '\0' ? options : NULL) != 0)
        return -ENOMEM;
    return mnt_context_mount(context);
}

static bool mount_labelled(const char *source, const char *target, const char *type,
                           const char *options, int *code, GError **error)
{
    *code = selinux_mount(source, target, type, options);
    if (*code == EINVAL)
        return error_set(
            error, REASON_INVALID,
            "cannot mount it: SELinux's policy has no such context, or %s rejects it, or one "
            "of the options %s; dmesg says more",
            type, options);
    return *code == 0 || error_set(error, REASON_OTHER, "cannot mount %s as %s: %s", source, type,
                                   g_strerror(*code));
}

/* Sets `code` to the errno of the mount system call, if libmount got that far. */
static bool mount_once(const char *source, const char *target, const char *type,
                       const char *options, int *code, GError **error)
{
    if (selinux_is_asked(options) && selinux_is_active())
        return mount_labelled(source, target, type, options, code, error);

    struct libmnt_context *context = mnt_new_context();
    char cause[1024] = "";

    if (context == NULL)
        return error_set_errno(error, ENOMEM, "cannot mount %s", source);
    int status = try_mount(context, source, target, type, options);
    bool mounted = mnt_context_get_excode(context, status, cause, sizeof cause) == MNT_EX_SUCCESS;
    *code = mnt_context_get_syscall_errno(context);
    mnt_free_context(context);
    if (mounted)
        return true;
    if (*code == EINVAL) {
        g_autofree char *or_options =
            options[0] != '\0' ? g_strdup_printf(", or one of the options \"%s\"", options)
                               : g_strdup("");

        /* libmount has the kernel's own message from 2.40. Without one, it lists its guesses. */
        if (g_str_has_prefix(cause, "wrong fs type"))
            return error_set(error, REASON_INVALID,
                             "cannot mount it: %s rejects it%s; dmesg says more", type, or_options);
        return error_set(error, REASON_INVALID, "cannot mount it: %s rejects it%s: %s", type,
                         or_options, cause);
    }
    return error_set(error, REASON_OTHER, "cannot mount %s as %s: %s", source, type, cause);
}

bool filesystem_mount(const char *source, const char *target, const char *type, const char *options,
                      GError **error)
{
    return mount_once(source, target, type, options, &(int){0}, error);
}

/* Another device with a mounted XFS of that UUID, or NULL. Sysfs lists those of all namespaces. */
static char *find_xfs_duplicate(const Device *device, const Superblock *own)
{
    g_autoptr(GDir) mounted = g_dir_open("/sys/fs/xfs", 0, NULL);
    const char *name = NULL;

    while (mounted != NULL && (name = g_dir_read_name(mounted)) != NULL) {
        g_autofree char *path = g_build_filename("/dev", name, NULL);
        g_auto(Device) other = DEVICE_CLOSED;
        Superblock found;

        if (device_open(path, &other, NULL) && other.number != device->number &&
            superblock_read(other.fd, FS_XFS, &found, NULL) &&
            memcmp(found.uuid, own->uuid, sizeof found.uuid) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* Why the mount failed with `code`, or NULL if nothing more can be told. */
static char *diagnose(Filesystem fs, const Device *device, const char *options, int code)
{
    static const char *const skip_replay[] = {
        [FS_EXT4] = "norecovery", [FS_XFS] = "norecovery", [FS_BTRFS] = "rescue=nologreplay"};
    Superblock superblock;

    if (!superblock_read(device->fd, fs, &superblock, NULL))
        return NULL;
    if (device->read_only && (code == EROFS || (code == EIO && superblock.needs_replay)))
        return g_strdup_printf(
            "its journal has not been replayed, as in a copy of a mounted filesystem, and a "
            "read-only device does not allow that; mount it writable once, or add the mount "
            "option \"%s\" to see it without its last changes",
            skip_replay[fs]);
    if (superblock.size > device->size) {
        g_autofree char *needed = size_format(superblock.size);
        g_autofree char *given = size_format(device->size);

        return g_strdup_printf(
            "its filesystem spans %s, but the device has only %s, as in a truncated copy", needed,
            given);
    }

    bool checks_uuid = fs == FS_XFS && mnt_optstr_get_option(options, "nouuid", NULL, NULL) != 0;
    g_autofree char *duplicate =
        checks_uuid && code == EINVAL ? find_xfs_duplicate(device, &superblock) : NULL;
    if (duplicate == NULL)
        return NULL;
    return g_strdup_printf("it has a duplicate UUID: the XFS on %s has the same, and is mounted; "
                           "add the mount option \"nouuid\"; once the copy has been unmounted "
                           "cleanly, `xfs_admin -U generate` gives it a UUID of its own",
                           duplicate);
}

bool filesystem_is_corrupt(int code)
{
    return code == EUCLEAN || code == EBADMSG || code == EIO || code == EINVAL || code == ESTALE;
}

bool filesystem_mount_device(const FilesystemType *type, const Device *device, const char *target,
                             const char *options, bool *damaged, GError **error)
{
    g_autoptr(GError) failure = NULL;
    int code = 0;

    if (mount_once(device->path, target, type->name, options, &code, &failure))
        return true;
    /* An ext2 or ext3 that is mounted as ext4 already can be mounted again only as that. */
    if (code == EBUSY && type->fs == FS_EXT4 &&
        mount_once(device->path, target, filesystem_names[FS_EXT4], options, &(int){0}, NULL))
        return true;

    g_autofree char *cause = diagnose(type->fs, device, options, code);
    if (cause != NULL)
        return error_set(error, REASON_INVALID, "cannot mount it: %s", cause);
    *damaged = filesystem_is_corrupt(code);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* mkfs leaves out a last block group or allocation group that would be too small. */
bool filesystem_fills(uint64_t size, uint64_t device_size)
{
    return size >= device_size || device_size - size <= CLAMP(device_size / 16, MIB, 16 * MIB);
}

bool filesystem_grow(Filesystem fs, const Device *device, const char *path, const Watch *watch,
                     GError **error)
{
    const char *const *commands[] = {
        [FS_EXT4] = ARGUMENTS("resize2fs", device->path),
        [FS_XFS] = ARGUMENTS("xfs_growfs", "-d", path),
        [FS_BTRFS] = ARGUMENTS("btrfs", "filesystem", "resize", "max", path),
    };

    if (fs == FS_AUTO)
        return error_set(error, REASON_UNSUPPORTED,
                         "Berth grows only ext4, XFS and btrfs; remove size, and grow it by hand");
    return program_check(&(Program){.arguments = commands[fs]}, watch, error);
}

bool filesystem_grow_unmounted(Filesystem fs, const Device *device, const Watch *watch,
                               GError **error)
{
    const Program fsck = {.arguments = ARGUMENTS("fsck.ext4", "-fp", device->path),
                          .keep_fd = device->fd};
    const Program resize = {.arguments = ARGUMENTS("resize2fs", device->path),
                            .keep_fd = device->fd};
    g_auto(Output) output = {0};
    Superblock superblock;

    if (fs != FS_EXT4 ||
        prctl(PR_CAPBSET_READ, (unsigned long)CAP_SYS_RESOURCE, 0UL, 0UL, 0UL) != 0)
        return true;
    if (!superblock_read(device->fd, fs, &superblock, error))
        return false;
    if (filesystem_fills(superblock.size, device->size))
        return true;
    if (!program_run(&fsck, watch, &output, error))
        return false;
    if ((output.status & ~FSCK_REPAIRED) != 0)
        return program_report_failure(&fsck, &output, error);
    return program_check(&resize, watch, error);
}
