/* SPDX-License-Identifier: MIT */
/* Takes subjects up and down as the daemon does, and asks the kernel whether it is so. */
#pragma once

#include "subject.h"

/* The driver's steps below `limit`; LAYER_COUNT is all. Several subjects take each step at once. */
bool steps_up(Subject *const *subjects, size_t count, Layer limit, GError **error);

/* Undoes all the steps, each `times` times. */
bool steps_down(Subject *const *subjects, size_t count, unsigned times, GError **error);

/* All the way up, with a device's filesystem mounted. */
bool subject_up(Subject *subject, GError **error);

/* All the way down, with nothing left. */
bool subject_down(Subject *subject, GError **error);

/* After provision is done: takes the volume that it gave. With `again`, it may have existed. */
bool subject_adopt(Subject *subject, bool again, GError **error);

/* Deletes it, provided that the suite provisioned it. */
bool subject_delete(Subject *subject, GError **error);

/* Takes away whatever the suite has left of it, in any state. */
bool subject_clean_up(Subject *subject, GError **error);
