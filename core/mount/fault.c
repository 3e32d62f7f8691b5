/* SPDX-License-Identifier: MIT */
/* Detects a filesystem that has shut down, turned read-only or recorded errors. */
#include "mount/fault.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#define ABSENT_ATTRIBUTE "user.berth.probe"

/* Opens `file` if it is a folder, or else its parent; -1 and errno on failure. */
static int open_folder(int file)
{
    g_auto(Fd) folder = fd_open(file, ".", O_DIRECTORY, 0);

    if (folder >= 0 || errno != ENOTDIR)
        return fd_steal(&folder);

    g_autofree char *path = fd_real_path(file);
    g_autofree char *above = path != NULL ? g_path_get_dirname(path) : NULL;
    return above != NULL ? fd_open(AT_FDCWD, above, O_DIRECTORY, 0) : -1;
}

static bool count_ext4_errors(int folder, uint64_t *count, GError **error)
{
    struct statx found;
    int code = fd_stat(folder, "", &found);

    if (code != 0)
        return error_set_errno(error, code, "cannot tell its device");

    g_autofree char *link =
        g_strdup_printf("/sys/dev/block/%u:%u", found.stx_dev_major, found.stx_dev_minor);
    g_autofree char *device = g_file_read_link(link, NULL);
    g_autofree char *name = g_path_get_basename(device != NULL ? device : link);
    g_autofree char *file = g_build_filename("/sys/fs/ext4", name, "errors_count", NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) failure = NULL;

    /* A container may have no sysfs, and the old ext2 driver keeps no count. */
    if (!g_file_get_contents(file, &text, NULL, &failure) &&
        !g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return error_set(error, REASON_OTHER, "%s", failure->message);
    *count = text != NULL ? g_ascii_strtoull(text, NULL, 10) : 0;
    return true;
}

/* Removing an absent attribute starts a transaction, as a write does, but changes nothing. */
static bool refuses_writes(int folder)
{
    return fremovexattr(folder, ABSENT_ATTRIBUTE) < 0 && (errno == EROFS || errno == EIO);
}

/* Since Linux 6.12, and in later updates of 6.1, errors=remount-ro leaves the mount "rw". */
static bool examine_ext4(int folder, bool read_only, Fault *fault, GError **error)
{
    uint64_t errors = 0;

    if (!count_ext4_errors(folder, &errors, error))
        return false;
    /* The probe would block on a frozen filesystem, so it runs only after a recorded error. */
    if (errors > 0)
        *fault = !read_only && refuses_writes(folder) ? FAULT_READ_ONLY : FAULT_ERRORS;
    return true;
}

/* EIO means that the filesystem has shut down; a missing path is no fault. */
static bool fault_from_errno(int code, const char *path, Fault *fault, GError **error)
{
    if (code != EIO && code != ENOENT && code != ENOTDIR)
        return error_set_errno(error, code, "cannot examine %s", path);
    *fault = code == EIO ? FAULT_SHUT_DOWN : FAULT_ABSENT;
    return true;
}

bool fault_find(const char *path, Fault *fault, GError **error)
{
    g_auto(Fd) file = open(path, O_PATH | O_CLOEXEC);
    struct statfs disk;

    *fault = FAULT_ABSENT;
    if (file < 0 || fstatfs(file, &disk) < 0)
        return fault_from_errno(errno, path, fault, error);
    uint32_t type = (uint32_t)disk.f_type;
    if (type != EXT4_SUPER_MAGIC && type != XFS_SUPER_MAGIC && type != BTRFS_SUPER_MAGIC)
        return true;

    /* A filesystem that has shut down refuses even to look for the attribute. */
    g_auto(Fd) folder = open_folder(file);
    if (folder < 0 || (fgetxattr(folder, ABSENT_ATTRIBUTE, NULL, 0) < 0 && errno == EIO))
        return fault_from_errno(errno, path, fault, error);
    return type != EXT4_SUPER_MAGIC ||
           examine_ext4(folder, (disk.f_flags & ST_RDONLY) != 0, fault, error);
}
