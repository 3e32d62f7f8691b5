/* SPDX-License-Identifier: MIT */
#include "loop.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { ATTACH_TRIES = 1000, DETACH_TRIES = 100, PAUSE_US = 5000 };

static const char *label_for(berth_call *call, const char *tag)
{
    return berth->print(call, "berth:%s", tag);
}

static bool has_label(const struct loop_info64 *info, const char *label)
{
    return strncmp((const char *)info->lo_file_name, label, sizeof info->lo_file_name) == 0;
}

/* Returns an errno; ENXIO if nothing is attached. */
static int read_status(const char *path, struct loop_info64 *info)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno;
    int error = ioctl(fd, LOOP_GET_STATUS64, info) < 0 ? errno : 0;
    close(fd);
    return error;
}

static bool is_attached(berth_call *call, int devices, const char *name)
{
    return strncmp(name, "loop", strlen("loop")) == 0 &&
           faccessat(devices, berth->print(call, "%s/loop", name), F_OK, 0) == 0;
}

berth_status loop_search(berth_call *call, const char *tag, const FileId *image, LoopSearch *search)
{
    const char *label = label_for(call, tag);
    DIR *devices = opendir("/sys/block");
    LoopSearch found = {0};

    if (devices == NULL)
        return berth->fail_errno(call, errno, "cannot list /sys/block");
    for (const struct dirent *entry = readdir(devices); entry != NULL; entry = readdir(devices)) {
        struct loop_info64 info = {0};

        if (!is_attached(call, dirfd(devices), entry->d_name))
            continue;
        const char *path = berth->print(call, "/dev/%s", entry->d_name);
        int error = read_status(path, &info);
        if (error == EMFILE || error == ENFILE || error == ENOMEM) {
            closedir(devices);
            return berth->fail_errno(call, error, "cannot examine %s", path);
        }
        if (error != 0) /* just detached, or its own image is broken */
            continue;

        Loop loop = {path, {info.lo_device, info.lo_inode}, info.lo_flags & LO_FLAGS_READ_ONLY};
        if (has_label(&info, label))
            found.own = loop;
        else if (image != NULL && loop.image.device == image->device &&
                 loop.image.inode == image->inode &&
                 (found.foreign.path == NULL || !loop.read_only))
            found.foreign = loop;
    }
    closedir(devices);
    *search = found;
    return BERTH_DONE;
}

static int configure(const char *path, const struct loop_config *config)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return errno;
    int error = ioctl(fd, LOOP_CONFIGURE, config) < 0 ? errno : 0;
    close(fd);
    return error;
}

berth_status loop_attach(berth_call *call, int image, const char *tag, bool read_only,
                         const char **path)
{
    struct loop_config config = {
        .fd = (uint32_t)image,
        .info.lo_flags = read_only ? LO_FLAGS_READ_ONLY : 0,
    };
    const char *label = label_for(call, tag);
    const char *device = "a loop device";
    int error = EBUSY;
    int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);

    if (control < 0)
        return BERTH_OUTCOME(berth->fail_errno(
            call, errno, "cannot open /dev/loop-control (is the loop module loaded?)"));
    memcpy(config.info.lo_file_name, label, strnlen(label, LO_NAME_SIZE - 1));

    /* The kernel offers one free number to all who ask, and only the first gets it. */
    for (int tries = 0; (error == EBUSY || error == ENXIO) && tries < ATTACH_TRIES; tries++) {
        int number = ioctl(control, LOOP_CTL_GET_FREE);

        if (number < 0) {
            error = errno;
            break;
        }
        device = berth->print(call, "/dev/loop%d", number);
        error = configure(device, &config);
    }
    close(control);
    if (error != 0) /* without a reason: "not found" would say that the image is gone */
        return BERTH_OUTCOME(berth->fail_errno(call, error, "cannot attach %s", device));
    *path = device;
    return BERTH_DONE;
}

/* Checks the tag and detaches through one descriptor, so the number cannot be reused between. */
static int clear(const char *path, const char *label)
{
    struct loop_info64 info = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int error = 0;

    if (fd < 0)
        return errno;
    if (ioctl(fd, LOOP_GET_STATUS64, &info) < 0)
        error = errno;
    else if (!has_label(&info, label))
        error = ENXIO;
    else
        error = ioctl(fd, LOOP_CLR_FD, 0) < 0 ? errno : 0;
    close(fd);
    return error;
}

berth_status loop_detach(berth_call *call, const char *path, const char *tag)
{
    const char *label = label_for(call, tag);

    /* While anything has the device open, the kernel only notes the wish: udev does, briefly. */
    for (int tries = 0; tries < DETACH_TRIES; tries++) {
        int error = clear(path, label);

        if (error == ENXIO)
            return BERTH_DONE;
        if (error != 0)
            return berth->fail_errno(call, error, "cannot detach %s", path);
        if (tries > 0)
            (void)usleep(PAUSE_US); /* a short pause only makes the next try sooner */
    }
    return berth->fail(call, BERTH_UNCERTAIN | BERTH_IN_USE, "a process still has %s open", path);
}

berth_status loop_refresh(berth_call *call, const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    int error = fd < 0 || ioctl(fd, LOOP_SET_CAPACITY, 0) < 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    return error == 0 ? BERTH_DONE : berth->fail_errno(call, error, "cannot resize %s", path);
}

static const char *queue_file(berth_call *call, const char *path, const char *name)
{
    return berth->print(call, "/sys/block%s/queue/%s", strrchr(path, '/'), name);
}

static int read_limit(const char *file, char *text, size_t size)
{
    int fd = open(file, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno;
    ssize_t length = read(fd, text, size - 1);
    int error = length < 0 ? errno : 0;
    text[length < 0 ? 0 : length] = '\0';
    close(fd);
    return error;
}

berth_status loop_allow_discard(berth_call *call, const char *path, bool allow)
{
    const char *file = queue_file(call, path, "discard_max_bytes");
    char wanted[32] = "0\n";
    char present[32] = "";
    int error = read_limit(file, present, sizeof present);

    if (error == 0 && allow) {
        if (strcmp(present, wanted) != 0)
            return BERTH_DONE;
        error = read_limit(queue_file(call, path, "discard_max_hw_bytes"), wanted, sizeof wanted);
        /* The limit must be a whole number of the image's blocks, which the hardware's is not. */
        unsigned long long whole = strtoull(wanted, NULL, 10) >> 20U << 20U;
        if (snprintf(wanted, sizeof wanted, "%llu\n", whole) < 0)
            error = errno;
    }
    if (error == 0 && strcmp(present, wanted) != 0) {
        int fd = open(file, O_WRONLY | O_CLOEXEC);

        if (fd < 0 || write(fd, wanted, strlen(wanted)) < 0)
            error = errno;
        if (fd >= 0)
            close(fd);
    }
    return error == 0 ? BERTH_DONE : berth->fail_errno(call, error, "cannot set %s", file);
}
