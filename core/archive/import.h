/* SPDX-License-Identifier: MIT */
/* Fills a folder or a device from an archive. */
#pragma once

#include "base/error.h"

/* Does the work of archiver_import(), but for the final sync. `error` must not be NULL. */
bool import_run(int volume, int stream, GError **error);
