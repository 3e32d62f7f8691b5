/* SPDX-License-Identifier: MIT */
#include "mount/fsck.h"

#include "base/fd.h"
#include "mount/filesystem.h"
#include "mount/program.h"
#include "mount/sparse.h"
#include "mount/superblock.h"

#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Exit statuses. e2fsck's are bits, and it gives 4 with 8 where damage stops a check. */
enum { E2FSCK_CORRECTED = 3, E2FSCK_UNCORRECTED = 4, XFS_DIRTY_LOG = 2 };

/* One pass can uncover damage that only the next one mends. */
enum { MOST_PASSES = 3 };

enum { RELEASE_TRIES = 200, RELEASE_PAUSE_US = 10000 };

void fsck_clear(Fsck *fsck)
{
    if (fsck->output != NULL)
        g_string_free(g_steal_pointer(&fsck->output), true);
}

static bool has_bytes(const Device *device, off_t offset, const void *wanted, size_t length)
{
    uint8_t found[SUPERBLOCK_UUID_BYTES];

    return sparse_read(device->fd, found, length, offset) == 0 &&
           memcmp(found, wanted, length) == 0;
}

Filesystem fsck_recognise(const Device *device, const char *uuid)
{
    /* Where the UUID is in ext4's first backup, and in XFS's AGF, for each usual block size. */
    static const struct {
        Filesystem fs;
        off_t offset;
    } places[] = {{FS_EXT4, (off_t)32768 * 4096 + 104},
                  {FS_EXT4, 8193 * 1024 + 104},
                  {FS_XFS, 512 + 64},
                  {FS_XFS, 4096 + 64}};
    uint8_t bytes[SUPERBLOCK_UUID_BYTES];

    for (size_t i = 0; i < G_N_ELEMENTS(places) && superblock_parse_uuid(uuid, bytes); i++) {
        if (has_bytes(device, places[i].offset, bytes, sizeof bytes))
            return places[i].fs;
    }
    return FS_AUTO;
}

/* Runs a tool. With `keep`, what it prints is added to the output. */
static bool run(Fsck *fsck, const char *const *arguments, bool keep, Output *output, GError **error)
{
    const Program tool = {.arguments = arguments, .keep_fd = fsck->device->fd};

    if (!program_run(&tool, fsck->watch, output, error))
        return false;
    if (fsck->output == NULL)
        fsck->output = g_string_new(NULL);
    if (keep)
        g_string_append(g_string_append(fsck->output, output->errors), output->output);
    return true;
}

static bool has_said(const Output *output, const char *words)
{
    return strstr(output->output, words) != NULL || strstr(output->errors, words) != NULL;
}

static bool log_is_dirty(const Fsck *fsck, const Output *output)
{
    Superblock superblock;

    if (fsck->fs == FS_XFS)
        return has_said(output, "valuable metadata changes in a log");
    return superblock_read(fsck->device->fd, fsck->fs, &superblock, NULL) &&
           superblock.needs_replay;
}

static bool means_damage(const Fsck *fsck, int status)
{
    if (fsck->lacks_signature)
        return true;
    return fsck->fs == FS_EXT4 ? (status & E2FSCK_UNCORRECTED) != 0 : status == EXIT_FAILURE;
}

static bool check(Fsck *fsck, bool keep, GError **error)
{
    const char *path = fsck->device->path;
    const char *const *commands[] = {
        [FS_EXT4] = ARGUMENTS("fsck.ext4", "-fn", path),
        [FS_XFS] = ARGUMENTS("xfs_repair", "-n", path),
        [FS_BTRFS] = ARGUMENTS("btrfs", "check", "--readonly", path),
    };
    g_auto(Output) output = {0};

    if (!run(fsck, commands[fsck->fs], keep, &output, error))
        return false;
    if (output.status == 0 && !fsck->lacks_signature)
        fsck->state = FSCK_CLEAN;
    else if (!fsck->lacks_signature && log_is_dirty(fsck, &output))
        fsck->state = FSCK_UNREPLAYED;
    else if (means_damage(fsck, output.status))
        fsck->state = FSCK_DAMAGED;
    else
        return program_report_failure(&(Program){.arguments = commands[fsck->fs]}, &output, error);
    return true;
}

bool fsck_check(Fsck *fsck, GError **error)
{
    return check(fsck, true, error);
}

static bool repair_ext4(Fsck *fsck, GError **error)
{
    const char *const *command = ARGUMENTS("fsck.ext4", "-fy", fsck->device->path);
    g_auto(Output) output = {0};

    return run(fsck, command, true, &output, error) &&
           ((output.status & ~(E2FSCK_CORRECTED | E2FSCK_UNCORRECTED)) == 0 ||
            program_report_failure(&(Program){.arguments = command}, &output, error));
}

/* Only the kernel can replay XFS's log. This mounts it nowhere, so a crash leaves no mount. */
static int replay_xfs_log(const Device *device)
{
    g_auto(Fd) context = (int)syscall(SYS_fsopen, "xfs", FSOPEN_CLOEXEC);

    if (context < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", device->path, 0) < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_SET_FLAG, "nouuid", NULL, 0) < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return errno;
    return 0;
}

static bool run_xfs_repair(Fsck *fsck, bool drop_log, bool *log_remains, GError **error)
{
    const char *path = fsck->device->path;
    const char *const *command =
        drop_log ? ARGUMENTS("xfs_repair", "-L", path) : ARGUMENTS("xfs_repair", path);
    g_auto(Output) output = {0};

    if (!run(fsck, command, true, &output, error))
        return false;
    *log_remains = output.status == XFS_DIRTY_LOG && !drop_log;
    return output.status == 0 || *log_remains ||
           program_report_failure(&(Program){.arguments = command}, &output, error);
}

/* A full pool or a lost path gives EIO, and too old a kernel EINVAL, while the log is sound. */
static bool blames_filesystem(int code)
{
    return filesystem_is_corrupt(code) && code != EIO && code != EINVAL;
}

/* The log has the last changes, so it is dropped only once a replay has been tried. */
static bool repair_xfs(Fsck *fsck, GError **error)
{
    bool log_remains = false;

    if (!run_xfs_repair(fsck, false, &log_remains, error))
        return false;
    if (!log_remains)
        return true;

    int code = replay_xfs_log(fsck->device);
    if (code != 0 && !blames_filesystem(code))
        return error_set(error, REASON_OTHER,
                         "cannot mount %s to replay its log: %s; the log is kept; see dmesg, and "
                         "that the disk works and its pool has room",
                         fsck->device->path, g_strerror(code));
    for (int tries = 0; tries < RELEASE_TRIES && device_is_claimed(fsck->device); tries++)
        g_usleep(RELEASE_PAUSE_US);
    if (code == 0 && !run_xfs_repair(fsck, false, &log_remains, error))
        return false;
    fsck->log_dropped = fsck->log_dropped || log_remains;
    return !log_remains || run_xfs_repair(fsck, true, &log_remains, error);
}

bool fsck_repair(Fsck *fsck, GError **error)
{
    if (!check(fsck, false, error))
        return false;
    if (fsck->state == FSCK_CLEAN)
        return true;
    fsck->lacks_signature = false;
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        if (!(fsck->fs == FS_XFS ? repair_xfs : repair_ext4)(fsck, error) ||
            !check(fsck, false, error))
            return false;
        if (fsck->state == FSCK_CLEAN) {
            fsck->state = FSCK_MENDED;
            return true;
        }
    }
    return error_set(error, REASON_OTHER, "it is still damaged after %d passes", MOST_PASSES);
}
