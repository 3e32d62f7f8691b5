/* SPDX-License-Identifier: MIT */
/*
 * A new mkfs turns on features that only a new kernel mounts. A volume must also mount after a boot
 * into the previous kernel, and on the other nodes of a cluster, so every feature that Linux 5.15
 * lacks is turned off. An old mkfs does not know such an option, and says so before it opens the
 * device; it is then run again without it.
 */
#include "mount/mkfs.h"

#include "base/text.h"
#include "mount/program.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* An option that only some versions of mkfs know. */
typedef struct NewOption {
    Filesystem fs;
    bool needs_zeroes;
    const char *flag, *value;
    const char *refusal; /* what a version that does not know it prints */
} NewOption;

static const NewOption new_options[] = {
    /* Saves writing the inode tables. mke2fs reads only its last -E, so nodiscard is repeated. */
    {FS_EXT4, true, "-E", "nodiscard,assume_storage_prezeroed=1", "Bad option(s) specified"},
    {FS_XFS, false, "-i", "nrext64=0", "unknown option -i nrext64"},   /* Linux 5.19 */
    {FS_XFS, false, "-i", "exchange=0", "unknown option -i exchange"}, /* Linux 6.10 */
    {FS_XFS, false, "-n", "parent=0", "unknown option -n parent"},     /* Linux 6.10 */
    {FS_XFS, false, "-m", "metadir=0", "unknown option -m metadir"},   /* Linux 6.13 */
    {FS_BTRFS, false, "-O", "^block-group-tree", "unrecognized filesystem feature"}, /* Linux 6.1 */
};

enum { NEW_OPTIONS = G_N_ELEMENTS(new_options), MAX_COMMON_WORDS = 8 };

/* No command discards, as that would undo a thick image's reservation. */
static char **build_command(Filesystem fs, const char *path, const char *uuid,
                            const bool wanted[NEW_OPTIONS])
{
    g_autofree char *uuid_setting = g_strconcat("uuid=", uuid, NULL);
    const char *const common[][MAX_COMMON_WORDS] = {
        [FS_EXT4] = {"mkfs.ext4", "-q", "-m0", "-E", "nodiscard", "-U", uuid},
        [FS_XFS] = {"mkfs.xfs", "-q", "-K", "-m", uuid_setting},
        [FS_BTRFS] = {"mkfs.btrfs", "-q", "-K", "-U", uuid},
    };
    GPtrArray *words = g_ptr_array_new();

    for (const char *const *word = common[fs]; *word != NULL; word++)
        g_ptr_array_add(words, g_strdup(*word));
    for (size_t i = 0; i < NEW_OPTIONS; i++) {
        if (wanted[i]) {
            g_ptr_array_add(words, g_strdup(new_options[i].flag));
            g_ptr_array_add(words, g_strdup(new_options[i].value));
        }
    }
    g_ptr_array_add(words, g_strdup(path));
    return text_vector(words);
}

/* Returns false if mkfs failed for some other reason than an option that it does not know. */
static bool drop_refused_option(const Output *output, bool wanted[NEW_OPTIONS])
{
    for (size_t i = 0; i < NEW_OPTIONS; i++) {
        if (wanted[i] && strstr(output->errors, new_options[i].refusal) != NULL) {
            wanted[i] = false;
            return true;
        }
    }
    return false;
}

bool filesystem_make(Filesystem fs, const Device *device, const char *uuid, bool zeroed,
                     const Watch *watch, GError **error)
{
    bool wanted[NEW_OPTIONS];

    for (size_t i = 0; i < NEW_OPTIONS; i++)
        wanted[i] = new_options[i].fs == fs && (zeroed || !new_options[i].needs_zeroes);
    for (;;) {
        g_auto(GStrv) words = build_command(fs, device->path, uuid, wanted);
        const Program mkfs = {.arguments = (const char *const *)words, .keep_fd = device->fd};
        g_auto(Output) output = {0};

        if (!program_run(&mkfs, watch, &output, error))
            return false;
        if (output.status == 0)
            break;
        if (!drop_refused_option(&output, wanted))
            return program_report_failure(&mkfs, &output, error);
    }
    return fsync(device->fd) == 0 || error_set_errno(error, errno, "cannot sync %s", device->path);
}
