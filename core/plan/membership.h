/* SPDX-License-Identifier: MIT */
/* The transitions by which a cluster changes the state of one of its volumes on this node. */
#pragma once

#include "plan/attachment.h"
#include "plan/state.h"

/* What this node would use the volume's storage for now. */
Purpose membership_purpose(const Volume *volume);

/*
 * Drops the result of a provision or reclaim once etcd has it, or with `barred`, because this node
 * may no longer write it. Also recovers the grant from the journal after a restart.
 */
void membership_review(World *world, Volume *volume, bool barred);

/* Notes whether etcd lacks something that this node knows of the storage. */
void membership_set_ahead(Volume *volume, bool ahead);

/*
 * Takes the facts of this node's attachment. If its grant is new, or with `afresh`, the record also
 * replaces what is known of the storage. Returns false if that part of the record is damaged.
 */
bool membership_adopt(World *world, Volume *volume, const AttachmentRecord *record,
                      const NodeAttachment *attachment, bool afresh);

/* Sets what the volume may do. `wait` says why it has no permit, and may be NULL. */
void membership_set_permit(World *world, Volume *volume, Permit permit, bool in_driver_call,
                           const char *wait);
