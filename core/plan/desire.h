/* SPDX-License-Identifier: MIT */
/* Turns edits of the catalog into what is wanted of each volume. */
#pragma once

#include "model/change.h"
#include "plan/state.h"

/* Takes up a change that has been made to the world's catalog. */
void desire_adopt(World *world, const Change *change);

/* Likewise; it is journalled with the next batch, before any step can act on it. */
void desire_adopt_unsaved(World *world, const Change *change);

/* The claims that are not bound, in name order: the cluster's, or this node's own. */
GPtrArray *desire_pending(const World *world, bool shared);

/* Takes over `reason`, and does nothing if it is NULL. */
void desire_keep_pending(World *world, const char *claim, char *reason);

/* Binds this node's claims that can be bound, if anything has happened that bears on them. */
void desire_bind(World *world);

/* Gives a volume the params that its driver chose. Fails if they are another volume's device. */
bool desire_provisioned(World *world, Volume *volume, const Spec *result, GError **error);

void desire_reclaimed(World *world, Volume *volume, bool deleted);

/* Ends the holder of that name; with NULL, all of them. */
void desire_end_holders(World *world, const char *name);
