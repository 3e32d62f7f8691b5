/* SPDX-License-Identifier: MIT */
/* One way to a LUN: a portal, the session through it, and the disk that the session shows. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

enum { MOST_PATHS = 32, LONGEST_NAME = 223 };

typedef struct Path {
    const struct berth_volume *volume;
    const char *iqn, *iface;
    const char *host, *port; /* an IPv6 address has no brackets here */
    const char *portal;      /* "host:port", as iscsiadm takes it */
    uint64_t lun;

    /* From path_look; each is NULL while there is none. */
    const char *session; /* its number */
    const char *unit;    /* the SCSI device's folder in sysfs */
    const char *disk;    /* "sda" */

    const char *problem; /* from path_fail */
} Path;

typedef struct Paths {
    Path each[MOST_PATHS];
    uint32_t count;
} Paths;

#define FOR_EACH(path, paths)                                                                      \
    for (Path * (path) = (paths)->each; (path) < (paths)->each + (paths)->count; (path)++)

/* Checks the volume's params, and does no I/O. */
berth_status paths_parse(berth_call *call, const struct berth_volume *volume, Paths *paths);

/* Asks the kernel what there is of the path now. */
void path_look(berth_call *call, Path *path);
const char *path_session_folder(berth_call *call, const Path *path);
bool path_is_connected(berth_call *call, const Path *path);
bool path_works(berth_call *call, const Path *path);

/* For a failure of this path alone, which the volume may be able to do without. */
berth_status path_fail(berth_call *call, Path *path, berth_status reason, const char *problem);
