/* SPDX-License-Identifier: MIT */
/*
 * Loop devices. Their numbers are reused, so none is known by its path: a device is a volume's
 * own if it carries the volume's tag, which is kept where the kernel has room for a file name.
 */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

typedef struct FileId {
    uint64_t device, inode;
} FileId;

typedef struct Loop {
    const char *path; /* NULL if there is none */
    FileId image;
    bool read_only;
} Loop;

typedef struct LoopSearch {
    Loop own;     /* carries the tag */
    Loop foreign; /* has the image without the tag; a writable one, if any is */
} LoopSearch;

/* Looks at every loop device. `image` may be NULL. */
berth_status loop_search(berth_call *call, const char *tag, const FileId *image,
                         LoopSearch *search);

berth_status loop_attach(berth_call *call, int image, const char *tag, bool read_only,
                         const char **path);
berth_status loop_detach(berth_call *call, const char *path, const char *tag);
berth_status loop_refresh(berth_call *call, const char *path);

/* Discards punch holes in the image. The setting outlasts the attachment. */
berth_status loop_allow_discard(berth_call *call, const char *path, bool allow);
