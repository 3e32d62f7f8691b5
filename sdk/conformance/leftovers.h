/* SPDX-License-Identifier: MIT */
/* What the kernel still has after the driver says that all is undone. */
#pragma once

#include "subject.h"

/* Notes the mounts and disks that are there before the driver's first call. */
bool leftovers_take_baseline(Bench *bench, GError **error);

bool leftovers_count_mounts(const char *target, unsigned *count, GError **error);

/* No new mount anywhere, and no device of the subject's. All subjects must be down. */
bool leftovers_absent(const Subject *subject, GError **error);

/* Detaches the new mounts at or beneath `folder`, so that one failure does not cause the next. */
void leftovers_unmount(const Bench *bench, const char *folder);
