/* SPDX-License-Identifier: MIT */
/*
 * Snapshots in the catalog. One is named SOURCE@NAME, and belongs to one life of a volume. That
 * life ends when the volume or its claim is deleted; the snapshot stays, but nothing that later
 * takes the name prunes it or takes it along.
 */
#pragma once

#include "model/change.h"

/* The names of the enums' values, as users read them. Each list ends in NULL. */
extern const char *const snapshot_owner_names[];
extern const char *const snapshot_state_names[];
extern const char *const consistency_names[];

/* Whether the text is two valid names with an @ between them. */
bool snapshot_name_is_valid(const char *name);

/* A new snapshot `source`@`name` of the volume, in the state `creating`. */
Spec *snapshot_new(const char *source, const char *name, const Spec *volume, uint64_t created,
                   GRand *random);

/* The snapshot of that name if users may mount, copy or restore it; or else NULL. */
const Spec *snapshot_find_ready(const Catalog *catalog, const char *name);

/* Whether a workload mounts the snapshot, or a volume is still to be filled from it. */
bool snapshot_is_in_use(const Catalog *catalog, const Spec *snapshot);

/* Gives the snapshot another state. */
void snapshot_set_state(Change *change, const Spec *snapshot, SnapshotState state);

/* Ends the volume's life. If the change is `with_snapshots`, they become `deleting`. */
void snapshots_end_life(Change *change, const char *volume);

/* Ends the life of those that were taken of other storage than a declared volume now names. */
void snapshots_check_storage(Change *change, const Spec *volume);

/* Hands a volume's snapshots to the one that its claim has moved to. */
void snapshots_move(Change *change, const char *volume, const char *new_volume);

/*
 * Renames the volume's snapshots after its claim's new name. One keeps its old name, though it is
 * listed under the new, if the new one is taken or if it is in use.
 */
void snapshots_rename(Change *change, const char *volume, const char *claim, const char *new_claim);
