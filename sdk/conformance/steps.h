/* SPDX-License-Identifier: MIT */
/* Sets subjects up and tears them down as the daemon does, checking each step with the kernel. */
#pragma once

#include "subject.h"

/* Sets up the layers below `limit` (LAYER_COUNT for all), for all subjects in parallel. */
bool steps_up(Subject *const *subjects, size_t count, Layer limit, GError **error);

/* Undoes all the steps, each `times` times. */
bool steps_down(Subject *const *subjects, size_t count, unsigned times, GError **error);

/* Sets up every layer, and mounts the device's filesystem if there is one. */
bool subject_up(Subject *subject, GError **error);

/* Tears down every layer, and checks that nothing is left. */
bool subject_down(Subject *subject, GError **error);

/* Fails unless a subject that was set up still is, with the same device and its token. */
bool subject_confirm_up(Subject *subject, GError **error);

/* Each goes up and down again: to write the token if it would last, and to verify and erase it. */
bool subject_store(Subject *subject, GError **error);
bool subject_retrieve(Subject *subject, GError **error);

/* Provisions a volume that must be a new one. */
bool subject_provision(Subject *subject, GError **error);

/* Makes the volume that provision gave the subject's own. Unless `again`, it must be a new one. */
bool subject_adopt(Subject *subject, bool again, GError **error);

/* Deletes the volume, but only if the suite provisioned it. */
bool subject_delete(Subject *subject, GError **error);

/* Removes whatever the suite has left of the subject, in any state. */
bool subject_clean_up(Subject *subject, GError **error);
