/* SPDX-License-Identifier: MIT */
/* The folder that a new driver starts from. */
#pragma once

#include "base/error.h"

/* Makes the folder `name`, which must not exist, in the working folder. */
bool scaffold_write(const char *name, GError **error);
