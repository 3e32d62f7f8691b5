/* SPDX-License-Identifier: MIT */
/* Questions about the state, shared by the planner and by those who explain it. None changes it. */
#pragma once

#include "plan/state.h"

/* The version that steps are made with: the active one, else the desired one. May be NULL. */
const Spec *volume_current(const Volume *volume);

/* Whether anything of it is, or may be, attached, open, staged or published. */
bool volume_is_up(const Volume *volume);
bool volume_is_staged(const Volume *volume);
bool volume_is_wanted(const Volume *volume);
bool volume_is_provisioning(const Volume *volume);

bool volume_is_shared(const Volume *volume);

/* Whether more of it may be set up now, which in a cluster takes a permit. */
bool volume_may_advance(const Volume *volume);

/* Whether it runs on a specification that has since changed. */
bool volume_is_outdated(const Volume *volume);

/* Whether it must come down although it is wanted. */
bool volume_is_descending(const Volume *volume);

/* Whether a new mount may be made of it as it is now. */
bool volume_can_publish(const Volume *volume);

/* What is to be done with a released volume. RECLAIM_RETAIN is nothing. */
Reclaim volume_reclaim(const Volume *volume);

/* Why a reclaim that was asked for will never be done; else NULL. */
const char *volume_reclaim_refusal(const Volume *volume);

/* What a workload can use: a grown device counts once its filesystem has grown. 0 if unknown. */
uint64_t volume_actual_size(const Volume *volume);

/* STEP_EXPAND, STEP_GROW or STEP_NONE. */
StepKind volume_growth(const Volume *volume);

/* Whether all is as desired: apart from its slots, and with them. */
bool volume_base_is_settled(const Volume *volume);
bool volume_is_settled(const Volume *volume);

/* Whether the mounts above its sources must stay. */
bool volume_holds_sources(const Volume *volume);

/* The mount above its sources that it waits for, if any. */
const Mount *volume_blocker(const Volume *volume);

/* Another volume that has the same device up, if any. */
const Volume *volume_rival(const Volume *volume);

/* Itself, or because it lives beneath a mount that is drained. */
bool volume_needs_network(const Volume *volume);

bool storage_is_known(const Storage *storage);

/* Mounted as wanted, and staying. */
bool mount_is_steady(const Mount *mount);

/* Whether it must leave for a while, because a mount above it comes or goes. */
bool mount_is_evicted(const Mount *mount);
bool mount_must_leave(const Mount *mount);

/* The mount at or above its target that it waits for, if any. */
const Mount *mount_blocker(const Mount *mount);

/* Another workload's mount of a volume that is for one workload, if any. */
const Mount *mount_rival(const Mount *mount);

/* Something held at or beneath `node`, for a message. */
const PathUse *path_holder(const PathNode *node, bool source);
