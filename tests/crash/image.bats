#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The daemon killed at every point in the life of a loop volume.

source "$BATS_TEST_DIRNAME/trap.bash"

life() {
    LOOPS=1 whole_life
    pool_holds .berth-pool
}

@test "killed at every point of provision, open, format, stage, publish, teardown and delete" {
    start_with_class 'type = "loop-block";'
    sweep life
    died_at linkat loop-attach mkfs.ext4 program-running fsck.ext4 mount fchown move_mount umount2 \
        loop-detach unlinkat
}
