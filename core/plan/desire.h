/* SPDX-License-Identifier: MIT */
/* Turns edits of the catalog into what is wanted of each volume. */
#pragma once

#include "model/change.h"
#include "plan/state.h"

/* Takes up a change that has been made to the world's catalog. */
void desire_adopt(World *world, const Change *change);

/* Binds the claims that can be bound, if anything has happened that bears on them. */
void desire_bind(World *world);

/* Gives a volume the params that its driver chose. Fails if they are another volume's device. */
bool desire_provisioned(World *world, Volume *volume, const Spec *result, GError **error);

void desire_reclaimed(World *world, Volume *volume, bool deleted);

/* Ends the holder of that name; with NULL, all of them. */
void desire_end_holders(World *world, const char *name);
