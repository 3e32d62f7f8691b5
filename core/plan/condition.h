/* SPDX-License-Identifier: MIT */
/* Read-only questions about the state. Code outside the engine needs nothing else of plan/. */
#pragma once

#include "plan/state.h"

/* The configured name of this node, or else the host name. */
const char *world_node_name(const World *world);

Volume *world_find_volume(const World *world, const char *name);
Workload *world_find_workload(const World *world, const char *name);

/* The volume that the claim of that name is bound to; NULL if there is none. */
Volume *world_volume_of_claim(const World *world, const char *claim);

/* The same, or else the volume of that name: claims and volumes share one set of names. */
Volume *world_volume_called(const World *world, const char *name);

/* Whether the volume, or its claim, has `protect`. */
bool desired_is_protected(const World *world, const char *volume);

/* Whether the step is under way in which the `format` command erases the volume. */
bool desired_format_has_begun(const Volume *volume);

/* Whether a format of an encrypted volume is still to replace its header, and with it the key. */
bool volume_needs_new_header(const Volume *volume);

/* The container engine that made the claim; NULL if none did, or there is no record of it. */
const char *desired_engine_of(const World *world, const Spec *claim);

/* The version that steps are made with: the active one, else the desired one. May be NULL. */
const Spec *volume_current(const Volume *volume);

/* Whether the volume is, or may be, attached, open, staged or published. */
bool volume_is_up(const Volume *volume);
/* Whether a layer is, or may be, up that touches this node: more than an attachment. */
bool volume_is_open(const Volume *volume);
bool volume_is_staged(const Volume *volume);
/* Whether the volume is declared, and a mount, a `format` command or a procedure needs it. */
bool volume_is_wanted(const Volume *volume);
/* Whether its mounts must stay away: it is stopped, or not whole, or a procedure has it alone. */
bool volume_is_withheld(const Volume *volume);
bool volume_is_provisioning(const Volume *volume);
/* Whether it is still to be provisioned, and no try can have left any storage. */
bool volume_is_untried_draft(const Volume *volume);

/* Whether the volume belongs to a cluster rather than to this node alone. */
bool volume_is_shared(const Volume *volume);

/* Whether set-up may go on now. A cluster volume needs a permit for that. */
bool volume_may_advance(const Volume *volume);

/* Whether the volume was set up with a specification that has since changed. */
bool volume_is_outdated(const Volume *volume);

/* Whether the volume must be torn down even if it is wanted, as for a remount or a drain. */
bool volume_is_descending(const Volume *volume);

/* Whether a new mount may be made of the volume as it is staged now. */
bool volume_can_publish(const Volume *volume);

/* What is to be done with a released volume. RECLAIM_RETAIN is nothing. */
Reclaim volume_reclaim(const Volume *volume);

/* Why a reclaim that was asked for will never be done; else NULL. */
const char *volume_reclaim_refusal(const Volume *volume);

/* The size that a workload can use, which lags until the filesystem has grown. 0 if unknown. */
uint64_t volume_actual_size(const Volume *volume);
/* The same, by the `size` and `fitted` of another record of its storage. */
uint64_t volume_size_from(const Volume *volume, uint64_t size, uint64_t fitted);

/* The step that a resize needs next: STEP_EXPAND, STEP_GROW or STEP_NONE. */
StepKind volume_growth(const Volume *volume);

/* Whether its storage lacks a modifiable param's value, and is in a state to be given it. */
bool volume_needs_modify(const Volume *volume);

/* Whether the volume is as desired. The first ignores its mounts; the second includes them. */
bool volume_base_is_settled(const Volume *volume);
bool volume_is_settled(const Volume *volume);

/* Whether the volume is using its source paths, so that the mounts above them must stay. */
bool volume_holds_sources(const Volume *volume);

/* The mount above the volume's sources that the volume waits for, or NULL. */
const Mount *volume_blocker(const Volume *volume);

/* Another volume that has the same device up, if any. */
const Volume *volume_rival(const Volume *volume);

/* Whether a declared volume that has nothing open may touch its storage now. */
bool volume_may_start(const Volume *volume);
/* Whether the volume needs the network, itself or because it lives beneath a drained mount. */
bool volume_needs_network(const Volume *volume);

/* The name that users know the volume by: its claim's, or its own. */
const char *volume_label(const Volume *volume);
/* The chore that the volume's state calls for, and whether it could start now. */
Chore volume_chore(const Volume *volume);
bool chore_is_due(const World *world, const Volume *volume);
/* Whether the drafted volume's driver could make it from a snapshot of `source`. */
bool volume_can_clone(const Volume *draft, const Spec *source);

/* The snapshot with that id, which may be NULL; or NULL. It looks at them all. */
const Spec *world_find_snapshot(const World *world, const char *id);
/* Whether the snapshot's storage is to be deleted. */
bool snapshot_is_condemned(const Spec *snapshot);
/* Whether the snapshot, which may be NULL, is being taken, or will go by itself. */
bool snapshot_is_transient(const Spec *snapshot);
/* The folders that must be there to reach the snapshot, for g_strfreev; or NULL. */
char **snapshot_sources(const Spec *snapshot);

/* Whether anything is known of the storage that is worth a row in the journal. */
bool storage_is_known(const Storage *storage);

/* Whether the mount is mounted as wanted, and its volume is staying up. */
bool mount_is_steady(const Mount *mount);
/* Whether a mount that has been made is meant to be read-only. */
bool mount_is_read_only(const Mount *mount);

/* Whether the mount is down, as it should be, because its volume is stopped. */
bool mount_is_stopped(const Mount *mount);
/* Whether the mount must be unmounted for a while, because a mount above it comes or goes. */
bool mount_is_evicted(const Mount *mount);
/* Whether the mount, or the folders that it left behind, must be unpublished. */
bool mount_must_leave(const Mount *mount);

/* The mount at or above this mount's target that it waits for, or NULL. */
const Mount *mount_blocker(const Mount *mount);

/* Another workload's mount of a volume that is for one workload, if any. */
const Mount *mount_rival(const Mount *mount);

/* For messages: a held source at or beneath `node`, or else a held target beneath it; or NULL. */
const PathUse *path_holder(const PathNode *node, bool source);
