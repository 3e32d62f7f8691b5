/* SPDX-License-Identifier: MIT */
/* The multipath map over a LUN's disks. A `map` is the kernel's name for it: "dm-0". */
#pragma once

#include "path.h"

/* The map that has any of the disks; NULL if there is none. */
const char *multipath_find(berth_call *call, Paths *paths);

/* A member of the map that is none of the paths' disks; NULL if there is none. */
const char *multipath_find_stranger(berth_call *call, Paths *paths);

/* Waits for the map to have every path that works, and asks for one if none comes by itself. */
berth_status multipath_assemble(berth_call *call, Paths *paths);

berth_status multipath_resize(berth_call *call, const char *map);
berth_status multipath_reload(berth_call *call, const char *map);
berth_status multipath_remove(berth_call *call, const char *map);
