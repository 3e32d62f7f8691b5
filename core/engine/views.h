/* SPDX-License-Identifier: MIT */
/* The state as clients see it. docs/protocol.md lists the fields. */
#pragma once

#include "plan/state.h"

/* The names, indexed by ClaimPhase. */
extern const char *const claim_phases[];

/* Whether clients see the volume: it is declared, or still being torn down, and is no throw-away
 * clone. False for NULL. */
bool volume_is_listed(const Volume *volume);

/* The volume of the claim of that name, if it has one that clients see; else NULL. */
const Volume *listed_volume_of(const World *world, const char *claim);

/* Whether it is declared, and all its mounts are as wanted and verified since the last restart. */
bool workload_is_ready(const Workload *workload);

/* Whether all that it lacks is the mounts of stopped volumes, and it lacks some. */
bool workload_is_stopped(const Workload *workload);

/* Each returns a new JSON object, which the caller owns. */
json_t *view_workload(const World *world, const Workload *workload);
json_t *view_volume(const Volume *volume);
json_t *view_claim(const World *world, const Spec *claim);
json_t *view_snapshot(const World *world, const Spec *snapshot);
json_t *view_class(const Spec *class);
/* NULL if the volume has no attacher, or is detached. */
json_t *view_attachment(const World *world, const Volume *volume);
