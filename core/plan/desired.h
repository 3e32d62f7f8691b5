/* SPDX-License-Identifier: MIT */
/* Turns edits of the catalog into what is wanted of each volume. */
#pragma once

#include "model/change.h"
#include "plan/state.h"

/* Takes up a change that has been made to the world's catalog. */
void desired_adopt(World *world, const Change *change);

/* Likewise; it is journalled with the next batch, before any step can act on it. */
void desired_adopt_unsaved(World *world, const Change *change);

/* The claims that are not bound, in name order: the cluster's, or this node's own. */
GPtrArray *desired_pending(const World *world, bool shared);

/* Takes over `reason`, and does nothing if it is NULL. */
void desired_keep_pending(World *world, const char *claim, char *reason);

/* Binds this node's claims that can be bound, if anything has happened that bears on them. */
void desired_bind(World *world);

/* Gives a volume the params that its driver chose. Fails if they are another volume's device. */
bool desired_provisioned(World *world, Volume *volume, const Spec *result, GError **error);

void desired_reclaimed(World *world, Volume *volume, bool deleted);

/* Ends the holder of that name; with NULL, all of them. */
void desired_end_holders(World *world, const char *name);

/* Whether the volume, or its claim, has `protect`. */
bool desired_is_protected(const World *world, const char *volume);

/* Whether the step is under way in which the `format` command erases the volume. */
bool desired_format_has_begun(const Volume *volume);

/* Takes back the `format` command. Its error gives the cause, and says whether it came too late. */
void desired_cancel_format(World *world, Volume *volume, const char *cause);

/* The container engine that made the claim; NULL if none did, or there is no record of it. */
const char *desired_engine_of(const World *world, const Spec *claim);

/* It is journalled with the next batch, and dropped with the claim. NULL drops it now. */
void desired_set_engine(World *world, const char *claim, const char *engine);
