/* SPDX-License-Identifier: MIT */
/* Changes a volume's `failures`. Most volumes never fail, so they share one empty array. */
#pragma once

#include "plan/state.h"

/* The `failures` of a volume that has had none. */
extern const Failure no_failures[BACK_OFF_COUNT];

/* Frees what the failure holds, and zeroes it. */
void failure_clear(Failure *failure);

/* The failure of that class, to be written. It stays where it is until the volume is freed. */
Failure *volume_edit_failure(Volume *volume, BackOffClass back_off_class);

void volume_clear_failure(Volume *volume, BackOffClass back_off_class);

/* Lets the next try of that class start at once. */
void volume_end_back_off(Volume *volume, BackOffClass back_off_class);

/* Has the next failure of each class wait as briefly as a first one. */
void volume_reset_back_offs(Volume *volume);

void volume_free_failures(Volume *volume);
