/* SPDX-License-Identifier: MIT */
/* The callbacks that a bundled driver defines in its snapshots.c, and their part of its table. */
#pragma once

#include <berth/driver.h>

/* <berth/driver.h> has their contracts. */
berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                               struct berth_estimate *estimate);
berth_status create_snapshot(berth_call *call, const struct berth_request *request);
berth_status finish_snapshot(berth_call *call, const struct berth_request *request);
berth_status delete_snapshot(berth_call *call, const struct berth_request *request);
berth_status clone_snapshot(berth_call *call, const struct berth_request *request);
berth_status roll_back(berth_call *call, const struct berth_request *request);
berth_status set_alias(berth_call *call, const struct berth_request *request);

#define SNAPSHOT_CALLBACKS                                                                         \
    .estimate_snapshot = estimate_snapshot, .create_snapshot = create_snapshot,                    \
    .finish_snapshot = finish_snapshot, .delete_snapshot = delete_snapshot,                        \
    .clone_snapshot = clone_snapshot, .roll_back = roll_back, .set_alias = set_alias
