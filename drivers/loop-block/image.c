/* SPDX-License-Identifier: MIT */
#include "image.h"

#include "../lib/place.h"
#include "../lib/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { BLOCK = 4096, LOCK_TRIES = 20, LOCK_PAUSE_US = 5000 };

/* Whether the file is on btrfs and has copy-on-write, where each overwrite needs new space. */
static bool is_copy_on_write(int fd, int *flags)
{
    struct statfs disk;

    return fstatfs(fd, &disk) == 0 && (uint32_t)disk.f_type == BTRFS_SUPER_MAGIC &&
           (ioctl(fd, FS_IOC_GETFLAGS, flags) < 0 || (*flags & FS_NOCOW_FL) == 0);
}

int image_turn_off_copy_on_write(int fd)
{
    int flags = 0;

    if (!is_copy_on_write(fd, &flags))
        return 0;
    /* A folder may hand down compression, which needs copy-on-write. It takes a call of its own. */
    int plain = flags & ~(FS_COMPR_FL | FS_NOCOMP_FL);
    int wanted = plain | FS_NOCOW_FL;
    if (plain != flags && ioctl(fd, FS_IOC_SETFLAGS, &plain) < 0)
        return errno;
    return ioctl(fd, FS_IOC_SETFLAGS, &wanted) < 0 ? errno : 0;
}

bool image_is_reserved(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat image;

    if (fd < 0)
        return false;
    bool reserved = fstat(fd, &image) == 0 && (off_t)image.st_blocks * 512 >= image.st_size &&
                    !is_copy_on_write(fd, &(int){0});
    close(fd);
    return reserved;
}

/*
 * The filesystem within an image may change a page while that is being written. What takes a
 * checksum of the page meanwhile, as btrfs and disks with `stable_writes` do, needs a copy of it.
 */
bool image_takes_direct_io(berth_call *call, int fd)
{
    struct statfs filesystem;
    struct stat image;

    if (fstatfs(fd, &filesystem) < 0 || fstat(fd, &image) < 0 ||
        (filesystem.f_type != EXT4_SUPER_MAGIC && filesystem.f_type != XFS_SUPER_MAGIC))
        return false;

    const char *disk =
        berth->print(call, "/sys/dev/block/%u:%u", major(image.st_dev), minor(image.st_dev));
    return sysfs_is(call, disk, "queue/stable_writes", "0") ||
           sysfs_is(call, disk, "../queue/stable_writes", "0"); /* of a partition's disk */
}

/* Asks first, because a failed fallocate keeps what it took and leaves the disk full. */
static int allocate(int fd, const struct stat *image, off_t size)
{
    struct statvfs disk;
    int error = image->st_size == 0 ? image_turn_off_copy_on_write(fd) : 0;

    if (error != 0)
        return error;
    if (fstatvfs(fd, &disk) < 0)
        return errno;
    off_t needed = size - (off_t)image->st_blocks * 512;
    if (needed > 0 && (uint64_t)needed > (uint64_t)disk.f_bavail * disk.f_frsize)
        return ENOSPC;
    return fallocate(fd, 0, 0, size) < 0 ? errno : 0;
}

int image_reserve(int fd)
{
    struct stat image;

    return fstat(fd, &image) < 0 ? errno : allocate(fd, &image, image.st_size);
}

berth_status image_grow(berth_call *call, const char *path, int fd, bool thick, uint64_t *bytes)
{
    struct stat image;
    int error = 0;

    if (fstat(fd, &image) < 0)
        return berth->fail_errno(call, errno, "cannot examine %s", path);
    if ((uint64_t)image.st_size >= *bytes) {
        *bytes = (uint64_t)image.st_size;
        return BERTH_DONE;
    }

    off_t size = (off_t)((*bytes + BLOCK - 1) / BLOCK * BLOCK);
    if (thick)
        error = allocate(fd, &image, size);
    else if (ftruncate(fd, size) < 0)
        error = errno;
    if (error == 0 && fsync(fd) < 0)
        error = errno;
    if (error != 0)
        return berth->fail_errno(call, error, "cannot give %s %" PRIu64 " bytes", path, *bytes);
    *bytes = (uint64_t)size;
    return BERTH_DONE;
}

static berth_status sync_folder(berth_call *call, const char *folder)
{
    int fd = open(folder, O_DIRECTORY | O_CLOEXEC);
    int error = fd < 0 || fsync(fd) < 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    return error == 0 ? BERTH_DONE : berth->fail_errno(call, error, "cannot sync %s", folder);
}

/* For filesystems without O_TMPFILE. A crash here leaves the draft behind, but no half image. */
static berth_status create_by_name(berth_call *call, const char *path, uint64_t bytes, bool thick)
{
    char *draft = NULL;

    if (asprintf(&draft, "%s.XXXXXX", path) < 0)
        return berth->fail_errno(call, ENOMEM, "cannot create %s", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    berth_status status = fd < 0 ? berth->fail_errno(call, errno, "cannot create %s", path)
                                 : image_grow(call, path, fd, thick, &bytes);
    if (status == BERTH_DONE && link(draft, path) < 0 && errno != EEXIST)
        status = berth->fail_errno(call, errno, "cannot create %s", path);
    if (fd >= 0) {
        close(fd);
        if (unlink(draft) < 0)
            berth->log(call, BERTH_LOG_WARNING, "cannot remove %s", draft);
    }
    free(draft);
    return status;
}

berth_status image_create(berth_call *call, const char *path, uint64_t bytes, bool thick)
{
    const char *folder = path_parent(call, path);
    berth_status status = BERTH_DONE;
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    if (fd >= 0) {
        const char *unnamed = berth->print(call, "/proc/self/fd/%d", fd);

        status = image_grow(call, path, fd, thick, &bytes);
        if (status == BERTH_DONE &&
            linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0 && errno != EEXIST)
            status = berth->fail_errno(call, errno, "cannot create %s", path);
        close(fd);
    } else if (errno == EOPNOTSUPP) {
        status = create_by_name(call, path, bytes, thick);
    } else if (errno == ENOENT) {
        status = berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                             "cannot create %s: the folder %s does not exist", path, folder);
    } else {
        status = berth->fail_errno(call, errno, "cannot create %s", path);
    }
    return status == BERTH_DONE ? sync_folder(call, folder) : status;
}

static berth_status report_unopened(berth_call *call, const char *path, int error)
{
    struct statx image;

    if (error != EPERM || statx(AT_FDCWD, path, 0, STATX_TYPE, &image) < 0 ||
        (image.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) == 0)
        return berth->fail_errno(call, error, "cannot open %s", path);

    bool immutable = (image.stx_attributes & STATX_ATTR_IMMUTABLE) != 0;
    return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                       "%s is %s; to allow this, run `chattr -%c %s`", path,
                       immutable ? "immutable" : "append-only", immutable ? 'i' : 'a', path);
}

berth_status image_open(berth_call *call, const char *path, bool read_only, int *fd)
{
    struct stat image;

    if (stat(path, &image) < 0) {
        if (errno == ENOENT)
            return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "%s does not exist", path);
        return berth->fail_errno(call, errno, "cannot reach %s", path);
    }
    if (!S_ISREG(image.st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "%s is not a regular file", path);

    int opened = open(path, (read_only ? O_RDONLY : O_RDWR) | O_CLOEXEC | O_NOCTTY);
    if (opened < 0)
        return report_unopened(call, path, errno);
    *fd = opened;
    return BERTH_DONE;
}

berth_status image_lock(berth_call *call, const char *path, int fd, bool shared)
{
    /* A device that was just detached lets go of its file a moment later. */
    for (int tries = 1; flock(fd, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return berth->fail_errno(call, errno, "cannot lock %s", path);
        if (tries == LOCK_TRIES)
            return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                               "%s is in use: another volume or program has locked it", path);
        (void)usleep(LOCK_PAUSE_US); /* a short pause only makes the next try sooner */
    }
    return BERTH_DONE;
}

static int write_zeroes(berth_call *call, int fd, off_t size)
{
    static const char zeroes[64 * 1024];

    for (off_t done = 0; done < size;) {
        size_t length = size - done < (off_t)sizeof zeroes ? (size_t)(size - done) : sizeof zeroes;
        ssize_t written = pwrite(fd, zeroes, length, done);

        if (written < 0)
            return errno;
        if (berth->cancelled(call))
            return ETIMEDOUT;
        done += written;
    }
    return 0;
}

berth_status image_erase(berth_call *call, const char *path, int fd, bool thick)
{
    struct stat image;
    int error = 0;

    if (fstat(fd, &image) < 0)
        return berth->fail_errno(call, errno, "cannot examine %s", path);
    if (image.st_size == 0)
        return BERTH_DONE;
    if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, image.st_size) < 0)
        error = errno == EOPNOTSUPP ? write_zeroes(call, fd, image.st_size) : errno;
    else if (thick && fallocate(fd, 0, 0, image.st_size) < 0)
        error = errno;
    if (error == 0 && fsync(fd) < 0)
        error = errno;
    if (error != 0)
        return BERTH_UNCERTAIN |
               BERTH_REASON(berth->fail_errno(call, error, "cannot erase %s", path));
    return BERTH_DONE;
}
