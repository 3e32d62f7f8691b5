#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The local drivers on the oldest kernel that is supported. One boot runs all of local-cases.sh.

load boot

setup_file() {
    boot local-cases.sh
}

# all_passed NAME: every test of tests/system/NAME.bats.
all_passed() {
    local line lines

    lines=$(grep -n '^@test ' "$BATS_TEST_DIRNAME/../system/$1.bats")
    while IFS=: read -r line _; do
        passed "$1_$line"
    done <<<"$lines"
}

@test "ext4 doubles under a writer" {
    passed ext4_grows
}

@test "the block driver knows a SCSI disk by its WWID" {
    passed scsi_disk_is_known
}

@test "a loop device that its last user left read-only and without discard serves a volume" {
    passed loop_device_is_reset
}

@test "host-path's system tests pass in the guest" {
    all_passed host-path
}

@test "loop-block's system tests pass in the guest" {
    all_passed loop-block
}

@test "block's system tests pass in the guest" {
    all_passed block
}
