/* SPDX-License-Identifier: MIT */
/* A loop volume's params, and the checks of its image that several callbacks share. */
#pragma once

#include "loop.h"

/* The volume's params. */
const char *file_of(const struct berth_volume *volume);
bool is_thick(const struct berth_volume *volume);

/* Whether nothing at all is at the path. */
bool is_missing(const char *path);

/* The BERTH_KEY_IDENTITY of a device with that image. */
const char *identity_of(berth_call *call, const FileId *image);

/* Fails if the volume is attached, and another file has since been put at its image's path. */
berth_status check_not_replaced(berth_call *call, const struct berth_request *request);

/* Locks the image, and also refuses one that losetup, which takes no lock, has attached. */
berth_status take_image(berth_call *call, const struct berth_volume *volume, int fd, bool read_only,
                        FileId *image);

/* Opens the image for writing, provided that nothing has it attached. The caller closes `fd`. */
berth_status open_unused(berth_call *call, const struct berth_volume *volume, int *fd);

/* Grows the image at `file` to `bytes`, and gives the size that it has as BERTH_KEY_BYTES. */
berth_status fit_image(berth_call *call, const char *file, uint64_t bytes, bool thick);
