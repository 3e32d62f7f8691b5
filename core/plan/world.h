/* SPDX-License-Identifier: MIT */
/* Keeps the state's records, and their counts, queues and indexes, in step with each other. */
#pragma once

#include "plan/state.h"

/* Takes over `random`, the only source of chance. */
World *world_new(const char *run_dir, const char *host_name, GRand *random);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

const char *world_node_name(const World *world);

Volume *world_find_volume(const World *world, const char *name);
Workload *world_find_workload(const World *world, const char *name);

/* These make the record if there is none. */
Volume *world_volume(World *world, const char *name);
Workload *world_workload(World *world, const char *name);
Mount *world_mount(World *world, Workload *workload, const char *name, Volume *volume);
Storage *world_storage(World *world, const char *key);

/* Drops a workload that is neither wanted nor mounted. */
void world_tidy_workload(World *world, Workload *workload);

/* Drops a volume that is neither declared, up nor asked for, and says whether it did. */
bool world_tidy_volume(World *world, Volume *volume);
/* Forgets all that is known of the storage. */
void world_forget(World *world, Storage *storage);

void mount_set_want(World *world, Mount *mount, const MountTarget *want);
void mount_set_have(World *world, Mount *mount, const MountTarget *have, StepState state);

/* After any change to a slot: queues it, wakes who waits for it, and frees it if it is spent. */
void mount_changed(World *world, Mount *mount);

/* After a change to a volume that bears on all its slots. */
void volume_wake_mounts(World *world, Volume *volume);

/* Has it planned again. */
void volume_mark_dirty(World *world, Volume *volume);

/* Has the mounts at `node` and above it looked at again. */
void paths_wake_above(World *world, const PathNode *node);

/* After any change to a volume: derives what follows from it, and marks it dirty. */
void volume_changed(World *world, Volume *volume);

/* Puts it first in line, so that a volume that is under way goes on before more are begun. */
void volume_hurry(World *world, Volume *volume);

/* The mount table has changed, so what is up of the volume must be looked at again. */
void volume_suspect(World *world, Volume *volume);
/* Takes the next volume to plan; NULL if there is none. Spent volumes are freed on the way. */
Volume *world_next_dirty(World *world);

/* The node is drained while the meta fact "drained" names the present boot. */
void world_follow_drain(World *world);

/* Skips every wait of the volume. */
void volume_retry(World *world, Volume *volume);

/* The cluster's own note of what has changed. Taking it gives a set, or NULL. */
void world_touch(World *world, Touched what, const char *name);
void workload_touch(World *world, const Workload *workload);
GHashTable *world_take_touched(World *world, Touched what);

void membership_clear(Membership *membership);
void failure_clear(Failure *failure);
void world_mark_unsaved(World *world, unsigned table, const char *key);
void world_set_meta(World *world, const char *key, const char *text);
void world_emit(World *world, Kind kind, const char *name, const char *type, bool warning,
                const char *format, ...) G_GNUC_PRINTF(6, 7);
