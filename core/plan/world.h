/* SPDX-License-Identifier: MIT */
/* Keeps the state's records, and their counts, queues and indexes, in step with each other. */
#pragma once

#include "plan/condition.h"
#include "plan/failures.h"
#include "plan/storage.h"

/* Takes over `random`, the only source of randomness, so that a seed can replay a run. */
World *world_new(const char *run_dir, const char *host_name, GRand *random);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* These make the record if there is none. */
Volume *world_volume(World *world, const char *name);
Workload *world_workload(World *world, const char *name);
Mount *world_mount(World *world, Workload *workload, const char *name, Volume *volume);

/* Frees the workload if it is neither declared nor has mounts. */
void world_prune_workload(World *world, Workload *workload);

/* Frees the volume if it is neither declared, up nor asked for, and says whether it did. */
bool world_prune_volume(World *world, Volume *volume);

/* Each takes a reference to the mount target, which may be NULL. Call mount_changed afterwards. */
void mount_set_want(World *world, Mount *mount, const MountTarget *want);
void mount_set_have(World *world, Mount *mount, const MountTarget *have, StepState state);

/*
 * Call after any change to a mount. Queues the mount and those that wait for it, and frees it if it
 * has neither `want` nor `have`.
 */
void mount_changed(World *world, Mount *mount);

/* Calls mount_changed on each of the volume's mounts, which may free some. */
void volume_wake_mounts(World *world, Volume *volume);

/* Queues the volume to be planned again. */
void volume_mark_dirty(World *world, Volume *volume);

/* Queues the mounts at `node` and above it that may need a step. */
void paths_wake_above(World *world, const PathNode *node);

/* Call after any change to a volume. Updates what is derived from it, and marks it dirty. */
void volume_changed(World *world, Volume *volume);

/* Queues the volume first, so that one that is under way goes on before more are begun. */
void volume_requeue_first(World *world, Volume *volume);

/* Asks for a verify step, if the volume is up. Call it when the mount table has changed. */
void volume_suspect(World *world, Volume *volume);
/* Takes the next volume to plan; NULL if there is none. Unused volumes are freed on the way. */
Volume *world_next_dirty(World *world);

/* Sets `draining`, which holds while the meta fact "drained" names the present boot. */
void world_follow_drain(World *world);

/* Drains the node for the rest of this boot, or ends that. */
void world_set_drained(World *world, bool drained);

/* Asks for a measure step, if the volume is staged. */
void volume_request_measure(World *world, Volume *volume, Measure measure);

/* Each emits an event if there is news. `message` may be NULL. */
void volume_set_health(World *world, Volume *volume, Health health, const char *message);
void mount_set_point(World *world, Mount *mount, PointContents point);
/* Stops reporting that the users of the volume's mounts still see a stale mount. */
void volume_forget_stale(Volume *volume);

/* Ends the back-offs of the volume and of its mounts. */
void volume_retry(World *world, Volume *volume);

/*
 * These note which cluster objects have changed, for cluster/ to act on. Taking the notes gives a
 * set of names that the caller frees, or NULL.
 */
void world_touch(World *world, Touched what, const char *name);
void workload_touch(World *world, const Workload *workload);
GHashTable *world_take_touched(World *world, Touched what);

/* For world_free; see procedure.c. */
void procedure_free(Procedure *procedure);

/* Frees what the struct holds, and zeroes it. */
void membership_clear(Membership *membership);
/* Puts the row in the next batch. `table` is a Kind or a Table. */
void world_mark_unsaved(World *world, unsigned table, const char *key);
/* Sets one of the small facts in `meta`, and journals it if it has changed. */
void world_set_meta(World *world, const char *key, const char *text);
/* As world_set_meta, but takes over a JSON value. NULL drops the row. */
void world_put_meta(World *world, const char *key, json_t *value);
/* Drops the queued events, once they have been delivered. */
void world_clear_events(World *world);
/* Queues an Event. `type` must be static. */
void world_emit(World *world, Kind kind, const char *name, const char *type, bool warning,
                const char *format, ...) G_GNUC_PRINTF(6, 7);
