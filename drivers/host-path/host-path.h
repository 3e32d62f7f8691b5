/* SPDX-License-Identifier: MIT */
/* What host-path.c shares with snapshots.c. */
#pragma once

#include <berth/driver.h>

/* Fails if the volume's disk is not mounted, since the bare folder must not pass for the volume. */
berth_status check_disk(berth_call *call, const struct berth_volume *volume);
