/* SPDX-License-Identifier: MIT */
/*
 * Read-only loop devices on top of other block devices. Each carries a label that starts with
 * LOOP_LABEL_PREFIX, by which any later berthd knows it.
 */
#pragma once

#include "mount/device.h"
#include "mount/fd.h"

#define LOOP_LABEL_PREFIX "berth:ro:"

/* An open loop device. Initialise it with LOOP_CLOSED. */
typedef struct Loop {
    char *path;
    Fd fd;
    bool detaching; /* it goes once the last user has closed it */
} Loop;

#define LOOP_CLOSED ((Loop){.fd = -1})

void loop_close(Loop *loop);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loop, loop_close)

/*
 * Opens the node at `path`, through no link. Returns an errno: ENXIO unless it is a loop device
 * whose label starts with `label`.
 */
int loop_open(const char *path, const char *label, Loop *loop);

/* All the devices whose labels start so, as a new array of open Loops; NULL on failure. */
GPtrArray *loop_list(const char *label, GError **error);

/* Makes a read-only device with the contents and the sector size of `lower`. */
bool loop_attach(const Device *lower, const char *label, Loop *loop, GError **error);

/* Gives it the present size of the device beneath, and drops what it has cached of that. */
bool loop_refresh(const Loop *loop, GError **error);

/* Closes it, and fails unless it is then gone. `label` is as for loop_open(). */
bool loop_detach(Loop *loop, const char *label, GError **error);
