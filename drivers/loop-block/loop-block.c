/* SPDX-License-Identifier: MIT */
/* loop-block: an image file as a block device. Berth itself formats and mounts it. */
#include "../lib/callbacks.h"
#include "../lib/place.h"
#include "../lib/pool.h"
#include "image.h"
#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LOW_SPACE = 1 << 20 };

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    if (berth->number(volume->params, "create") == 0)
        return BERTH_DONE;
    if (volume->bytes == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "create = true needs a size, such as size = \"1GiB\"");
    return BERTH_DONE;
}

static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    berth->set_text(call, BERTH_KEY_ID, file_of(volume));
    return BERTH_DONE;
}

static berth_status create_once(berth_call *call, const struct berth_volume *volume)
{
    const char *file = file_of(volume);

    if (berth->number(volume->params, "create") == 0 || !is_missing(file))
        return BERTH_DONE;
    if (berth->text(volume->memory, "seen") != NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                           "%s does not exist any more, and an image is created only once; bring "
                           "it back, or run `berthctl forget %s` to start with an empty one",
                           file, volume->name);
    if (volume->flags & BERTH_VOLUME_READ_ONLY)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                           "%s does not exist, and a read-only volume is not created", file);
    return image_create(call, file, volume->bytes, is_thick(volume));
}

static berth_status hand_over(berth_call *call, const struct berth_volume *volume, const Loop *loop)
{
    if (is_thick(volume) && loop_forbid_discard(call, loop->path) != BERTH_DONE)
        return BERTH_UNCERTAIN;
    berth->set_text(call, BERTH_KEY_DEVICE, loop->path);
    berth->set_text(call, BERTH_KEY_IDENTITY, identity_of(call, &loop->image));
    berth->remember(call, "seen", "yes");
    return BERTH_DONE;
}

static berth_status attach_image(berth_call *call, const struct berth_volume *volume)
{
    Loop loop = {.read_only = volume->flags & BERTH_VOLUME_READ_ONLY};
    int fd = -1;

    berth_status status = create_once(call, volume);
    if (status == BERTH_DONE)
        status = image_open(call, file_of(volume), loop.read_only, &fd);
    if (status != BERTH_DONE)
        return status;
    status = take_image(call, volume, fd, loop.read_only, &loop.image);
    loop.direct_io = image_takes_direct_io(call, fd);
    if (lseek(fd, 0, SEEK_DATA) < 0 && errno == ENXIO)
        berth->set_number(call, BERTH_KEY_ZEROED, 1);
    if (status == BERTH_DONE)
        status = loop_attach(call, fd, volume->tag, is_thick(volume), &loop);
    close(fd);
    return status == BERTH_DONE ? hand_over(call, volume, &loop) : status;
}

/* Whether a tagged device has the image that this volume had open, or that its path leads to. */
static bool is_current(berth_call *call, const struct berth_request *request, const Loop *loop)
{
    const char *known = berth->text(request->facts, BERTH_KEY_IDENTITY);
    struct stat found;

    if (loop->read_only != ((request->volume->flags & BERTH_VOLUME_READ_ONLY) != 0))
        return false;
    if (known != NULL && strcmp(known, identity_of(call, &loop->image)) == 0)
        return true;
    return stat(file_of(request->volume), &found) == 0 && found.st_dev == loop->image.device &&
           found.st_ino == loop->image.inode;
}

/* The volume's last device may have been detached by hand, or by a call that a crash cut short. */
static void forget_device(berth_call *call, const struct berth_request *request)
{
    const char *device = berth->text(request->facts, BERTH_KEY_DEVICE);

    if (device != NULL)
        loop_clean_up(call, device);
}

static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    LoopSearch search;

    (void)self;
    berth_status status = loop_search(call, volume->tag, NULL, &search);
    if (status != BERTH_DONE)
        return status;
    if (search.own.path == NULL) {
        forget_device(call, request);
        return attach_image(call, volume);
    }
    if (is_current(call, request, &search.own))
        return hand_over(call, volume, &search.own);
    /* Left from an image that has since been replaced. */
    status = loop_detach(call, search.own.path, volume->tag);
    return status == BERTH_DONE ? attach_image(call, volume) : status;
}

static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    LoopSearch search;

    (void)self;
    berth_status status = loop_search(call, request->volume->tag, NULL, &search);
    if (status != BERTH_DONE)
        return status;
    if (search.own.path != NULL)
        return loop_detach(call, search.own.path, request->volume->tag);
    forget_device(call, request);
    return BERTH_DONE;
}

static berth_status refresh_device(const struct berth_attacher *self, berth_call *call,
                                   const struct berth_request *request)
{
    LoopSearch search;

    (void)self;
    berth_status status = loop_search(call, request->volume->tag, NULL, &search);
    if (status != BERTH_DONE)
        return status;
    if (search.own.path == NULL)
        return berth->fail(call, BERTH_FAILED, "%s is not attached", file_of(request->volume));
    return loop_refresh(call, search.own.path);
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher loop = {
        .size = sizeof loop,
        .open_device = open_device,
        .refresh_device = refresh_device,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &loop;
    return BERTH_DONE;
}

static berth_status expand(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    berth_status status = check_not_replaced(call, request);

    if (status != BERTH_DONE)
        return status;
    return fit_image(call, file_of(volume), volume->bytes, is_thick(volume));
}

static berth_status provision(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    SCOPED_PLACE(place);

    if (volume->bytes == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "an image needs a size; give the claim or its class one");
    berth_status status = place_open_in_pool(call, berth->text(volume->params, "pool"),
                                             berth->print(call, "%s.img", volume->name), &place);
    if (status != BERTH_DONE)
        return status;

    const char *file = place_path(call, &place);
    bool existed = !is_missing(file);
    if (!existed)
        status = image_create(call, file, volume->bytes, is_thick(volume));
    berth->set_text(call, "file", file);
    berth->set_number(call, "thick", is_thick(volume));
    berth->set_number(call, BERTH_KEY_EXISTED, existed);
    /* An image that was there keeps its size: it grows once Berth has seen what it holds. */
    return status == BERTH_DONE ? fit_image(call, file, 0, false) : status;
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const char *file = file_of(request->volume);
    SCOPED_PLACE(place);
    SCOPED_FD int locked = -1;

    if (!(request->volume->flags & BERTH_VOLUME_PROVISIONED))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s was not provisioned, so it is never deleted", file);
    berth_status status = place_open(call, request->volume, file, &place);
    if (status == BERTH_DONE && !is_missing(file))
        status = open_unused(call, request->volume, &locked);
    return status == BERTH_DONE ? place_remove(call, &place) : status;
}

static berth_status recycle(berth_call *call, const struct berth_request *request)
{
    const char *file = file_of(request->volume);
    struct stat found;
    int fd = -1;

    if (lstat(file, &found) == 0 && S_ISLNK(found.st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s is a link, and nothing is erased through one", file);
    berth_status status = open_unused(call, request->volume, &fd);
    if (status != BERTH_DONE)
        return status;
    status = image_erase(call, file, fd, is_thick(request->volume));
    close(fd);
    return status;
}

/* `what` became of the image's path, while the device goes on writing to the image. */
static void report_lost(berth_call *call, const char *file, const char *device, const char *what)
{
    static const char deleted[] = " (deleted)";
    const char *now = loop_backing_file(call, device);
    size_t length = now != NULL ? strlen(now) : 0;

    if (length >= strlen(deleted) && strcmp(now + length - strlen(deleted), deleted) == 0)
        berth->health(call, BERTH_MISSING,
                      "%s was %s while attached; the image in use has no name left, so its data "
                      "is lost once it is unmounted: copy it from the mount or from %s now",
                      file, what, device);
    else
        berth->health(call, BERTH_MISSING,
                      "%s was %s while attached; put back the image in use%s%s", file, what,
                      now != NULL ? ", which is at " : "", now != NULL ? now : "");
}

static void check_pool(berth_call *call, const struct berth_volume *volume)
{
    const char *file = file_of(volume);
    struct statvfs disk;

    if ((volume->flags & BERTH_VOLUME_READ_ONLY) != 0 || statvfs(file, &disk) < 0)
        return;
    if ((disk.f_flag & ST_RDONLY) != 0)
        berth->health(call, BERTH_DEGRADED,
                      "the disk that holds %s has gone read-only, so writes to the volume are "
                      "lost; dmesg says why",
                      file);
    /* The filesystem within an image shows free space that the disk may not have. */
    else if ((uint64_t)disk.f_bavail * disk.f_frsize < LOW_SPACE && !image_is_reserved(file))
        berth->health(call, BERTH_DEGRADED,
                      "the disk that holds %s is full, so writes to the volume may be lost; free "
                      "some space there",
                      file);
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    const char *file = file_of(request->volume);
    const char *device = berth->text(request->facts, BERTH_KEY_DEVICE);
    struct stat found;
    Loop loop = {0};
    int error = stat(file, &found) < 0 ? errno : 0;

    if (error != 0 && error != ENOENT && error != ENOTDIR)
        return berth->fail_errno(call, error, "cannot reach %s", file);

    berth_status status =
        device != NULL ? loop_examine(call, device, request->volume->tag, &loop) : BERTH_DONE;
    if (status != BERTH_DONE)
        return status;
    if (loop.path == NULL)
        berth->health(call, BERTH_MISSING,
                      "%s was detached by something else; run `berthctl remount %s`", file,
                      request->volume->name);
    else if (error != 0)
        report_lost(call, file, device, "moved or removed");
    else if (found.st_dev != loop.image.device || found.st_ino != loop.image.inode)
        report_lost(call, file, device, "replaced by another file");
    else
        check_pool(call, request->volume);
    return BERTH_DONE;
}

/* Whether the admin has made the image, and reserved all of its space, as with fallocate. */
static bool is_preallocated(const struct berth_volume *volume)
{
    struct stat image;

    return (volume->flags & (BERTH_VOLUME_CLASS | BERTH_VOLUME_PROVISIONED)) == 0 &&
           berth->number(volume->params, "create") == 0 && stat(file_of(volume), &image) == 0 &&
           (uint64_t)image.st_blocks * 512 >= (uint64_t)image.st_size;
}

static berth_status pool_usage(berth_call *call, const struct berth_request *request,
                               struct berth_pool *pool)
{
    pool->flags =
        is_thick(request->volume) || is_preallocated(request->volume) ? 0 : BERTH_POOL_THIN;
    return pool_measure_local(call, request->volume, "file", pool);
}

static const struct berth_param settings[] = {
    BERTH_RECYCLE_SETTINGS("60s"),
    BERTH_PARAMS_END,
};

static const struct berth_param class_params[] = {
    BERTH_PARAM("pool", BERTH_PATH, BERTH_SOURCE, NULL, "the folder that holds the images"),
    BERTH_PARAM("thick", BERTH_FLAG, 0, "false", "reserve all of an image's space"),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM("file", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL, "the image"),
    BERTH_PARAM("create", BERTH_FLAG, 0, "false", "make the image if it is missing, once only"),
    BERTH_PARAM("thick", BERTH_FLAG, 0, "false", "reserve all of the image's space"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS,
    .name = "loop-block",
    .version = PACKAGE_VERSION,
    .summary = "an image file as a block device",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .can_support = can_support,
    .volume_id = volume_id,
    .new_attacher = new_attacher,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .expand = expand,
    .check_health = check_health,
    SNAPSHOT_CALLBACKS,
    .pool_usage = pool_usage,
};

BERTH_DRIVER(driver)
