#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The local drivers' system tests again, under Debian's kernel. `make check-guest` runs this file;
# `./bootstrap check` runs the same tests without a guest, and leaves it out.

load boot

setup_file() {
    boot system-cases.sh
}

# all_passed NAME: every test of tests/system/NAME.bats.
all_passed() {
    local line lines

    lines=$(grep -n '^@test ' "$BATS_TEST_DIRNAME/../system/$1.bats")
    while IFS=: read -r line _; do
        passed "$1_$line"
    done <<<"$lines"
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
