/* SPDX-License-Identifier: MIT */
#include "loop.h"

#include "../lib/device.h"
#include "../lib/sysfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CONTROL "/dev/loop-control"
#define DEVICE_PREFIX "/dev/loop"

/* Where the links in /sys/block lead. Following them would double the time of a search. */
#define SYSFS_FOLDER "/sys/devices/virtual/block"

enum { ATTACH_TRIES = 1000, DETACH_TRIES = 100, PAUSE_US = 5000 };
enum { FIRST_DISPOSABLE = 1000, LAST_DISPOSABLE = 65535, SECTOR = 512 };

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
    return device_ioctl(path, O_RDONLY, LOOP_GET_STATUS64, info);
}

static const char *folder_of(berth_call *call, const char *path)
{
    return berth->print(call, SYSFS_FOLDER "/%s", sysfs_name(path));
}

static const char *sysfs_file(berth_call *call, const char *path, const char *name)
{
    return berth->print(call, SYSFS_FOLDER "/%s/%s", sysfs_name(path), name);
}

static bool may_be_attached(berth_call *call, const char *path)
{
    return access(sysfs_file(call, path, "loop"), F_OK) == 0 || errno != ENOENT;
}

static Loop loop_from(const char *path, const struct loop_info64 *info)
{
    return (Loop){path,
                  {info->lo_device, info->lo_inode},
                  info->lo_flags & LO_FLAGS_READ_ONLY,
                  info->lo_flags & LO_FLAGS_DIRECT_IO};
}

/*
 * Whether a device whose status cannot be read is of no concern: it has just gone, or its own
 * image cannot be reached and so is not one that could be opened. In a container, it may also have
 * no node or be forbidden; there the lock on the image must do.
 */
static bool is_out_of_reach(int error)
{
    return error == ENXIO || error == ENOENT || error == ENODEV || error == EPERM || error == EIO ||
           error == ESTALE || error == ENOTCONN || error == EHOSTDOWN || error == ETIMEDOUT;
}

static berth_status search_device(berth_call *call, const char *path, const char *label,
                                  const FileId *image, LoopSearch *found)
{
    struct loop_info64 info = {0};
    int error = may_be_attached(call, path) ? read_status(path, &info) : ENXIO;

    if (is_out_of_reach(error))
        return BERTH_DONE;
    if (error != 0)
        return berth->fail_errno(call, error, "cannot examine %s", path);

    Loop loop = loop_from(path, &info);
    if (has_label(&info, label))
        found->own = loop;
    else if (image != NULL && loop.image.device == image->device &&
             loop.image.inode == image->inode && (found->foreign.path == NULL || !loop.read_only))
        found->foreign = loop;
    return BERTH_DONE;
}

berth_status loop_search(berth_call *call, const char *tag, const FileId *image, LoopSearch *search)
{
    const char *label = label_for(call, tag);
    DIR *devices = opendir("/sys/block");
    berth_status status = BERTH_DONE;
    LoopSearch found = {0};

    if (devices == NULL)
        return berth->fail_errno(call, errno, "cannot list /sys/block");
    while (status == BERTH_DONE) {
        errno = 0;
        const struct dirent *entry = readdir(devices);

        if (entry == NULL && errno == 0)
            break;
        if (entry == NULL)
            status = berth->fail_errno(call, errno, "cannot list /sys/block");
        else if (strncmp(entry->d_name, "loop", strlen("loop")) == 0)
            status = search_device(call, berth->print(call, "/dev/%s", entry->d_name), label, image,
                                   &found);
    }
    closedir(devices);
    *search = found;
    return status;
}

berth_status loop_examine(berth_call *call, const char *path, const char *tag, Loop *loop)
{
    struct loop_info64 info = {0};
    int error = read_status(path, &info);

    if (error != 0 && error != ENXIO && error != ENOENT)
        return berth->fail_errno(call, error, "cannot examine %s", path);
    *loop = loop_from(error == 0 && has_label(&info, label_for(call, tag)) ? path : NULL, &info);
    return BERTH_DONE;
}

const char *loop_backing_file(berth_call *call, const char *path)
{
    return sysfs_read_line(call, folder_of(call, path), "loop/backing_file");
}

static bool has_discard_turned_off(berth_call *call, const char *path)
{
    const char *folder = folder_of(call, path);
    const char *possible = sysfs_is(call, folder, "queue/discard_max_bytes", "0")
                               ? sysfs_read(call, folder, "queue/discard_max_hw_bytes")
                               : NULL;

    return possible != NULL && strcmp(possible, "0") != 0;
}

/* Removes a device that is not attached. One of the machine's usual devices is made anew. */
static void replace_device(berth_call *call, int control, const char *path)
{
    long number = strtol(path + strlen(DEVICE_PREFIX), NULL, 10);

    /* The kernel refuses while anything has the device open, as udev does briefly. */
    for (int tries = 1; ioctl(control, LOOP_CTL_REMOVE, number) < 0; tries++) {
        if (errno != EBUSY || tries == DETACH_TRIES || may_be_attached(call, path))
            return;
        (void)usleep(PAUSE_US); /* a short pause only makes the next try sooner */
    }
    if (number < FIRST_DISPOSABLE && ioctl(control, LOOP_CTL_ADD, number) < 0 && errno != EEXIST)
        berth->log(call, BERTH_LOG_WARNING, "cannot make %s again", path);
}

void loop_clean_up(berth_call *call, const char *path)
{
    if (strtol(path + strlen(DEVICE_PREFIX), NULL, 10) < FIRST_DISPOSABLE &&
        !has_discard_turned_off(call, path))
        return;

    int control = open(CONTROL, O_RDWR | O_CLOEXEC);
    if (control < 0) {
        berth->log(call, BERTH_LOG_WARNING, "cannot open %s, so %s keeps its settings", CONTROL,
                   path);
        return;
    }
    replace_device(call, control, path);
    close(control);
}

/* Returns an errno. */
static int configure(const char *path, const struct loop_config *config)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return errno;
    int error = ioctl(fd, LOOP_CONFIGURE, config) < 0 ? errno : 0;
    /* `blockdev --setro` outlasts a detach. Should this fail, the first write says so. */
    if (error == 0 && (config->info.lo_flags & LO_FLAGS_READ_ONLY) == 0)
        (void)ioctl(fd, BLKROSET, &(int){0});
    close(fd);
    return error;
}

/* Whether another program took or removed the device first. */
static bool is_lost_race(int error)
{
    return error == EBUSY || error == ENXIO || error == ENOENT;
}

/* Gives NULL if there is none to be had, as where /dev gets no nodes for new devices. */
static const char *attach_disposable(berth_call *call, int control,
                                     const struct loop_config *config)
{
    for (long number = FIRST_DISPOSABLE; number <= LAST_DISPOSABLE; number++) {
        const char *path = berth->print(call, DEVICE_PREFIX "%ld", number);
        bool added = ioctl(control, LOOP_CTL_ADD, number) >= 0;

        if (!added && errno != EEXIST)
            return NULL;
        int error = configure(path, config);
        if (error == 0)
            return path;
        if (added && error != EBUSY && access(sysfs_file(call, path, "dev"), F_OK) == 0) {
            replace_device(call, control, path);
            return NULL;
        }
    }
    return NULL;
}

/* Returns an errno, and sets `path` to the device that was tried last. */
static int attach_free(berth_call *call, int control, const struct loop_config *config,
                       const char **path)
{
    bool replaced = false;
    int error = EBUSY;

    /* The kernel offers one free number to all who ask, and only the first gets it. */
    for (int tries = 0; is_lost_race(error) && tries < ATTACH_TRIES; tries++) {
        int number = ioctl(control, LOOP_CTL_GET_FREE);

        if (number < 0)
            return errno;
        *path = berth->print(call, DEVICE_PREFIX "%d", number);
        if (!replaced && has_discard_turned_off(call, *path)) {
            replace_device(call, control, *path);
            replaced = true;
        }
        error = configure(*path, config);
    }
    return error;
}

berth_status loop_attach(berth_call *call, int image, const char *tag, bool disposable, Loop *loop)
{
    struct loop_config config = {
        .fd = (uint32_t)image,
        .block_size = SECTOR,
        .info.lo_flags = (loop->read_only ? (uint32_t)LO_FLAGS_READ_ONLY : 0) |
                         (loop->direct_io ? (uint32_t)LO_FLAGS_DIRECT_IO : 0),
    };
    const char *label = label_for(call, tag);
    int control = open(CONTROL, O_RDWR | O_CLOEXEC);

    if (control < 0)
        return BERTH_OUTCOME(
            berth->fail_errno(call, errno, "cannot open " CONTROL " (is the loop module loaded?)"));
    memcpy(config.info.lo_file_name, label, strnlen(label, LO_NAME_SIZE - 1));

    const char *device = disposable ? attach_disposable(call, control, &config) : NULL;
    int error = device == NULL ? attach_free(call, control, &config, &device) : 0;
    close(control);
    if (error != 0) /* without a reason: "not found" would say that the image is gone */
        return BERTH_OUTCOME(berth->fail_errno(call, error, "cannot attach %s",
                                               device != NULL ? device : "a loop device"));
    loop->path = device;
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

    /* While anything has the device open, the kernel only notes the request: udev does, briefly. */
    for (int tries = 0; tries < DETACH_TRIES; tries++) {
        int error = clear(path, label);

        if (error == ENXIO || error == ENOENT) {
            loop_clean_up(call, path);
            return BERTH_DONE;
        }
        if (error != 0)
            return berth->fail_errno(call, error, "cannot detach %s", path);
        if (tries > 0)
            (void)usleep(PAUSE_US); /* a short pause only makes the next try sooner */
    }
    return berth->fail(call, BERTH_UNCERTAIN | BERTH_IN_USE, "a process still has %s open", path);
}

berth_status loop_refresh(berth_call *call, const char *path)
{
    int error = device_ioctl(path, O_RDWR, LOOP_SET_CAPACITY, NULL);

    return error == 0 ? BERTH_DONE : berth->fail_errno(call, error, "cannot resize %s", path);
}

berth_status loop_forbid_discard(berth_call *call, const char *path)
{
    const char *folder = folder_of(call, path);

    if (sysfs_is(call, folder, "queue/discard_max_bytes", "0"))
        return BERTH_DONE;
    return sysfs_write(call, folder, "queue/discard_max_bytes", "0");
}
