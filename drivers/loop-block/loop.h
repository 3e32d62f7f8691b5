/* SPDX-License-Identifier: MIT */
/*
 * Loop devices. Their numbers are reused, so none is known by its path: a device is a volume's
 * own if it carries the volume's tag, which is kept where the kernel has room for a file name.
 *
 * Once discard is turned off, recent kernels keep it off until the device is removed. So such an
 * image gets a disposable device, with a high number that other programs are unlikely to be
 * offered.
 */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* A file, whatever its name. */
typedef struct FileId {
    uint64_t device, inode;
} FileId;

/* An attached loop device. */
typedef struct Loop {
    const char *path; /* NULL if there is none */
    FileId image;
    bool read_only;
    bool direct_io; /* the image is not cached beneath the device too */
} Loop;

/* What loop_search finds. */
typedef struct LoopSearch {
    Loop own;     /* carries the tag */
    Loop foreign; /* has the image without the tag; a writable one, if any is */
} LoopSearch;

/* Looks at every loop device. `image` may be NULL. */
berth_status loop_search(berth_call *call, const char *tag, const FileId *image,
                         LoopSearch *search);

/* Finds what the device has attached. `loop->path` is NULL if that is nothing with this tag. */
berth_status loop_examine(berth_call *call, const char *path, const char *tag, Loop *loop);

/* Where the device's image is now, as the kernel says; NULL if it cannot tell. */
const char *loop_backing_file(berth_call *call, const char *path);

/*
 * Sets `loop->path`. A device that is to have discard off should be `disposable`. The kernel does
 * without `direct_io` if the image's disk has larger sectors than the device.
 */
berth_status loop_attach(berth_call *call, int image, const char *tag, bool disposable, Loop *loop);

/* Leaves nothing behind that the device's next user would notice. */
berth_status loop_detach(berth_call *call, const char *path, const char *tag);

/* Does that for a device that something else has detached, and nothing to one in use. */
void loop_clean_up(berth_call *call, const char *path);

/* Has the device take on its image's present size. */
berth_status loop_refresh(berth_call *call, const char *path);

/* Discards would punch holes in the image. */
berth_status loop_forbid_discard(berth_call *call, const char *path);
