/* SPDX-License-Identifier: MIT */
/* The state that a driver shares with the rest of its process, and must leave alone. */
#pragma once

#include "base/json.h"

/* That state as it is now, as a new reference. */
json_t *habits_read(void);

/* The name of something that has changed since `earlier`, which owns it; or NULL. */
const char *habits_find_change(json_t *earlier);
