/* SPDX-License-Identifier: MIT */
/* Fills a folder or a device from an archive. */
#pragma once

#include "mount/archiver.h"

/* Does the work of archiver_import(), but for the final sync. `error` must not be NULL. */
bool import_run(const ArchiveJob *job, GError **error);
