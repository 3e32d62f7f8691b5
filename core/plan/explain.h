/* SPDX-License-Identifier: MIT */
/*
 * Phases and reasons, for status output. Each explain_ function returns text for g_free, or NULL if
 * nothing is wrong.
 */
#pragma once

#include "plan/state.h"

/* As in Kubernetes. An orphaned claim has left the files, but keeps its volume. */
typedef enum ClaimPhase { CLAIM_PENDING, CLAIM_BOUND, CLAIM_LOST, CLAIM_ORPHANED } ClaimPhase;
typedef enum VolumePhase {
    VOLUME_AVAILABLE,
    VOLUME_BOUND,
    VOLUME_RELEASED,
    VOLUME_FAILED
} VolumePhase;

ClaimPhase claim_phase(const World *world, const Spec *claim);
VolumePhase volume_phase(const Volume *volume);

/* As last checked; or missing, if a set-up has not found the storage since. */
Health volume_health(const Volume *volume);

/* Whether its mounts still show a host path that set-up no longer finds. */
bool volume_has_vanished(const Volume *volume);

/* The failure that holds the volume up, if any. */
const Failure *volume_failure(const Volume *volume);

/* Whether it is mounted as wanted and well, with nothing to note of it or of its mounts. */
bool volume_is_unremarkable(const Volume *volume);

/* The object's failure, or what it waits for. Work that is simply under way gives NULL. */
char *explain_volume(const Volume *volume);
char *explain_mount(const World *world, const Mount *mount);
char *explain_claim(const World *world, const Spec *claim);

/* The name and the cause of an ill health. */
char *explain_health(const Volume *volume);

/* The change that waits for `berthctl remount`. */
char *explain_pending_change(const Volume *volume);

/* A warning if the mount hides files in its mount point. */
char *explain_hidden_files(const Mount *mount);

/* What keeps a declared volume from reaching its storage. */
char *explain_unreachable(const Volume *volume);
/* The change of class that waits for `berthctl move`. */
char *explain_move(const World *world, const Spec *claim);
/* Why every snapshot of the volume, or of the class's volumes, will be refused. */
char *explain_no_snapshots(const Spec *volume);
