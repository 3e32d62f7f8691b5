/* SPDX-License-Identifier: MIT */
/*
 * The new root is /proc/self/fd and not the volume, so that no library can take a file from an
 * archive for one of the system's. This contains any mistake in the handling of paths. It is no
 * sandbox for hostile code, since trusted.* attributes need CAP_SYS_ADMIN.
 */
#include "archive/confine.h"

#include "mount/fd.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEEDED_TO_READ                                                                             \
    (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER) | CAP_TO_MASK(CAP_SYS_ADMIN))
#define NEEDED_TO_WRITE                                                                            \
    (NEEDED_TO_READ | CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_FSETID) | CAP_TO_MASK(CAP_MKNOD) |  \
     1U << CAP_SETFCAP)

/* Replaces a folder by a mount of it that is attached nowhere. Returns an errno. */
static int detach_volume(int *volume, bool writable)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC |
                                                MOUNT_ATTR_NOSUID |
                                                (writable ? 0 : MOUNT_ATTR_RDONLY),
                                    .propagation = MS_PRIVATE};
    struct stat status;

    if (fstat(*volume, &status) < 0)
        return errno;
    if (!S_ISDIR(status.st_mode))
        return 0;

    int mount = open_tree(*volume, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (mount < 0)
        return errno;
    fd_clear(volume);
    *volume = mount;
    return mount_setattr(mount, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0 ? errno : 0;
}

/* Returns an errno. */
static int change_root(void)
{
    g_auto(Fd) root = open_tree(AT_FDCWD, "/proc/self/fd", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    if (root < 0 || fchdir(root) < 0 || chroot(".") < 0)
        return errno;
    fd_folder_is_root();
    return 0;
}

/* Returns an errno. */
static int keep_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0 ||
        syscall(SYS_capget, &header, sets) < 0)
        return errno;
    kept &= sets[0].permitted;
    sets[0] = (struct __user_cap_data_struct){.effective = kept, .permitted = kept};
    sets[1] = (struct __user_cap_data_struct){0};
    return syscall(SYS_capset, &header, sets) < 0 ? errno : 0;
}

bool confine(int *volume, bool writable, GError **error)
{
    int code = detach_volume(volume, writable);

    if (code == 0)
        code = change_root();
    if (code == 0)
        code = keep_capabilities(writable ? NEEDED_TO_WRITE : NEEDED_TO_READ);
    if (code == EPERM)
        return error_set(error, REASON_DENIED,
                         "berthd needs CAP_SYS_ADMIN and CAP_SYS_CHROOT to export and import");
    return code == 0 || error_set_errno(error, code, "cannot confine the work to the volume");
}
