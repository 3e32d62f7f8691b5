/* SPDX-License-Identifier: MIT */
/* All that Berth needs to know of a driver without calling it: the reply to "describe". */
#pragma once

#include "plugin/driver.h"

/* The version of the wire that this Berth speaks. */
enum { WIRE_VERSION = 1 };

/* Describes a driver that is loaded here. */
json_t *description_write(const Driver *driver);

/* A described driver, whose callbacks are stubs. NULL if the description is unusable. */
Driver *description_read(const char *file, json_t *description, GError **error);
