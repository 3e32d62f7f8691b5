/* SPDX-License-Identifier: MIT */
/* Lets a node in at the storage, for a plugin that has ControllerPublishVolume. */
#pragma once

#include <berth/driver.h>

/* <berth/driver.h> has their contracts. */
berth_status identify_node(berth_call *call, const struct berth_request *request);
berth_status attach(const struct berth_attacher *self, berth_call *call,
                    const struct berth_request *request);
berth_status detach(const struct berth_attacher *self, berth_call *call,
                    const struct berth_request *request);
