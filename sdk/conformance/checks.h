/* SPDX-License-Identifier: MIT */
/* The checks. Each takes the subject in the state that its row in run.c names. */
#pragma once

#include "subject.h"

/* Returns true if the check passed. False is a failure, or a skip: see contract_skip(). */
typedef bool Check(Subject *subject, GError **error);

/* cycle.c: setting a volume up and tearing it down. */
Check check_undo_without_do, check_set_up, check_filesystem, check_set_up_twice, check_health,
    check_nothing_left, check_undo_twice, check_descriptors, check_data, check_fresh_process;

/* storage.c: making, growing, emptying and removing. */
Check check_provision, check_provision_twice, check_provision_keeps, check_expand, check_recycle,
    check_unprovisioned, check_delete;

/* mounts.c: what a mounted volume is like. A subject that has no device has any size. */
Check check_busy, check_read_only, check_mount_options, check_size, check_root_owner;
bool expect_device_size(const Subject *subject, uint64_t least, GError **error);

/* manners.c: the calls that must change little or nothing. */
Check check_validation, check_notify, check_other_node, check_pool, check_modify, check_process;

/* neighbours.c: two volumes of one class. */
Check check_source, check_neighbours;

/* missing.c. A declared volume can be checked if one param has its only source; else NULL. */
Check check_missing;
const char *missing_source_param(const Subject *subject);

/* unmounted.c. It applies to a class's volume in a folder, which shows once that is provisioned. */
Check check_unmounted_pool;
bool unmounted_may_apply(const Subject *subject);

/* secrets.c */
Check check_secrets;

/* snapshots.c. expect_snapshot_gone() fails if the current snapshot can still be cloned. */
Check check_create_snapshot, check_clone_snapshot, check_roll_back, check_delete_snapshot,
    check_alias, expect_snapshot_gone;

/* fence.c. fence_lift() removes the suite's fence, and leaves the subject's device open. */
Check check_fence, fence_lift;

/* kill.c: recovery from a call that was killed half-way. */
Check check_kill, check_kill_storage, check_kill_snapshot;

/* parallel.c. The subjects are down, and those of classes are not yet provisioned. */
bool check_parallel(Subject *const *subjects, size_t count, GError **error);
