/* SPDX-License-Identifier: MIT */
#include "volume.h"

#include "image.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *file_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "file");
}

bool is_thick(const struct berth_volume *volume)
{
    return berth->number(volume->params, "thick") != 0;
}

bool is_missing(const char *path)
{
    struct stat found;

    return lstat(path, &found) < 0 && errno == ENOENT;
}

const char *identity_of(berth_call *call, const FileId *image)
{
    return berth->print(call, "inode %" PRIu64, image->inode);
}

berth_status take_image(berth_call *call, const struct berth_volume *volume, int fd, bool read_only,
                        FileId *image)
{
    const char *file = file_of(volume);
    LoopSearch search;
    struct stat found;

    if (fstat(fd, &found) < 0)
        return berth->fail_errno(call, errno, "cannot examine %s", file);
    *image = (FileId){found.st_dev, found.st_ino};

    berth_status locked = image_lock(call, file, fd, read_only);
    berth_status status = loop_search(call, volume->tag, image, &search);
    if (status != BERTH_DONE)
        return status;
    if (search.foreign.path != NULL && !(read_only && search.foreign.read_only))
        return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                           "%s is in use: it is attached as %s, which is not this volume's", file,
                           search.foreign.path);
    return locked;
}

berth_status open_unused(berth_call *call, const struct berth_volume *volume, int *fd)
{
    FileId image;

    berth_status status = image_open(call, file_of(volume), false, fd);
    if (status != BERTH_DONE)
        return status;
    status = take_image(call, volume, *fd, false, &image);
    if (status != BERTH_DONE) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

berth_status fit_image(berth_call *call, const char *file, uint64_t bytes, bool thick)
{
    int fd = -1;

    berth_status status = image_open(call, file, false, &fd);
    if (status != BERTH_DONE)
        return status;
    status = image_grow(call, file, fd, thick, &bytes);
    close(fd);
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    return status;
}

berth_status check_not_replaced(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *attached = berth->text(request->facts, BERTH_KEY_IDENTITY);
    struct stat found;

    if (attached != NULL && stat(file_of(volume), &found) == 0 &&
        strcmp(attached, identity_of(call, &(FileId){found.st_dev, found.st_ino})) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_EXISTS,
                           "%s is no longer the file that is attached", file_of(volume));
    return BERTH_DONE;
}
