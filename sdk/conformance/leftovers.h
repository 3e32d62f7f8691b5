/* SPDX-License-Identifier: MIT */
/* Finds the mounts and devices that a driver has left behind after its teardown. */
#pragma once

#include "subject.h"

/* Notes the mounts and disks that are there before the driver's first call. */
bool leftovers_take_baseline(Bench *bench, GError **error);

/* Counts the mounts that are stacked at `target`. */
bool leftovers_count_mounts(const char *target, unsigned *count, GError **error);

/* Notes what is mounted at the subject's path, to know it again wherever it is left mounted. */
void leftovers_note_staged(Subject *subject);

/* Whether the subject's latest device is there, and is still the same disk. */
bool leftovers_has_device(const Subject *subject);

/* Fails if any new mount, or the subject's device, remains. All subjects must be torn down. */
bool leftovers_absent(const Subject *subject, GError **error);

/* Detaches the new mounts at or beneath `folder`, so that one failure does not cause the next. */
void leftovers_unmount(const Bench *bench, const char *folder);
