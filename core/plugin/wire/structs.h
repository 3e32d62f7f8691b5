/* SPDX-License-Identifier: MIT */
/* The layouts of the structs that cross the wire. A member that the header gains is a row here. */
#pragma once

#include "plugin/wire/layout.h"

/* The driver's table without its callbacks and params, and one of those params. */
extern const Layout driver_layout, param_layout;

/* A request has its volume and snapshot. Of a mounter, only the attributes are data. */
extern const Layout request_layout, mounter_layout;

/* What a callback fills in. */
extern const Layout usage_layout, estimate_layout, pool_layout;
