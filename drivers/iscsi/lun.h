/* SPDX-License-Identifier: MIT */
/* A LUN through all its paths. The caller has looked at each, and holds the target's lock. */
#pragma once

#include "path.h"

/* If `facts` have a device, Berth knows of an earlier open, and it may be mounted. */
berth_status lun_open(berth_call *call, Paths *paths, const berth_values *facts);
berth_status lun_fence(berth_call *call, Paths *paths, const berth_values *facts);
berth_status lun_close(berth_call *call, Paths *paths);
berth_status lun_refresh(berth_call *call, Paths *paths);

/* Needs no lock, and sends nothing to the target. */
void lun_report_health(berth_call *call, Paths *paths);
