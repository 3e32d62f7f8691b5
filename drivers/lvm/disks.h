/* SPDX-License-Identifier: MIT */
/* The disks of a volume group, which no workload may have while Berth writes to the group. */
#pragma once

#include <berth/driver.h>

/*
 * Fails if one of them, or the disk that it is a partition of, is bound into a workload. Berth
 * refuses to open overlapping volumes, but making and erasing one writes without opening it.
 */
berth_status disks_check_not_lent(berth_call *call, const char *vg);
