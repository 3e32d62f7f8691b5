/* SPDX-License-Identifier: MIT */
/* Writes a folder or a device as an archive. */
#pragma once

#include "base/error.h"

/* Does the work of archiver_export(), on a machine with that many processors. */
bool export_run(int volume, int stream, unsigned processors, GError **error);
