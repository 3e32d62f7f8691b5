/* SPDX-License-Identifier: MIT */
/* Turns edits of the catalog into what is wanted of each volume. */
#pragma once

#include "model/change.h"
#include "plan/condition.h"
#include "plan/operation.h"

/* Updates volumes, workloads and mounts after a change has been made to the world's catalog. */
void desired_adopt(World *world, const Change *change);

/* As desired_adopt, and journals the change with the next batch, before any step can act on it. */
void desired_adopt_unsaved(World *world, const Change *change);

/* A new array of the unbound claims in name order: the cluster's if `shared`, else this node's. */
GPtrArray *desired_pending(const World *world, bool shared);

/* Records why a claim is pending. Takes over `reason`, and does nothing if that is NULL. */
void desired_keep_pending(World *world, const char *claim, char *reason);

/* Binds this node's claims that can be bound, if anything has happened that bears on them. */
void desired_bind(World *world);

/* Gives a volume the params that its driver chose. Fails if they are another volume's device. */
bool desired_provisioned(World *world, Volume *volume, const Spec *result, GError **error);

/* Updates the catalog after the volume has been deleted or recycled. */
void desired_reclaimed(World *world, Volume *volume, bool deleted);

/* Removes the holder workload (see ORIGIN_HOLDER) of that name; with NULL, all of them. */
void desired_end_holders(World *world, const char *name);

/* Records which engine made the claim, until the claim goes. A NULL `engine` drops the record. */
void desired_set_engine(World *world, const char *claim, const char *engine);

/* Journals whether the volume is stopped. The caller then wakes the volume and its mounts. */
void desired_set_stopped(World *world, Volume *volume, bool stopped);

/* Replaces a volume's specification, for Berth's own purposes. */
void desired_put(World *world, const Spec *spec);

/* Adds the draft of a temporary volume. It is deleted once no procedure or mount has it. */
Volume *desired_add_temporary(World *world, const Spec *draft);

/* Has a drafted volume provisioned blank after all, rather than cloned. */
void desired_forget_clone_of(World *world, const Volume *volume);

/* Notes that nothing is left to copy into the volume, which lets its claim be bound. */
void desired_end_clone(World *world, const Volume *volume);
