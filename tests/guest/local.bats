#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The local drivers under Debian's kernel. One boot runs all of local-cases.sh.

load boot

setup_file() {
    boot local-cases.sh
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
