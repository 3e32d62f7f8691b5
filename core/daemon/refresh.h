/* SPDX-License-Identifier: MIT */
/*
 * A reload resolves the files' objects against their drivers again. This does the same for applied
 * classes and volumes that are unresolved, as when the driver's file was broken at the time.
 */
#pragma once

#include "daemon/daemon.h"

/* Call after a reload. `daemon->refreshing` counts the refreshes that are under way. */
void refresh_objects(Daemon *daemon);
