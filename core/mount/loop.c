/* SPDX-License-Identifier: MIT */
/* Attaches, finds and detaches the read-only loop devices. */
#include "mount/loop.h"

#include "base/each.h"
#include "mount/proc.h"

#include <linux/fs.h>
#include <linux/loop.h>
#include <linux/major.h>
#include <string.h>
#include <sys/ioctl.h>

#define CONTROL "/dev/loop-control"

enum { ATTACH_TRIES = 1000, DETACH_TRIES = 100, PAUSE_US = 5000 };

void loop_close(Loop *loop)
{
    g_clear_pointer(&loop->path, g_free);
    fd_clear(&loop->fd);
}

static void loop_free(gpointer loop)
{
    loop_close(loop);
    g_free(loop);
}

/* Opening anything else may hang or have effects, so the node is looked at first. */
static int open_node(const char *path)
{
    g_auto(Fd) node = fd_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
    struct statx found = {0};
    int code = node < 0 ? errno : fd_stat(node, "", &found);

    if (code == 0 && S_ISBLK(found.stx_mode) && found.stx_rdev_major == LOOP_MAJOR) {
        g_autofree char *link = fd_path(node, NULL);

        return open(link, O_RDONLY | O_CLOEXEC);
    }
    errno = code == 0 || code == ENOENT || code == ENOTDIR || code == ELOOP ? ENXIO : code;
    return -1;
}

int loop_open(const char *path, const char *label, Loop *loop)
{
    g_auto(Fd) fd = open_node(path);
    struct loop_info64 info = {0};

    if (fd < 0 || ioctl(fd, LOOP_GET_STATUS64, &info) < 0)
        return errno;
    if (strncmp((const char *)info.lo_file_name, label, strlen(label)) != 0)
        return ENXIO;
    *loop = (Loop){g_strdup(path), fd_steal(&fd), (info.lo_flags & LO_FLAGS_AUTOCLEAR) != 0};
    return 0;
}

/* Returns an errno; ENXIO if `name` in /sys/block is not a read-only loop device. */
static int check_read_only(const char *name)
{
    if (!g_str_has_prefix(name, "loop"))
        return ENXIO;

    g_autofree char *file = g_build_filename("/sys/block", name, "ro", NULL);
    g_autofree char *flag = NULL;
    int code = proc_read_file(file, &flag);
    return code == ENOENT || code == ENODEV || g_strcmp0(flag, "0") == 0 ? ENXIO : code;
}

/*
 * Whether the error shows that a device is none of ours: it has no such label, its image is on a
 * filesystem that has failed, or a container's rules keep berthd from it.
 */
static bool is_anothers(int code)
{
    return code == ENXIO || code == EIO || code == ESTALE || code == ENOTCONN || code == EPERM;
}

GPtrArray *loop_list(const char *label, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) loops = g_ptr_array_new_with_free_func(loop_free);
    int code = proc_list("/sys/block", names);

    if (code != 0 && code != ENOENT) {
        error_set_errno(error, code, "cannot list /sys/block");
        return NULL;
    }
    FOR_EACH(const char, name, names) {
        g_autofree char *path = g_strconcat("/dev/", name, NULL);
        g_autofree Loop *loop = g_new(Loop, 1);

        code = check_read_only(name);
        if (code == 0)
            code = loop_open(path, label, loop);
        if (code == 0) {
            g_ptr_array_add(loops, g_steal_pointer(&loop));
        } else if (!is_anothers(code)) {
            error_set_errno(error, code, "cannot examine %s", path);
            return NULL;
        }
    }
    return g_steal_pointer(&loops);
}

/* Returns an errno. */
static int attach_free(int control, const struct loop_config *config, Loop *loop)
{
    int number = ioctl(control, LOOP_CTL_GET_FREE);

    if (number < 0)
        return errno;

    g_autofree char *path = g_strdup_printf("/dev/loop%d", number);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, LOOP_CONFIGURE, config) < 0)
        return errno;
    *loop = (Loop){g_steal_pointer(&path), fd_steal(&fd), false};
    return 0;
}

bool loop_attach(const Device *lower, const char *label, Loop *loop, GError **error)
{
    struct loop_config config = {.fd = (uint32_t)lower->fd, .info.lo_flags = LO_FLAGS_READ_ONLY};
    g_auto(Fd) control = open(CONTROL, O_RDWR | O_CLOEXEC);
    int code = EBUSY;

    if (control < 0)
        return error_set(error, REASON_UNSUPPORTED,
                         "a read-only mount of a writable device takes a loop device, but " CONTROL
                         " cannot be opened: %s; is the loop module loaded?",
                         g_strerror(errno));
    if (ioctl(lower->fd, BLKSSZGET, &config.block_size) < 0)
        return error_set_errno(error, errno, "cannot examine %s", lower->path);
    g_strlcpy((char *)config.info.lo_file_name, label, sizeof config.info.lo_file_name);

    /* The kernel offers one free number to all who ask, and another may take or remove it first. */
    for (int tries = 0; (code == EBUSY || code == ENXIO || code == ENOENT) && tries < ATTACH_TRIES;
         tries++)
        code = attach_free(control, &config, loop);
    return code == 0 ||
           error_set(error, REASON_OTHER, "cannot attach a read-only loop device to %s: %s",
                     lower->path, g_strerror(code));
}

bool loop_refresh(const Loop *loop, GError **error)
{
    return (ioctl(loop->fd, LOOP_SET_CAPACITY, 0) == 0 && ioctl(loop->fd, BLKFLSBUF, 0) == 0) ||
           error_set_errno(error, errno, "cannot refresh %s", loop->path);
}

bool loop_detach(Loop *loop, const char *label, GError **error)
{
    g_autofree char *path = g_strdup(loop->path);

    if (ioctl(loop->fd, LOOP_CLR_FD, 0) < 0 && errno != ENXIO)
        return error_set_errno(error, errno, "cannot detach %s", path);

    /* While anything has the device open, the kernel only notes the request: udev does, briefly. */
    for (int tries = 0; tries < DETACH_TRIES; tries++) {
        loop_close(loop);
        if (tries > 0)
            g_usleep(PAUSE_US);

        int code = loop_open(path, label, loop);
        if (code != 0)
            return is_anothers(code) || error_set_errno(error, code, "cannot examine %s", path);
    }
    loop_close(loop);
    return error_set(error, REASON_IN_USE, "something still has %s open", path);
}
