#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A reboot at every point in the life of a loop volume.

source "$BATS_TEST_DIRNAME/trap.bash"

life() {
    LOOPS=1 AFTERMATH=forget_boot whole_life
    pool_holds .berth-pool
}

@test "rebooted at every point of provision, open, format, stage, publish, teardown and delete" {
    start_with_class 'type = "loop-block";'
    sweep life
    died_at linkat loop-attach mkfs.ext4 mount move_mount umount2 loop-detach unlinkat
}
