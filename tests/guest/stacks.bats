#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Device mapper and swap, which belong to the whole machine. One boot runs all of stacks-cases.sh.

load boot

setup_file() {
    boot stacks-cases.sh
}

@test "mapped devices overlap their disk, but not each other" {
    passed mapped_devices_overlap_their_disk
}

@test "a swap file holds its claim" {
    passed swap_holds_a_claim
}
