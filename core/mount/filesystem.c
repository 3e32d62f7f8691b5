/* SPDX-License-Identifier: MIT */
#include "mount/filesystem.h"

#include "model/units.h"
#include "mount/program.h"

#include <errno.h>
#include <libmount/libmount.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { FSCK_REPAIRED = 1, FSCK_WANTS_REBOOT = 2 };

bool filesystem_fits(Filesystem fs, uint64_t size, GError **error)
{
    static const uint64_t least[] = {[FS_EXT4] = MIB, [FS_XFS] = 300 * MIB, [FS_BTRFS] = 109 * MIB};
    g_autofree char *needed = size_format(least[fs]);
    g_autofree char *given = size_format(size);

    return size >= least[fs] ||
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
        program_complain(&fsck, &output, error);
        g_prefix_error(error, "the filesystem needs repair by hand: ");
        return false;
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

bool filesystem_mount(const char *source, const char *target, const char *type, const char *options,
                      GError **error)
{
    struct libmnt_context *context = mnt_new_context();
    char cause[1024] = "";

    if (context == NULL)
        return error_set_errno(error, ENOMEM, "cannot mount %s", source);
    int status = try_mount(context, source, target, type, options);
    bool mounted = mnt_context_get_excode(context, status, cause, sizeof cause) == MNT_EX_SUCCESS;
    bool rejected = mnt_context_get_syscall_errno(context) == EINVAL;
    mnt_free_context(context);
    if (mounted)
        return true;
    if (rejected) {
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

bool filesystem_grow(Filesystem fs, const Device *device, const char *path, const Watch *watch,
                     GError **error)
{
    const char *const *commands[] = {
        [FS_EXT4] = ARGUMENTS("resize2fs", device->path),
        [FS_XFS] = ARGUMENTS("xfs_growfs", "-d", path),
        [FS_BTRFS] = ARGUMENTS("btrfs", "filesystem", "resize", "max", path),
    };

    return program_check(&(Program){.arguments = commands[fs]}, watch, error);
}
