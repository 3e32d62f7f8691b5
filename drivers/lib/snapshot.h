/* SPDX-License-Identifier: MIT */
/*
 * Snapshots that are copies of a file or folder, by reflink where the filesystem can. Each function
 * does the work of the callback of the same name, given the place where the source is or was.
 */
#pragma once

#include "place.h"

/*
 * A thick image shares no block with its snapshots, or a write to it would need new space. To make
 * one, `prepare` gets the file while it is empty, and `reserve` once it is whole. They return 0 or
 * an errno.
 */
typedef struct Thickness {
    int (*prepare)(int fd);
    int (*reserve)(int fd);
} Thickness;

/*
 * These open the place of the snapshot's data. Its folder is the snapshot's home, beside the
 * source, which only root can enter.
 */
berth_status snapshot_make_home(berth_call *call, const struct berth_request *request,
                                const Place *source, Place *home);
berth_status snapshot_open_home(berth_call *call, const struct berth_request *request,
                                const Place *source, Place *home);

/* Fills in the estimate, and fails if the copy would not fit. */
berth_status snapshot_estimate(berth_call *call, const Place *source, bool thick,
                               struct berth_estimate *estimate);

/* Copies the source, but does not wait for the disk. */
berth_status snapshot_create(berth_call *call, const struct berth_request *request,
                             const Place *source, bool thick);

/* Syncs the copy, and gives its size and the space that it uses. */
berth_status snapshot_finish(berth_call *call, const struct berth_request *request,
                             const Place *source);

/* Removes the snapshot, with whatever an interrupted clone or roll-back has left in it. */
berth_status snapshot_delete(berth_call *call, const struct berth_request *request,
                             const Place *source);

/* The same for a source at `path` on this machine, whose folder may be gone or not mounted. */
berth_status snapshot_delete_at(berth_call *call, const struct berth_request *request,
                                const char *path);

/* Makes the clone at `target`, and gives BERTH_KEY_EXISTED. `thick` may be NULL. */
berth_status snapshot_clone(berth_call *call, const struct berth_request *request,
                            const Place *source, const Place *target, const Thickness *thick);

/* Puts a copy of the snapshot in the source's place. It gives no results. `thick` may be NULL. */
berth_status snapshot_roll_back(berth_call *call, const struct berth_request *request,
                                const Place *source, const Thickness *thick);
