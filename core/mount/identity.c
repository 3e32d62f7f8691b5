/* SPDX-License-Identifier: MIT */
/*
 * The metadata is stamped with the old UUID, which both formats can keep in a second field of the
 * superblock. So only superblocks are written, and the change is atomic.
 */
#include "mount/identity.h"

#include "mount/fd.h"
#include "mount/filesystem.h"
#include "mount/program.h"
#include "mount/sparse.h"
#include "mount/superblock.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define CRC32C_POLYNOMIAL 0x82f63b78U

/* The offsets of fields in btrfs's superblock, under the names that the kernel has for them. */
enum {
    BTRFS_FSID = 0x20, /* the checksum covers all from here on */
    BTRFS_INCOMPAT_FLAGS = 0xbc,
    BTRFS_CSUM_TYPE = 0xc4,
    BTRFS_METADATA_UUID = 0x23b,
    BTRFS_SUPERBLOCK_BYTES = 4096,
};
enum { BTRFS_INCOMPAT_METADATA_UUID = 1 << 10, BTRFS_CSUM_CRC32C = 0 };

/* A change of UUID. */
typedef struct Change {
    Filesystem fs;
    const Device *device;
    const char *uuid;
    uint8_t bytes[SUPERBLOCK_UUID_BYTES];
    Superblock superblock;
    const Watch *watch;
} Change;

static bool run(const Change *change, const char *const *arguments, GError **error)
{
    const Program tool = {.arguments = arguments, .keep_fd = change->device->fd};

    return program_check(&tool, change->watch, error);
}

/* A mounted filesystem writes past the device's page cache, so that is dropped first. */
static bool reread(Change *change, GError **error)
{
    int fd = change->device->fd;
    int code = fsync(fd) < 0 ? errno : posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

    if (code != 0)
        return error_set_errno(error, code, "cannot sync %s", change->device->path);
    return superblock_read(fd, change->fs, &change->superblock, error);
}

/* Without a seed, tune2fs would rewrite every checksum, and could not be interrupted. */
static bool change_ext4(const Change *change, GError **error)
{
    const char *path = change->device->path;

    if (change->superblock.needs_replay &&
        !filesystem_check(FS_EXT4, change->device, change->watch, &(bool){false}, error))
        return false;
    if (change->superblock.has_checksums)
        return run(change,
                   ARGUMENTS("tune2fs", "-O", "metadata_csum_seed", "-U", change->uuid, path),
                   error);
    return run(change, ARGUMENTS("tune2fs", "-U", change->uuid, path), error);
}

static uint32_t btrfs_checksum(const uint8_t block[BTRFS_SUPERBLOCK_BYTES])
{
    uint32_t sum = ~0U;

    for (size_t i = BTRFS_FSID; i < BTRFS_SUPERBLOCK_BYTES; i++) {
        sum ^= block[i];
        for (int bit = 0; bit < CHAR_BIT; bit++)
            sum = (sum >> 1U) ^ ((sum & 1U) != 0 ? CRC32C_POLYNOMIAL : 0);
    }
    return GUINT32_TO_LE(~sum);
}

/* Rewrites the superblock at `offset`, if it is intact and has the old UUID. Returns an errno. */
static int change_btrfs_superblock(const Change *change, int fd, off_t offset)
{
    uint8_t block[BTRFS_SUPERBLOCK_BYTES];
    uint64_t flags = 0;
    int code = sparse_read(fd, block, sizeof block, offset);
    uint32_t sum = code == 0 ? btrfs_checksum(block) : 0;

    if (code != 0 || memcmp(block, &sum, sizeof sum) != 0 ||
        memcmp(block + BTRFS_FSID, change->superblock.uuid, SUPERBLOCK_UUID_BYTES) != 0)
        return code;

    memcpy(&flags, block + BTRFS_INCOMPAT_FLAGS, sizeof flags);
    if ((GUINT64_FROM_LE(flags) & BTRFS_INCOMPAT_METADATA_UUID) == 0)
        memcpy(block + BTRFS_METADATA_UUID, block + BTRFS_FSID, SUPERBLOCK_UUID_BYTES);
    flags |= GUINT64_TO_LE(BTRFS_INCOMPAT_METADATA_UUID);
    memcpy(block + BTRFS_INCOMPAT_FLAGS, &flags, sizeof flags);
    memcpy(block + BTRFS_FSID, change->bytes, SUPERBLOCK_UUID_BYTES);
    sum = btrfs_checksum(block);
    memcpy(block, &sum, sizeof sum);

    code = sparse_write(fd, block, sizeof block, offset, false);
    return code == 0 && fsync(fd) < 0 ? errno : code;
}

/*
 * This makes the change that `btrfstune -M` makes. That program commits two transactions, which
 * leaves a filesystem unmountable if it has a log to replay, or if the second never happens. It
 * serves only for the rarer checksums, which mkfs.btrfs uses only on request.
 */
static bool change_btrfs(const Change *change, GError **error)
{
    /* The first copy is the one that counts, so it is changed last. */
    static const off_t copies[] = {(off_t)256 << 30, 64 << 20, 64 << 10};
    const char *path = change->device->path;
    uint16_t type = 0;
    int code = sparse_read(change->device->fd, &type, sizeof type, copies[2] + BTRFS_CSUM_TYPE);

    if (code == 0 && type != BTRFS_CSUM_CRC32C) {
        if (change->superblock.needs_replay)
            return error_set(
                error, REASON_UNSUPPORTED,
                "a btrfs with this type of checksum can be cloned only from a frozen snapshot");
        return run(change, ARGUMENTS("btrfstune", "-M", change->uuid, path), error);
    }
    g_autofree char *link = fd_path(change->device->fd, NULL);
    g_auto(Fd) fd = open(link, O_RDWR | O_EXCL | O_CLOEXEC);
    if (code == 0 && fd < 0)
        code = errno;
    for (size_t i = 0; code == 0 && i < G_N_ELEMENTS(copies); i++)
        code = change_btrfs_superblock(change, fd, copies[i]);
    return code == 0 || error_set_errno(error, code, "cannot change the UUID of %s", path);
}

static bool is_done(const Change *change)
{
    return memcmp(change->superblock.uuid, change->bytes, sizeof change->bytes) == 0;
}

bool identity_can_change(Filesystem fs)
{
    return fs == FS_EXT4 || fs == FS_BTRFS;
}

bool identity_set(Filesystem fs, const Device *device, const char *uuid, const Watch *watch,
                  GError **error)
{
    Change change = {.fs = fs, .device = device, .uuid = uuid, .watch = watch};

    if (!identity_can_change(fs))
        return error_set(error, REASON_UNSUPPORTED, "a copy of %s keeps its UUID",
                         filesystem_names[fs]);
    if (!superblock_parse_uuid(uuid, change.bytes))
        return error_set(error, REASON_INVALID, "\"%s\" is not a UUID", uuid);
    if (!reread(&change, error))
        return false;
    if (is_done(&change))
        return true;

    int code = device_try_claim(device);
    if (code != 0)
        return error_set_errno(error, code, "cannot change the UUID of %s", device->path);
    bool changed = fs == FS_EXT4 ? change_ext4(&change, error) : change_btrfs(&change, error);
    if (!changed || !reread(&change, error))
        return false;
    return is_done(&change) ||
           error_set(error, REASON_OTHER, "the %s on %s did not take its new UUID",
                     filesystem_names[fs], device->path);
}
