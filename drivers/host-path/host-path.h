/* SPDX-License-Identifier: MIT */
/* What host-path.c shares with snapshots.c. */
#pragma once

#include "../lib/place.h"

/* Fails if the volume's disk is not mounted, since the bare folder must not pass for the volume. */
berth_status check_disk(berth_call *call, const struct berth_volume *volume);

/* Opens the place of a class's new volume. A pool that cannot enforce its quota is an error. */
berth_status open_class_place(berth_call *call, const struct berth_volume *class, Place *place);

/* Gives the folder that was made or found at `path` its quota, and gives its params and size. */
berth_status finish_volume(berth_call *call, const struct berth_volume *class, const char *path);
