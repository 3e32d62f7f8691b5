/* SPDX-License-Identifier: MIT */
/* Decodes the superblocks of ext4, XFS and btrfs. */
#include "mount/superblock.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { SUPERBLOCK_BYTES = 512 };

/* The offsets of fields, under the names that they have in the kernel's on-disk formats. */
enum {
    EXT4_BLOCKS_COUNT_LO = 0x4,
    EXT4_LOG_BLOCK_SIZE = 0x18,
    EXT4_FEATURE_INCOMPAT = 0x60,
    EXT4_FEATURE_RO_COMPAT = 0x64,
    EXT4_BLOCKS_COUNT_HI = 0x150,
    XFS_BLOCKSIZE = 0x4,
    XFS_DBLOCKS = 0x8,
    BTRFS_LOG_ROOT = 0x60,
    BTRFS_DEV_ITEM_TOTAL_BYTES = 0xd1,
};
enum { EXT4_INCOMPAT_RECOVER = 0x4, EXT4_INCOMPAT_64BIT = 0x80, EXT4_MAX_LOG_BLOCK_SIZE = 6 };
enum { EXT4_RO_COMPAT_METADATA_CSUM = 0x400 };

typedef struct Layout {
    off_t start;
    const char *magic;
    size_t magic_offset, uuid_offset;
    void (*decode)(const uint8_t *bytes, Superblock *superblock);
} Layout;

static uint64_t little_endian(const uint8_t *bytes, size_t length)
{
    uint64_t number = 0;

    memcpy(&number, bytes, length);
    return GUINT64_FROM_LE(number);
}

static uint64_t big_endian(const uint8_t *bytes, size_t length)
{
    uint64_t number = 0;

    memcpy((uint8_t *)&number + sizeof number - length, bytes, length);
    return GUINT64_FROM_BE(number);
}

static void decode_ext4(const uint8_t *bytes, Superblock *superblock)
{
    uint64_t features = little_endian(bytes + EXT4_FEATURE_INCOMPAT, sizeof(uint32_t));
    uint64_t blocks = little_endian(bytes + EXT4_BLOCKS_COUNT_LO, sizeof(uint32_t));
    uint64_t shift = little_endian(bytes + EXT4_LOG_BLOCK_SIZE, sizeof(uint32_t));

    if ((features & EXT4_INCOMPAT_64BIT) != 0)
        blocks |= little_endian(bytes + EXT4_BLOCKS_COUNT_HI, sizeof(uint32_t)) << 32U;
    superblock->size = blocks * 1024 << MIN(shift, EXT4_MAX_LOG_BLOCK_SIZE);
    superblock->needs_replay = (features & EXT4_INCOMPAT_RECOVER) != 0;
    superblock->has_checksums = (little_endian(bytes + EXT4_FEATURE_RO_COMPAT, sizeof(uint32_t)) &
                                 EXT4_RO_COMPAT_METADATA_CSUM) != 0;
}

static void decode_xfs(const uint8_t *bytes, Superblock *superblock)
{
    superblock->size = big_endian(bytes + XFS_DBLOCKS, sizeof(uint64_t)) *
                       big_endian(bytes + XFS_BLOCKSIZE, sizeof(uint32_t));
}

static void decode_btrfs(const uint8_t *bytes, Superblock *superblock)
{
    superblock->size = little_endian(bytes + BTRFS_DEV_ITEM_TOTAL_BYTES, sizeof(uint64_t));
    superblock->needs_replay = little_endian(bytes + BTRFS_LOG_ROOT, sizeof(uint64_t)) != 0;
}

static const Layout layouts[] = {
    [FS_EXT4] = {0x400, "\x53\xef", 0x38, 0x68, decode_ext4},
    [FS_XFS] = {0, "XFSB", 0, 0x20, decode_xfs},
    [FS_BTRFS] = {0x10000, "_BHRfS_M", 0x40, 0x20, decode_btrfs},
};

bool superblock_read(int fd, Filesystem fs, Superblock *superblock, GError **error)
{
    if (fs == FS_AUTO)
        return error_set(error, REASON_UNSUPPORTED, "Berth reads only ext4, XFS and btrfs");

    const Layout *layout = &layouts[fs];
    uint8_t bytes[SUPERBLOCK_BYTES];
    ssize_t length = pread(fd, bytes, sizeof bytes, layout->start);

    if (length != (ssize_t)sizeof bytes)
        return error_set_errno(error, length < 0 ? errno : EIO, "cannot read the superblock");
    if (memcmp(bytes + layout->magic_offset, layout->magic, strlen(layout->magic)) != 0)
        return error_set(error, REASON_INVALID, "the device has no %s superblock",
                         filesystem_names[fs]);
    *superblock = (Superblock){0};
    memcpy(superblock->uuid, bytes + layout->uuid_offset, sizeof superblock->uuid);
    layout->decode(bytes, superblock);
    return true;
}

bool superblock_parse_uuid(const char *text, uint8_t bytes[SUPERBLOCK_UUID_BYTES])
{
    if (!g_uuid_string_is_valid(text))
        return false;
    for (size_t i = 0; i < SUPERBLOCK_UUID_BYTES; i++, text += 2) {
        text += *text == '-';
        bytes[i] = (uint8_t)(g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1]));
    }
    return true;
}
