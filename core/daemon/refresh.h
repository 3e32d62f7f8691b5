/* SPDX-License-Identifier: MIT */
/*
 * A reload shows the files' objects to their drivers anew. This does the same for applied classes
 * and volumes that lack what a driver says of them, as when its file was broken at the time.
 */
#pragma once

#include "daemon/daemon.h"

/* Call after a reload. `daemon->refreshing` counts the refreshes that are under way. */
void refresh_objects(Daemon *daemon);
