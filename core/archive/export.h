/* SPDX-License-Identifier: MIT */
/* Writes a folder or a device as an archive. */
#pragma once

#include "mount/archiver.h"

/* Does the work of archiver_export(), on a machine with that many processors. */
bool export_run(const ArchiveJob *job, unsigned processors, GError **error);
